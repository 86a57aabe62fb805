"""Links to a data set's other parties. A guest given as a file is simulated here, in a subfolder of its own."""

from functools import partial
from pathlib import Path

from vfl.data.tables import Table
from vfl.errors import InputError
from vfl.federation.collaborator import Collaborator
from vfl.federation.endpoint import Endpoint, Link
from vfl.federation.guest import Guest
from vfl.federation.policy import GuestPolicy
from vfl.store.files import Vault

_TABLE = "table.parquet"


class Parties:
    def __init__(self, folder: Path, dataset: str) -> None:
        self._guests = Vault(folder / "guests").sub(dataset)
        self._collaborator = Vault(folder / "collaborator")
        self._links: dict[int, Link] = {}

    def add_file_guest(self, place: int, table: Table, policy: GuestPolicy) -> None:
        vault = self._guests.sub(str(place))
        vault.put("policy", policy)
        table.save(vault.path(_TABLE))
        self._links[place] = Endpoint(Guest(lambda: table, vault, policy))

    def guest(self, place: int) -> Link:
        if place not in self._links:
            vault = self._guests.sub(str(place))
            policy = vault.get("policy", GuestPolicy)
            if policy is None:
                raise InputError("A guest's files are missing from the project folder. Load the data again.")
            self._links[place] = Endpoint(Guest(partial(Table.open, vault.path(_TABLE)), vault, policy))
        return self._links[place]

    def collaborator(self) -> Link:
        return Endpoint(Collaborator(self._collaborator))

    def discard(self) -> None:
        Vault(self._guests.folder.parent).remove(self._guests.folder.name)
