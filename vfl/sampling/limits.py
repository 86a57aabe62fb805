"""Which samples can train."""

import math
from dataclasses import dataclass

import numpy as np

from vfl.federation.policy import GuestPolicy, HostPolicy

# The parties compare row sets by a sketch, which understates a difference by up to a quarter.
_SKETCH_MARGIN = 1.5


@dataclass(frozen=True)
class Limits:
    """A sample has from `least` to `most` rows, or is all `total` of them."""

    least: int
    most: int
    total: int

    @classmethod
    def of(cls, total: int, guests: list[tuple[GuestPolicy, int]]) -> "Limits":
        """`guests` gives each taking part with its number of selected columns."""
        host = HostPolicy()
        least = max([host.min_training_rows, *(policy.rows_per_column * columns for policy, columns in guests)])
        changes = [max(host.min_row_change(columns), policy.min_group) for policy, columns in guests]
        # A run on all rows, less one on the sample, sums over the rest, so the rest needs as many rows as a sample.
        return cls(least, total - max(least, math.ceil(_SKETCH_MARGIN * max(changes, default=0))), total)

    def size_problem(self, rows: int) -> str | None:
        if rows == self.total or self.least <= rows <= self.most:
            return None
        if self.least > self.most:
            return f"{self.total:,} training rows are too few to sample from. Use all of them."
        if rows < self.least:
            return f"A sample of {rows:,} has too few rows to keep customers private. Keep at least {self.least:,}."
        if rows > self.total:
            return f"There are only {self.total:,} training rows. Ask for at most {self.most:,}, or use all of them."
        return (
            f"Leaving out only {self.total - rows:,} of {self.total:,} rows would single those customers out. "
            f"Keep at most {self.most:,}, or all of them."
        )


def label_problem(labels: np.ndarray, classes: tuple[str, ...]) -> str | None:
    """`labels` are the sample's class indices, or its numbers."""
    advice = "so there is nothing to learn from. Keep more rows, or other clusters."
    if not classes:
        return f"Every row of this sample has the same label, {advice}" if labels.min() == labels.max() else None
    counts = np.bincount(labels.astype(np.intp))
    others, commonest = len(labels) - counts.max(), classes[counts.argmax()]
    if others >= HostPolicy().min_class_count:
        return None
    apart = f", apart from {others} row{'s' * int(others > 1)}" if others else ""
    return f"This sample has only one class, '{commonest}'{apart}, {advice}"
