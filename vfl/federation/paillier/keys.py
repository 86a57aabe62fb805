"""Who holds the private key: the collaborator or, without one, each party its own."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

from vfl import workers
from vfl.crypto import paillier
from vfl.crypto.paillier import Ciphertexts, PrivateKey, PublicKey
from vfl.federation.collaborator import Service
from vfl.federation.messages import COLLABORATOR, Message, Release
from vfl.federation.net import Net
from vfl.store.files import Vault

T = TypeVar("T")

_DECRYPTIONS_A_CALL = 16


class KeyRequest(Service, frozen=True):
    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        net.send(sender, KeyNotice(_own_key(vault).public))


class KeyNotice(Message, frozen=True):
    release: ClassVar[Release] = Release.KEYS
    key: PublicKey


class Decrypt(Service, frozen=True):
    """Masked ciphertexts, to be decrypted for `reader`."""

    release: ClassVar[Release] = Release.MASKED
    reader: str
    ciphertexts: Ciphertexts

    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        plaintexts = _decrypt(vault, self.ciphertexts)
        net.send(self.reader, Decrypted(sender, [value.to_bytes(paillier.KEY_BITS // 8) for value in plaintexts]))


class Decrypted(Message, frozen=True):
    release: ClassVar[Release] = Release.MASKED
    sender: str
    plaintexts: list[bytes]


class Keyring:
    def __init__(self, net: Net, vault: Vault, keys: dict[str, PublicKey]) -> None:
        self._net = net
        self._vault = vault
        self._keys = keys

    @classmethod
    async def agree(cls, net: Net, vault: Vault) -> "Keyring":
        workers.warm_up()
        if net.roster.has_collaborator:
            net.send(COLLABORATOR, KeyRequest())
            notice = await net.receive(COLLABORATOR, KeyNotice)
            return cls(net, vault, dict.fromkeys(net.roster.parties, notice.key))
        own = KeyNotice(_own_key(vault).public)
        net.broadcast(own)
        notices = {net.me: own, **await net.gather(KeyNotice)}
        return cls(net, vault, {party: notice.key for party, notice in notices.items()})

    def key_of(self, party: str) -> PublicKey:
        """The key under which that party's data, and results meant for it, are encrypted."""
        return self._keys[party]

    def send_to_be_read(self, reader: str, ciphertexts: Ciphertexts) -> None:
        """`ciphertexts` must be freshly randomised and, unless `reader` holds the key and may know them, masked."""
        self._net.send(COLLABORATOR if self._net.roster.has_collaborator else reader, Decrypt(reader, ciphertexts))

    async def read(self, senders: Sequence[str]) -> dict[str, list[int]]:
        """The plaintexts of what each of `senders` sent to be read by this party."""
        if not self._net.roster.has_collaborator:
            return {
                sender: _decrypt(self._vault, (await self._net.receive(sender, Decrypt)).ciphertexts)
                for sender in senders
            }
        replies = [await self._net.receive(COLLABORATOR, Decrypted) for _ in senders]
        return {reply.sender: [int.from_bytes(value) for value in reply.plaintexts] for reply in replies}


def on_all_cores(function: Callable[[Any, Any], T], key: object, items: Any, per_call: int) -> list[T]:
    """`function(key, some items)` for successive slices of `items`, in worker processes."""
    size = max(1, min(per_call, -(-len(items) // workers.count())))
    return list(workers.in_processes(function, ((key, items[at : at + size]) for at in range(0, len(items), size))))


def _own_key(vault: Vault) -> PrivateKey:
    key = vault.get("paillier-key", PrivateKey)
    if key is None:
        key = paillier.generate_key()
        vault.put("paillier-key", key)
    return key


def _decrypt(vault: Vault, ciphertexts: Ciphertexts) -> list[int]:
    blocks = on_all_cores(paillier.decrypt, _own_key(vault), ciphertexts, _DECRYPTIONS_A_CALL)
    return [value for block in blocks for value in block]
