"""Validation curves, thinned to what a chart can show."""

import numpy as np
import pandas as pd

from vfl.models.metrics import ranked_counts

_POINTS = 120
_GROUPS = 10


def roc(labels: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """The share of positives found (y) against the share of negatives flagged (x)."""
    positives, negatives = _thinned_counts(labels, scores)
    return pd.DataFrame({"x": negatives / negatives[-1], "y": positives / positives[-1]})


def gains(labels: np.ndarray, scores: np.ndarray) -> pd.DataFrame:
    """The share of positives found (y) against the share of rows taken, highest score first (x)."""
    positives, negatives = _thinned_counts(labels, scores)
    return pd.DataFrame({"x": (positives + negatives) / len(labels), "y": positives / positives[-1]})


def calibration(outcomes: np.ndarray, predictions: np.ndarray) -> pd.DataFrame:
    """The mean outcome (y) against the mean prediction (x), in groups of about equal size that keep ties together."""
    edges = np.quantile(predictions, np.arange(1, _GROUPS) / _GROUPS)
    groups = np.searchsorted(edges, predictions)
    return pd.DataFrame({"x": predictions, "y": outcomes}).groupby(groups).mean().reset_index(drop=True)


def misses(errors: np.ndarray, widest: float) -> pd.DataFrame:
    """The share of rows (y) that are predicted to within each distance (x), up to `widest`."""
    distances = np.linspace(0, widest, _POINTS)
    within = np.searchsorted(np.sort(np.abs(errors)), distances, side="right")
    return pd.DataFrame({"x": distances, "y": within / len(errors)})


def confusion(labels: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts, with a row for each true class and a column for each predicted one."""
    return np.bincount(labels * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def _thinned_counts(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    positives, negatives = (np.append(0.0, counts) for counts in ranked_counts(labels, scores))
    # Even steps along the curve, so that a rare class keeps its detail.
    length = positives / positives[-1] + negatives / negatives[-1]
    kept = np.unique(np.searchsorted(length, np.linspace(0, 2, _POINTS)))
    return positives[kept], negatives[kept]
