"""The paper's encrypted gradient step, on the small cross products instead of the rows.

Each party q holds X_pᵀ·X_q encrypted, for every other party p. In a round:

1. q multiplies by its own vector, and sends the encrypted term to p.
2. p adds up the terms and a mask, and sends that to the collaborator.
3. The collaborator decrypts it.
4. p takes the mask off.

Without a collaborator p holds the key, so another party adds up the terms and p sees only their sum.
"""

import secrets
from typing import ClassVar

import numpy as np

from vfl.crypto import packing, paillier, sums
from vfl.crypto.paillier import Ciphertext, Ciphertexts
from vfl.federation.cross import Pair, Share
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.paillier.keys import Keyring, on_all_cores

_SLOT_BITS = 63
_SLOTS = packing.slots_per_plaintext(_SLOT_BITS)
_ENCRYPTIONS_A_CALL = 256


class EncryptedShare(Message, frozen=True):
    release: ClassVar[Release] = Release.CIPHERTEXT
    ciphertexts: Ciphertexts


class GradientTerm(Message, frozen=True):
    release: ClassVar[Release] = Release.GRADIENTS
    ciphertexts: Ciphertexts


class EncryptedCoupling:
    def __init__(
        self, net: Net, keyring: Keyring, heights: dict[str, int], blocks: dict[str, list[list[Ciphertext]]]
    ) -> None:
        self._net = net
        self._keyring = keyring
        self._heights = heights  # How many gradient entries each party with columns receives.
        self._blocks = blocks  # By party p: for each run of p's columns, a ciphertext for each of this party's columns.

    @classmethod
    async def prepare(
        cls, net: Net, keyring: Keyring, shares: dict[Pair, Share], widths: dict[str, int], hidden: int
    ) -> "EncryptedCoupling":
        heights = {party: widths[party] - hidden * (party == HOST) for party in net.roster.parties if widths[party]}
        # This party's share with each other party, as (own columns) × (its columns).
        mine = {right: share.values for (left, right), share in shares.items() if left == net.me}
        mine |= {left: share.values.T for (left, right), share in shares.items() if right == net.me}
        for other, share in mine.items():
            net.send(other, EncryptedShare(_encrypt(keyring, net.me, _pack_columns(share[: heights[net.me]]))))
        blocks = {}
        for other, share in mine.items():
            key = keyring.key_of(other)
            theirs = (await net.receive(other, EncryptedShare)).ciphertexts.whole(key)
            ours = _pack_columns(share.T[: heights[other]])
            whole = [paillier.add_plain(*both, key.n) for both in zip(theirs, ours, strict=True)]
            blocks[other] = [whole[start : start + len(share)] for start in range(0, len(whole), len(share))]
        return cls(net, keyring, heights, blocks)

    async def times(self, vectors: np.ndarray) -> np.ndarray:
        net, keyring = self._net, self._keyring
        if not self._blocks:
            return np.zeros((self._heights.get(net.me, 0), vectors.shape[1]), np.int64)
        terms = {other: self._term(other, vectors) for other in self._heights if other != net.me}
        for other, term in terms.items():
            if self._adder(other) != net.me:
                net.send(self._adder(other), GradientTerm(self._disguise(other, term)))
        masks = [0] * (-(-self._heights[net.me] // _SLOTS) * vectors.shape[1])
        n = keyring.key_of(net.me).n
        for reader in self._heights:
            if self._adder(reader) == net.me:
                if reader == net.me:
                    masks = [secrets.randbelow(int(n)) for _ in masks]
                    terms[reader] = [paillier.add_plain(1, mask, n) for mask in masks]
                await self._add_up(reader, terms[reader])
        plaintexts = (await keyring.read([self._adder(net.me)]))[self._adder(net.me)]
        slots = [
            packing.unpack_signed(plaintext - mask, _SLOT_BITS, _SLOTS, n)
            for plaintext, mask in zip(plaintexts, masks, strict=True)
        ]
        return np.array(slots, np.int64).reshape(vectors.shape[1], -1).T[: self._heights[net.me]]

    def _adder(self, reader: str) -> str:
        parties = list(self._heights)
        return reader if self._net.roster.has_collaborator else parties[parties.index(reader) - 1]

    def _term(self, reader: str, vectors: np.ndarray) -> list[Ciphertext]:
        square = self._keyring.key_of(reader).n ** 2
        return [sums.weighted_sum(run, vector, square) for vector in vectors.T.tolist() for run in self._blocks[reader]]

    def _disguise(self, reader: str, term: list[Ciphertext]) -> Ciphertexts:
        """The receiver may have made the ciphertexts behind a term, and could test guesses against them."""
        key = self._keyring.key_of(reader)
        zeros = _encrypt(self._keyring, reader, [0] * len(term)).whole(key)
        return Ciphertexts.of(key, _add(term, zeros, key.n))

    async def _add_up(self, reader: str, total: list[Ciphertext]) -> None:
        key = self._keyring.key_of(reader)
        for other in self._heights:
            if other not in (reader, self._net.me):
                total = _add(total, (await self._net.receive(other, GradientTerm)).ciphertexts.whole(key), key.n)
        self._keyring.send_to_be_read(reader, Ciphertexts.join(on_all_cores(paillier.refresh, key, total, 8)))


def _add(first: list[Ciphertext], second: list[Ciphertext], n: int) -> list[Ciphertext]:
    return [Ciphertext(a * b % (n * n)) for a, b in zip(first, second, strict=True)]


def _encrypt(keyring: Keyring, owner: str, plaintexts: list[int]) -> Ciphertexts:
    return Ciphertexts.join(on_all_cores(paillier.encrypt, keyring.key_of(owner), plaintexts, _ENCRYPTIONS_A_CALL))


def _pack_columns(matrix: np.ndarray) -> list[int]:
    return [
        packing.pack(column, _SLOT_BITS)
        for start in range(0, len(matrix), _SLOTS)
        for column in matrix[start : start + _SLOTS].T
    ]
