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
        return float(wilson(np.array(self.hits), np.array(self.rows), -_Z_95))

    @property
    def high(self) -> float:
        return float(wilson(np.array(self.hits), np.array(self.rows), _Z_95))

    def __str__(self) -> str:
        return f"{self.value:.1%} (95% interval {self.low:.1%} to {self.high:.1%})"


def wilson(hits: np.ndarray, rows: np.ndarray, z: float) -> np.ndarray:
    """The end of Wilson's score interval that lies `z` standard errors away; with no rows, 0 or 1."""
    spread = np.sqrt(hits * (rows - hits) / np.maximum(rows, 1) + z**2 / 4)
    return np.asarray((hits + z**2 / 2 + z * spread) / (rows + z**2)).clip(0, 1)
