"""One party's side of the aligned customers. Row i means the same customer at every party."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from vfl.data.encoding import Column, SetAside, fit_column
from vfl.data.tables import Table
from vfl.errors import InputError
from vfl.records import Record
from vfl.store.files import Vault

SURVEY_ROWS = 50_000


class SavedCohort(Record, frozen=True):
    digests: np.ndarray
    training: np.ndarray
    columns: list[Column]
    set_aside: list[SetAside]


@dataclass
class Cohort:
    table: Table
    saved: SavedCohort
    positions: np.ndarray  # Where each aligned row is in `table`.
    vault: Vault

    @classmethod
    def create(
        cls,
        table: Table,
        positions: np.ndarray,
        training: np.ndarray,
        ids: dict[str, str],
        min_group: int,
        vault: Vault,
    ) -> "Cohort":
        """Fit the columns that `ids` names (column name to id) on the training rows, and save the result."""
        rows = positions[_surveyed(np.flatnonzero(training))]
        fitted = [fit_column(id, name, table.features[name].take(rows), min_group) for name, id in ids.items()]
        saved = SavedCohort(
            table.digests[positions],
            training,
            [column for column in fitted if isinstance(column, Column)],
            [column for column in fitted if isinstance(column, SetAside)],
        )
        vault.put("cohort", saved)
        return cls(table, saved, positions, vault)

    @classmethod
    def open(cls, table: Table, vault: Vault) -> "Cohort":
        saved = vault.get("cohort", SavedCohort)
        if saved is None:
            raise InputError("It has no record of this data. Load the data again.")
        positions = locate(saved.digests, table.digests)
        if (positions < 0).any() or any(column.name not in table.features for column in saved.columns):
            raise InputError("Its table has lost rows or columns since it was aligned. Load the data again.")
        return cls(table, saved, positions, vault)

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The usable columns, by id."""
        return {column.id: column for column in self.saved.columns}

    @cached_property
    def training_rows(self) -> np.ndarray:
        return np.flatnonzero(self.saved.training)

    @cached_property
    def validation_rows(self) -> np.ndarray:
        return np.flatnonzero(~self.saved.training)

    @property
    def survey_rows(self) -> np.ndarray:
        """The rows that encodings are fitted on."""
        return _surveyed(self.training_rows)

    def select(self, ids: Iterable[str]) -> list[Column]:
        try:
            return [self.columns[id] for id in ids]
        except KeyError as error:
            raise InputError(f"There is no usable column {error}.") from None

    def values(self, column: Column, rows: np.ndarray) -> pd.Series:
        return self.table.features[column.name].take(self.positions[rows])

    def frame(self, rows: np.ndarray) -> pd.DataFrame:
        """All of the party's features for these aligned rows, by column name."""
        return self.table.features.take(self.positions[rows]).reset_index(drop=True)


def _surveyed(training_rows: np.ndarray) -> np.ndarray:
    """Rows are in digest order, so the first ones are a random sample. Leaving out only a few would expose those."""
    return training_rows if len(training_rows) < 1.1 * SURVEY_ROWS else training_rows[:SURVEY_ROWS]


def locate(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The position in `among` of each wanted 128-bit value, or -1. The values of `among` are distinct."""
    if not len(among):
        return np.full(len(wanted), -1)
    order = np.argsort(among[:, 0])
    # Searching in sorted order keeps to the cache, which is several times faster at a million rows.
    search = np.argsort(wanted[:, 0])
    found = np.empty(len(wanted), np.int64)
    found[search] = order[np.searchsorted(among[order, 0], wanted[search, 0]).clip(max=len(among) - 1)]
    return np.where((among[found, 0] == wanted[:, 0]) & (among[found, 1] == wanted[:, 1]), found, -1)
