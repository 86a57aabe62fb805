"""Label-free bins for one column. No bin is smaller than a minimum, so no bin singles anyone out."""

from itertools import pairwise

import numpy as np
import pandas as pd

from vfl.records import Record


class NumberBins(Record, frozen=True, tag=True):
    """Bin i holds the values from `edges[i - 1]` up to, but not including, `edges[i]`."""

    edges: np.ndarray
    missing: int  # A bin of its own after the others or, when few values are missing, the fullest bin.

    @property
    def ordered(self) -> int:
        return len(self.edges) + 1

    @property
    def size(self) -> int:
        return max(self.ordered, self.missing + 1)

    def assign(self, values: pd.Series) -> np.ndarray:
        numbers = values.to_numpy(np.float64)
        codes = np.searchsorted(self.edges, numbers, side="right").astype(np.int16)
        codes[np.isnan(numbers)] = self.missing
        return codes

    def labels(self) -> list[str]:
        edges = [f"{edge:,.0f}" if abs(edge) >= 1000 else f"{edge:.4g}" for edge in self.edges]
        middle = [f"{low} to under {high}" for low, high in pairwise(edges)]
        ranges = [f"under {edges[0]}", *middle, f"{edges[-1]} or more"] if edges else ["any value"]
        return [*ranges, "missing"][: self.size]


class TextBins(Record, frozen=True, tag=True):
    """One bin for each frequent category, commonest first. Rare and unseen ones share `other`."""

    categories: tuple[str, ...]
    other: int
    missing: int

    @property
    def ordered(self) -> int:
        return 0

    @property
    def size(self) -> int:
        return max(len(self.categories), self.other + 1, self.missing + 1)

    def assign(self, values: pd.Series) -> np.ndarray:
        text = values.astype("category").cat
        known = pd.Index(self.categories, dtype=object).get_indexer(text.categories.astype(object))
        # pandas codes a missing value as -1, which picks the last entry.
        codes = np.append(np.where(known < 0, self.other, known), self.missing).astype(np.int16)
        return codes[text.codes.to_numpy()]

    def labels(self) -> list[str]:
        extra = ["other" if code == self.other else "missing" for code in range(len(self.categories), self.size)]
        return [*self.categories, *extra]


Binning = NumberBins | TextBins


def fit_bins(values: pd.Series, most_bins: int, min_rows: int) -> Binning:
    """At most `most_bins` bins, and one more for missing values, each with at least `min_rows` of these values."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return _text_bins(values, most_bins, min_rows)
    numbers = values.to_numpy(np.float64)
    distinct, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if counts.sum() < min_rows:
        return NumberBins(np.empty(0), missing=0)
    starts = _bin_starts(counts, most_bins, min_rows)
    fullest = int(np.add.reduceat(counts, starts).argmax())
    return NumberBins(distinct[starts[1:]], len(starts) if len(numbers) - counts.sum() >= min_rows else fullest)


def _bin_starts(counts: np.ndarray, most_bins: int, min_rows: int) -> list[int]:
    # A very common value takes one bin and leaves the others to the rest. Plain quantiles would spend nearly all of
    # them
    # on it, and lose the few large amounts in a column of zeros.
    common = counts >= counts.sum() / most_bins
    target = max(min_rows, counts[~common].sum() / max(1, most_bins - common.sum()))
    before = np.concatenate([[0], counts.cumsum()])
    while True:
        starts = [0]
        while (end := int(np.searchsorted(before, before[starts[-1]] + target))) < len(before):
            if common[end - 1] and before[end - 1] - before[starts[-1]] >= min_rows:
                end -= 1
            if before[-1] - before[end] < min_rows:
                break
            starts.append(end)
        if len(starts) <= most_bins:
            return starts
        target *= 1.1


def _text_bins(values: pd.Series, most_bins: int, min_rows: int) -> TextBins:
    counts = values.value_counts(sort=False)
    frequent = sorted(counts[counts >= min_rows].items(), key=lambda item: (-item[1], item[0]))[: most_bins - 1]
    missing = int(values.isna().sum())
    rare = len(values) - missing - sum(count for _, count in frequent)
    own_missing = missing >= min_rows
    own_other = rare + (0 if own_missing else missing) >= min_rows
    other = len(frequent) if own_other else 0
    return TextBins(
        tuple(str(name) for name, _ in frequent), other, len(frequent) + own_other if own_missing else other
    )
