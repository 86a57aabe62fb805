"""Shares that were measured on a sample, with their uncertainty."""

import numpy as np

from vfl.records import Record

_Z_95 = 1.959964


class Rate(Record, frozen=True, eq=True):
    """`hits` out of `rows`, with a 95% interval."""

    hits: int
    rows: int

    @property
    def value(self) -> float:
        """1 when there are no rows, since nothing was missed."""
        return self.hits / self.rows if self.rows else 1.0

    @property
    def low(self) -> float:
        return float(lower_ends(np.array(self.hits), np.array(self.rows)))

    @property
    def high(self) -> float:
        return 1 - Rate(self.rows - self.hits, self.rows).low

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def lower_ends(hits: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of Wilson's score intervals."""
    spread = np.sqrt(hits * (rows - hits) / np.maximum(rows, 1) + _Z_95**2 / 4)
    return np.asarray((hits + _Z_95**2 / 2 - _Z_95 * spread) / (rows + _Z_95**2)).clip(0, 1)
