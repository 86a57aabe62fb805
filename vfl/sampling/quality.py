"""The paper's two measures of a sample, and the hidden weights that balance its labels."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.data.labels import LabelSpec

_BANDS = 4
_MOST_WEIGHT_RATIO = 10.0  # Beyond this, a few rare rows would steer the model.


@dataclass(frozen=True)
class Outcomes:
    """Each training row's class or, for a number, its quartile."""

    names: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, label: LabelSpec, labels: np.ndarray) -> "Outcomes":
        if label.classes:
            return cls(list(label.classes), labels.astype(np.int8))
        edges = np.unique(np.quantile(labels, np.arange(1, _BANDS) / _BANDS, method="lower"))
        edges = edges[edges < labels.max()] if edges[0] < labels.max() else np.unique(labels)[-2:-1]
        names = [f"up to {amount(edge)}" for edge in edges[:1]]
        names += [f"{amount(low)} to {amount(high)}" for low, high in pairwise(edges)]
        names += [f"over {amount(edge)}" for edge in edges[-1:]]
        return cls(names or ["any"], np.searchsorted(edges, labels).astype(np.int8))

    def counts(self, kept: np.ndarray | slice) -> np.ndarray:
        return np.bincount(self.codes[kept], minlength=len(self.names))


def amount(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"


def homogeneity(counts: np.ndarray) -> float | None:
    """2 − ‖label distribution − uniform‖₂."""
    return float(2 - np.linalg.norm(counts / counts.sum() - 1 / len(counts))) if counts.sum() else None


def balancing_weights(classes: np.ndarray) -> np.ndarray:
    """Weights with a mean of 1, under which every class counts the same, unless it is very rare."""
    counts = np.bincount(classes)
    weights: np.ndarray = (counts.max() / counts.clip(min=1)).clip(max=_MOST_WEIGHT_RATIO)[classes]
    weights /= weights.mean()
    return weights


class Diversity:
    """1 − the mean cosine similarity over all pairs of kept rows.

    Numbers are min-max scaled over the training rows, with a missing one at the mean, and categories are one-hot.
    For unit vectors u, the sum over pairs is ‖Σu‖² − Σ‖u‖², so no pair is ever formed.
    """

    def __init__(self, columns: list[Column], features: pd.DataFrame) -> None:
        self._numbers = [_min_max(features[column.name]) for column in columns if column.line]
        self._codes = [column.bins.assign(features[column.name]) for column in columns if not column.line]
        squares = np.full(len(features), float(len(self._codes)))
        for numbers in self._numbers:
            squares += np.square(numbers, dtype=np.float64)
        # A row of zeros has no direction, and is like no other row.
        self._inverse_norms = np.divide(1, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 0)

    def of(self, kept: np.ndarray) -> float | None:
        """`kept` flags the training rows."""
        count = np.count_nonzero(kept)
        if count < 2 or not (self._numbers or self._codes):
            return None
        scales = self._inverse_norms * kept
        total = sum(float(np.einsum("i,i", scales, numbers)) ** 2 for numbers in self._numbers)
        total += sum(float(np.square(np.bincount(codes, scales)).sum()) for codes in self._codes)
        return max(0.0, 1 - (total - int(np.count_nonzero(scales))) / int(count * (count - 1)))


def _min_max(values: pd.Series) -> np.ndarray:
    numbers = values.to_numpy(np.float64)
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    scaled: np.ndarray = ((numbers - low) / (high - low)).astype(np.float32)
    if (missing := np.isnan(scaled)).any():
        scaled[missing] = scaled[~missing].mean(dtype=np.float64)
    return scaled
