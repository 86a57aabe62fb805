"""A party's columns as one-hot bins, fitted without labels.

Every row has exactly one 1 for each column, so the host knows the length of a guest's input without seeing it. That is
what lets the host bound each row's gradient at the guest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from vfl.crypto.recipes import Layout
from vfl.data.binning import NumberBins, TextBins, fit_bins
from vfl.federation.cross import Bins
from vfl.federation.policy import GuestPolicy
from vfl.models.fitting import Seat
from vfl.models.neural.schedule import Schedule
from vfl.records import Record

_MOST_WIDTH = 2048
_MOST_NUMBER_BINS, _MOST_TEXT_BINS = 32, 64
_USUAL_NUMBER_BINS, _FEWEST_NUMBER_BINS = 12, 6
_ROWS_FOR_A_NUMBER_BIN = 600


class Encoder(Record, frozen=True):
    names: list[str]
    bins: list[NumberBins | TextBins]

    @property
    def sizes(self) -> list[int]:
        return [bins.size for bins in self.bins]

    def encode(self, features: pd.DataFrame) -> "OneHot":
        codes = np.empty((len(features), len(self.names)), np.int16)
        for place, (name, bins) in enumerate(zip(self.names, self.bins, strict=True)):
            codes[:, place] = bins.assign(features[name])
        return OneHot(codes, self.sizes)


def fit_encoder(seat: Seat, features: pd.DataFrame, schedule: Schedule) -> Encoder:
    """Under noise, bins are fewer and fuller: a bin has to outweigh the noise that is added to it."""
    policy, batches = seat.policy or GuestPolicy(), len(schedule.batches)
    # Several batches split a bin by chance, so it needs room to keep the minimum in each.
    least = policy.min_group * (2 * batches if batches > 1 else 1)
    least = max(least, int(min(10 * schedule.blur, schedule.rows / 16)))
    for_numbers = min(max(schedule.rows // _ROWS_FOR_A_NUMBER_BIN, _USUAL_NUMBER_BINS), _MOST_NUMBER_BINS)
    if schedule.noise:
        for_numbers = min(for_numbers, max(int(schedule.rows / (120 * schedule.blur)), _FEWEST_NUMBER_BINS))
    room = max(2, min(_MOST_WIDTH, schedule.rows // policy.rows_per_column) // max(1, len(seat.columns)) - 1)
    bins = [
        fit_bins(
            features[column.name],
            min(room, _MOST_TEXT_BINS if isinstance(column.bins, TextBins) else for_numbers),
            least,
        )
        for column in seat.columns
    ]
    return Encoder([column.name for column in seat.columns], bins)


@dataclass(frozen=True)
class OneHot(Bins):
    """Also a guest's own matrix in the secure cross product."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice) -> "OneHot":
        return OneHot(self.codes[rows], self.sizes)

    def apply(self, weights: np.ndarray) -> np.ndarray:
        """X·weights."""
        product: np.ndarray = self._sparse(weights.dtype) @ weights
        return product

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Xᵀ·values."""
        product: np.ndarray = self._sparse(values.dtype).T @ values
        return product

    def block(self, rows: slice) -> np.ndarray:
        return self.dense(rows).T

    def times(self, layout: Layout, vectors: np.ndarray, *, over_rows: bool) -> np.ndarray:
        assert over_rows
        total = np.zeros((sum(self.sizes), len(vectors)), vectors.dtype)
        for rows in row_blocks(len(self)):
            total += self[rows].sums(vectors[:, rows].T)
        return total.T

    def _sparse(self, dtype: np.dtype[Any]) -> Any:
        from scipy.sparse import csr_array

        n_rows, n_columns = self.codes.shape
        places = (self.codes + np.cumsum([0, *self.sizes], dtype=np.int32)[:-1]).ravel()
        starts = np.arange(n_rows + 1, dtype=np.int32) * n_columns
        return csr_array((np.ones(len(places), dtype), places, starts), shape=(n_rows, sum(self.sizes)))


def row_blocks(n_rows: int, size: int = 1000) -> list[slice]:
    """By default, pieces whose activations stay in the cache."""
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]
