"""From a column's tally to its evidence: merged bins, the weight of each, and how much the column tells."""

from dataclasses import dataclass

import numpy as np

from vfl.crypto.randomness import Stream
from vfl.data.labels import LabelKind
from vfl.features.survey import Tally

_ALIKE = 1.0  # Neighbours whose labels differ by less than this chi-square statistic are one group.
_PRIOR_ROWS = 10  # Each group's mean is pulled towards the overall one by this many imaginary rows.
_BLUR, _LEAST_BLUR = 0.3, 1.5  # Noise on a group's sum: in its standard errors, and at least in labels.


@dataclass(frozen=True)
class Evidence:
    groups: np.ndarray  # For each bin, its group.
    counts: np.ndarray  # For each group.
    weights: np.ndarray  # For each group: the weight of evidence, or the label's mean. Unused for many classes.
    noise: float  # The variance of one row's label on the scale of `weights`.
    strength: float  # Information value for two classes; otherwise the share of the label's variance explained.
    is_flat: bool  # Whether all its groups are alike.


def weigh(tally: Tally, kind: LabelKind, min_class_count: int, blur: Stream | None = None) -> Evidence:
    """Bins are merged when they are nearly pure, and also when they are alike, so a merge does not say which it was.

    With `blur`, the weights come from noised sums. Exact ones could be turned back into counts, and subtracted.
    """
    groups = _merge(tally, kind, min_class_count)
    counts = np.bincount(groups, tally.counts)
    sums = np.column_stack([np.bincount(groups, column) for column in tally.sums.T])
    overall = sums.sum(axis=0) / counts.sum()
    variance = _variance(overall, kind)
    between = counts @ (sums / counts[:, None] - overall) ** 2
    is_flat, shown = bool((between / variance).mean() < _ALIKE), sums[:, 0]
    if blur:
        shown = shown + blur.normal(counts.shape) * np.maximum(_BLUR * np.sqrt(counts * variance[0]), _LEAST_BLUR)
    if kind == "binary":
        shown = shown.clip(0, counts)
    means = (shown + _PRIOR_ROWS * overall[0]) / (counts + _PRIOR_ROWS)
    if kind != "binary":
        explained = between.sum() / counts.sum() / variance.sum()
        return Evidence(groups, counts, means, float(variance[0]), float(explained), is_flat)
    weights = np.log(means / (1 - means) * (1 - overall) / overall)
    return Evidence(groups, counts, weights, float(1 / variance[0]), information_value(counts, sums[:, 0]), is_flat)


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
