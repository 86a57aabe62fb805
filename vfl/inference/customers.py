"""What the host knows of customers before it pays for anything."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vfl.data.ids import digest_ids
from vfl.data.tables import Table


@dataclass(frozen=True)
class Customers:
    digests: np.ndarray
    features: pd.DataFrame
    local: np.ndarray  # The local model's outputs.

    def __len__(self) -> int:
        return len(self.digests)

    def lottery(self, draw: int) -> np.ndarray:
        """A number in 0..1 for each id, the same in any batch. Draws 0 and 1 are independent."""
        return np.asarray(self.digests[:, draw] / 2.0**64)


@dataclass(frozen=True)
class Known(Customers):
    """Validation rows: the only ones whose label and federated answer the host has both seen."""

    federated: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Distinct:
    """The rows of a pool that could each need a call: they have an id, and copy no earlier row."""

    rows: np.ndarray
    of_row: np.ndarray  # For each of the pool's rows, the place in `rows` that answers it; -1 without an id.
    turns: np.ndarray  # For each of `rows`, how many earlier ones have its id, with other values.

    @classmethod
    def of(cls, pool: Table) -> "Distinct":
        ids = pool.digests[:, 0]
        has_id = ids != digest_ids([""])[0, 0]
        original, turns = np.arange(len(pool)), np.zeros(len(pool), np.intp)
        repeated = np.flatnonzero(pd.Index(ids).duplicated(keep=False) & has_id)
        if len(repeated):
            contents = pool.features.take(repeated).reset_index(drop=True)
            keys = [ids[repeated], *(values for _, values in contents.items())]
            original[repeated] = pd.Series(repeated).groupby(keys, dropna=False, observed=True).transform("first")
            versions = repeated[original[repeated] == repeated]
            turns[versions] = pd.Series(versions).groupby(ids[versions]).cumcount()
        first = has_id & (original == np.arange(len(pool)))
        return cls(np.flatnonzero(first), np.where(has_id, first.cumsum()[original] - 1, -1), turns[first])
