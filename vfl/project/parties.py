"""Links to a data set's other parties. A guest given as a file is simulated here, in a subfolder of its own."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vfl.data.tables import Table
from vfl.errors import InputError, PartyError
from vfl.federation.collaborator import Collaborator
from vfl.federation.endpoint import Endpoint, Link
from vfl.federation.guest import Guest
from vfl.federation.messages import COLLABORATOR, title
from vfl.federation.policy import GuestPolicy
from vfl.network.contacts import resolve
from vfl.store.files import Vault

INVITATIONS = "invitations"  # The one folder of a project that holds other parties' secrets.

_TABLE = "table.parquet"
GREETING_SECONDS = 10.0

Place = int | None  # A guest's place in the data set, or None for the collaborator.


@dataclass(frozen=True)
class Connection:
    """Whether a party answers. One that is simulated in this process has no address."""

    name: str
    is_remote: bool
    address: str | None = None
    problem: str | None = None


class Parties:
    def __init__(self, folder: Path, dataset: str, *, only_listed: bool) -> None:
        self._resolve = partial(resolve, only_listed=only_listed)
        self._guests = Vault(folder / "guests").sub(dataset)
        self._contacts = Vault(folder / INVITATIONS).sub(dataset)
        self._collaborator = Vault(folder / "collaborator")
        self._links: dict[int, Link] = {}
        self._remote_links: dict[tuple[Place, object], Link] = {}

    def add_file_guest(self, place: int, table: Table, policy: GuestPolicy) -> None:
        vault = self._guests.sub(str(place))
        vault.put("policy", policy)
        table.save(vault.path(_TABLE))
        self._links[place] = Endpoint(Guest(lambda: table, vault, policy))

    def add_remote(self, place: Place, name: str, reference: str) -> None:
        """Greet the party and keep its key. Given again for the same place, it must be the same party."""
        from vfl.network.link import RemoteLink

        try:
            greeting = RemoteLink(self._resolve(reference)).greet(GREETING_SECONDS)
        except (InputError, PartyError) as error:
            raise type(error)(f"{title(name)}: {error}") from None
        if greeting.role != (role := "collaborator" if place is None else "guest"):
            raise InputError(f"{title(name)}: this invitation comes from a {greeting.role}, and not from a {role}.")
        if self._key(place) not in (None, greeting.key):
            raise InputError(f"{title(name)}: this invitation comes from another party. Load the data again to use it.")
        if any(self._key(other) == greeting.key for other in range(place or 0)):
            raise InputError(f"{title(name)} is the same server as an earlier guest. Give each guest once.")
        self._guests.sub(_label(place)).put("key", greeting.key)
        self._contacts.put(_label(place), reference)

    def is_remote(self, place: Place) -> bool:
        return self._key(place) is not None

    def guest(self, place: int) -> Link:
        if self.is_remote(place):
            return self._remote(place)
        if place not in self._links:
            vault = self._guests.sub(str(place))
            policy = vault.get("policy", GuestPolicy)
            if policy is None:
                raise InputError("A guest's files are missing from the project folder. Load the data again.")
            self._links[place] = Endpoint(Guest(partial(Table.open, vault.path(_TABLE)), vault, policy))
        return self._links[place]

    def collaborator(self) -> Link:
        if self.is_remote(None):
            return self._remote(None)
        if any(self._guests.sub(name).get("key", bytes) for name in self._guests.names()):
            raise InputError("A collaborator that the host runs cannot serve a remote guest. Load the data again.")
        return Endpoint(Collaborator(self._collaborator))

    def connection(self, place: Place, name: str, patience: float) -> Connection:
        from vfl.network.link import RemoteLink

        if not self.is_remote(place):
            return Connection(name, is_remote=False)
        address = None
        try:
            invitation = self._resolve(self._reference(place))
            address = str(invitation.address)
            RemoteLink(invitation).greet(patience)
        except (InputError, PartyError) as error:
            return Connection(name, True, address, str(error))
        return Connection(name, True, address)

    def discard(self) -> None:
        for vault in (self._guests, self._contacts):
            Vault(vault.folder.parent).remove(vault.folder.name)

    def _remote(self, place: Place) -> Link:
        """The invitation is read for every job, since it may have been replaced or unlisted."""
        from vfl.network.link import RemoteLink

        key = self._key(place) or b""
        try:
            invitation = self._resolve(self._reference(place))
        except InputError as error:
            return _Unreachable(key, str(error))
        if (place, invitation) not in self._remote_links:
            self._remote_links[place, invitation] = RemoteLink(invitation, key)
        return self._remote_links[place, invitation]

    def _key(self, place: Place) -> bytes | None:
        return self._guests.sub(_label(place)).get("key", bytes)

    def _reference(self, place: Place) -> str:
        if (reference := self._contacts.get(_label(place), str)) is None:
            raise InputError("This copy of the project has no invitation from it. Reconnect it with one.")
        return reference


@dataclass(frozen=True)
class _Unreachable:
    """A party that may not be contacted. Jobs that leave it out still run."""

    public_key: bytes
    reason: str
    is_remote: bool = True

    def call(self, request: bytes) -> bytes:
        raise PartyError(self.reason)

    def check(self) -> None:
        raise PartyError(self.reason)


def _label(place: Place) -> str:
    return COLLABORATOR if place is None else str(place)
