"""A guest: it owns its table, encodings and halves of models, and runs only the tasks that its policy admits."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import ClassVar

import numpy as np

from vfl.crypto.identity import Identity
from vfl.data.encoding import Column
from vfl.data.tables import Table
from vfl.errors import PolicyError
from vfl.federation.cohort import Cohort
from vfl.federation.history import History
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.store.files import Vault


class Task(Message, frozen=True):
    """The opening message of a job. A subclass holds its public settings and the guest's side of its protocol."""

    release: ClassVar[Release] = Release.SETTINGS
    dataset: str

    async def guest(self, net: Net, guest: "Guest") -> None:
        raise NotImplementedError


class Guest:
    """A guest as one host sees it: `vault` holds only the work done with that host."""

    def __init__(
        self, read_table: Callable[[], Table], vault: Vault, policy: GuestPolicy, identity: Identity | None = None
    ) -> None:
        self.vault = vault
        self.policy = policy
        self.identity = identity or Identity()
        self.history = History(vault)
        self._read_table = read_table
        self._latest: Cohort | None = None

    @cached_property
    def table(self) -> Table:
        return self._read_table()

    @cached_property
    def _table_bytes(self) -> int:
        return int(self.table.features.memory_usage().sum())

    def held_bytes(self) -> int:
        return self._table_bytes

    def permit(self, release: Release) -> None:
        self.policy.permit(release)

    async def play(self, net: Net) -> None:
        net.memory["vault"] = self.vault
        task = await net.receive(HOST, Task)
        await task.guest(net, self)

    def offered(self) -> list[str]:
        names = list(self.table.features.columns)
        return names if self.policy.columns is None else [name for name in names if name in self.policy.columns]

    def dataset_vault(self, dataset: str) -> Vault:
        return self.vault.sub("datasets").sub(dataset)

    def cohort(self, dataset: str) -> Cohort:
        vault = self.dataset_vault(dataset)
        if self._latest is None or self._latest.vault.folder != vault.folder:
            self._latest = Cohort.open(self.table, vault)
        return self._latest

    def remember(self, cohort: Cohort) -> None:
        self._latest = cohort

    def admit(self, cohort: Cohort, rows: np.ndarray, ids: Iterable[str]) -> list[Column]:
        """Return the columns, if the policy allows sums over these aligned rows. Every such task calls this."""
        columns = cohort.select(ids)
        self.check_offered(column.name for column in columns)
        in_order = rows.ndim == 1 and rows.dtype.kind == "i" and bool(np.all(np.diff(rows) > 0))
        if not in_order or len(rows) < self.policy.min_group or rows[0] < 0 or rows[-1] >= len(cohort):
            raise PolicyError(f"It needs at least {self.policy.min_group} distinct aligned rows.")
        self.history.admit_rows(cohort.saved.digests[rows], self.policy.min_group)
        return columns

    def check_offered(self, names: Iterable[str]) -> None:
        if not set(names) <= set(self.offered()):
            raise PolicyError("It no longer offers one of these columns. Load the data again to see what it offers.")
