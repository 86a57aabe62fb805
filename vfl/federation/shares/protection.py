"""The cross product on shares. For each block of rows, both parties send their matrix under a mask R, and

    X·Yᵀ = X·(Y − R_y)ᵀ + (X − R_x)·R_yᵀ + R_x·R_yᵀ,

where the left party computes the first term, the right party the second, and the dealer shares the third between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.crypto.randomness import Stream, new_seed
from vfl.crypto.recipes import Size
from vfl.crypto.ring import inner_on_all_cores
from vfl.errors import InputError, MessageError
from vfl.federation.collaborator import Service
from vfl.federation.cross import Bins, Coupling, Operand, Pair, Share, check_operand, product_bits
from vfl.federation.messages import COLLABORATOR, HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.shares.arithmetic import Arithmetic, JointMatrix
from vfl.federation.shares.dealer import MOST_DEALT_BYTES, need_collaborator
from vfl.federation.shares.holders import arithmetic_for
from vfl.federation.shares.masked import Dense
from vfl.federation.shares.messages import OpenedGradient, UnderMask, receive_masked
from vfl.store.files import Vault

_BLOCK_WORDS = 1 << 21


class CrossMasks(Message, frozen=True):
    """The seed of a party's mask, and its correction for each pair in which it is on the right."""

    release: ClassVar[Release] = Release.MASKED
    seed: bytes
    corrections: list[np.ndarray]


class DealCross(Service, frozen=True):
    pairs: list[Pair]
    widths: dict[str, Size]
    rows: Size

    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        widths, named = self.widths, {party for pair in self.pairs for party in pair}
        if sender != HOST or named != widths.keys() or not named <= set(net.roster.parties):
            raise MessageError("Only the host orders a cross product, between parties of the job.")
        words = self.rows * sum(widths.values()) + sum(widths[left] * widths[right] for left, right in self.pairs)
        if 8 * words > MOST_DEALT_BYTES:
            raise InputError("There are too many columns to multiply at once. Select fewer.")
        seeds = {party: new_seed() for party in {HOST, *widths}}
        streams = {party: Stream(seed) for party, seed in seeds.items()}
        masks = {party: streams[party].draw((width, self.rows)) for party, width in widths.items()}
        corrections: dict[str, list[np.ndarray]] = {party: [] for party in seeds}
        for left, right in self.pairs:
            product = inner_on_all_cores(masks[left], masks[right])
            corrections[right].append(product - streams[left].draw(product.shape))
        for party, seed in seeds.items():
            net.send(party, CrossMasks(seed, corrections[party]))


class SharesProtection:
    def __init__(self, net: Net) -> None:
        if net.roster.guests:
            need_collaborator(net)
        self._net = net

    async def cross(
        self, pairs: Sequence[Pair], operands: dict[str, Operand], rows: np.ndarray, matrix: np.ndarray | Bins
    ) -> dict[Pair, Share]:
        net = self._net
        for left, right in pairs:
            product_bits(operands[left], operands[right], len(rows))
        widths = {party: operands[party].width for pair in pairs for party in pair}
        totals = {pair: np.zeros((widths[pair[0]], widths[pair[1]]), np.uint64) for pair in pairs if net.me in pair}
        if totals:
            check_operand(operands[net.me], matrix)
        elif not (pairs and net.is_host):
            return {}
        step = max(2048, _BLOCK_WORDS // max(1, sum(widths.values())))
        for start in range(0, len(rows), step):
            block = slice(start, min(start + step, len(rows)))
            if net.is_host:
                net.send(COLLABORATOR, DealCross(list(pairs), widths, block.stop - start))
            dealt = await net.receive(COLLABORATOR, CrossMasks)
            if totals:
                values = matrix.dense(block) if isinstance(matrix, Bins) else matrix[block]
                await self._add_block(totals, values.T.astype(np.uint64, order="C"), dealt)
        return {pair: Share(total) for pair, total in totals.items()}

    async def couple(self, shares: dict[Pair, Share], widths: dict[str, int], hidden: int) -> Coupling:
        parties = self._net.roster.parties
        ends = np.cumsum([widths[party] for party in parties]).tolist()
        places = {party: slice(end - widths[party], end) for party, end in zip(parties, ends, strict=True)}
        # The matrix of all cross products is the sum of one private matrix at each party.
        addend = np.zeros((ends[-1], ends[-1]), np.uint64)
        for (left, right), share in shares.items():
            addend[places[left], places[right]] = share.wrapped()
        arithmetic = await arithmetic_for(self._net)
        matrix = await arithmetic.matrix(
            dict.fromkeys(parties, ends[-1]), ends[-1], Dense(addend + addend.T), np.uint64
        )
        return _SharedCoupling(arithmetic, matrix, places, ends[-1], hidden)

    async def _add_block(self, totals: dict[Pair, np.ndarray], values: np.ndarray, dealt: CrossMasks) -> None:
        net, stream, corrections = self._net, Stream(dealt.seed), iter(dealt.corrections)
        mask = stream.draw(values.shape)
        message = UnderMask([values - mask])
        for left, right in totals:
            net.send(right if left == net.me else left, message)
        for left, right in totals:
            shape = totals[left, right].shape
            if left == net.me:
                [theirs] = await receive_masked(net, right, (shape[1], values.shape[1]))
                totals[left, right] += inner_on_all_cores(values, theirs) + stream.draw(shape)
            else:
                [theirs] = await receive_masked(net, left, (shape[0], values.shape[1]))
                totals[left, right] += inner_on_all_cores(theirs, mask) + next(corrections)


@dataclass(frozen=True, eq=False)
class _SharedCoupling:
    arithmetic: Arithmetic
    matrix: JointMatrix
    places: dict[str, slice]
    size: int
    hidden: int

    async def times(self, vectors: np.ndarray) -> np.ndarray:
        arithmetic, count = self.arithmetic, vectors.shape[1]
        placed = np.zeros((count, self.size), np.uint64)
        placed[:, self.places[arithmetic.net.me]] = vectors.T.astype(np.uint64)
        with arithmetic.routine((self, count)):
            products = await self.matrix.times(await arithmetic.pool(placed), over_rows=True)
        total = products.reshape(count, len(self.places), self.size).sum(1)
        places = self.places | {HOST: slice(0, self.places[HOST].stop - self.hidden)}
        result = await arithmetic.reveal({party: total[:, place] for party, place in places.items()}, OpenedGradient)
        assert result is not None
        return result.T
