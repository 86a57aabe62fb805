"""From a column's tally to its evidence: merged bins, the weight of each, and how much the column tells."""

from dataclasses import dataclass

import numpy as np

from vfl.data.labels import LabelKind
from vfl.features.survey import Tally

_ALIKE = 1.0  # Neighbours whose labels differ by less than this chi-square statistic are one group.
_PRIOR_ROWS = 10  # Each group's mean is pulled towards the overall one by this many imaginary rows.


@dataclass(frozen=True)
class Evidence:
    groups: np.ndarray  # For each bin, its group.
    counts: np.ndarray  # For each group.
    weights: np.ndarray  # For each group: the weight of evidence, or the label's mean. Unused for many classes.
    noise: float  # The variance of one row's label on the scale of `weights`.
    strength: float  # Information value for two classes; otherwise the share of the label's variance explained.


def weigh(tally: Tally, kind: LabelKind, min_class_count: int) -> Evidence:
    """Bins are merged when they are nearly pure, and also when they are alike, so a merge does not say which it was."""
    groups = _merge(tally, kind, min_class_count)
    counts = np.bincount(groups, tally.counts)
    sums = np.column_stack([np.bincount(groups, column) for column in tally.sums.T])
    overall = sums.sum(axis=0) / counts.sum()
    means = (sums + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS)[:, None]
    variance = _variance(overall, kind)
    if kind != "binary":
        explained = (counts @ (sums / counts[:, None] - overall) ** 2).sum() / counts.sum() / variance.sum()
        return Evidence(groups, counts, means[:, 0], float(variance[0]), float(explained))
    weights = np.log(means / (1 - means) * (1 - overall) / overall)[:, 0]
    return Evidence(groups, counts, weights, float(1 / variance[0]), information_value(counts, sums[:, 0]))


def information_value(counts: np.ndarray, positives: np.ndarray) -> float:
    """Half a row is added to each class in each bin, so that an empty cell does not make it infinite."""
    good, bad = counts - positives + 0.5, positives + 0.5
    good, bad = good / good.sum(), bad / bad.sum()
    return float(((bad - good) * np.log(bad / good)).sum())


def minority(counts: np.ndarray, sums: np.ndarray, kind: LabelKind) -> np.ndarray:
    """In each bin, how many rows differ from its commonest class. A number has no classes, so all do."""
    if kind == "regression":
        return counts
    commonest = sums.max(axis=1) if kind == "multiclass" else np.maximum(sums[:, 0], counts - sums[:, 0])
    differing: np.ndarray = counts - commonest
    return differing


def _variance(overall: np.ndarray, kind: LabelKind) -> np.ndarray:
    return np.ones(1) if kind == "regression" else np.maximum(overall * (1 - overall), 1e-9)


def _merge(tally: Tally, kind: LabelKind, min_class_count: int) -> np.ndarray:
    size = len(tally.counts)
    counts, sums = tally.counts.astype(np.float64), tally.sums.astype(np.float64)
    variance = _variance(sums.sum(axis=0) / counts.sum(), kind)
    bins = np.arange(size)
    groups, alive = bins.copy(), np.ones(size, bool)
    # Ranges of a number merge only with the next range; categories and missing values merge with anything.
    neighbours = (np.abs(bins[:, None] - bins) == 1) | (np.maximum(bins[:, None], bins) >= tally.ordered)
    np.fill_diagonal(neighbours, False)
    while alive.sum() > 1:
        means = sums / counts[:, None]
        distance = ((means[:, None] - means) ** 2 / variance).mean(axis=2) / (1 / counts[:, None] + 1 / counts)
        distance[~(neighbours & alive & alive[:, None])] = np.inf
        too_pure = alive & (minority(counts, sums, kind) < min_class_count)
        if too_pure.any():
            distance[~too_pure] = np.inf
        elif alive.sum() == 2 or distance.min() >= _ALIKE:
            break
        kept, merged = sorted(np.unravel_index(distance.argmin(), distance.shape))
        counts[kept] += counts[merged]
        sums[kept] += sums[merged]
        groups[groups == merged], alive[merged] = kept, False
        if merged < tally.ordered:
            neighbours[kept] |= neighbours[merged]
            neighbours[kept, kept] = False
            neighbours[:, kept] = neighbours[kept]
    return np.unique(groups, return_inverse=True)[1]
