"""Validation metrics. `outputs` is rows × classes of probabilities or, for a number, one column of predictions."""

import numpy as np

from vfl.data.labels import LabelKind
from vfl.records import Record

HEADLINE: dict[LabelKind, str] = {"binary": "auc", "multiclass": "accuracy", "regression": "r2"}
LOWER_IS_BETTER = frozenset({"loss", "rmse", "mae"})


class Lift(Record, frozen=True):
    """The federated model's gain over the local one in the headline metric, with a 95% interval."""

    metric: str
    value: float
    low: float
    high: float


def measure(kind: LabelKind, labels: np.ndarray, outputs: np.ndarray) -> dict[str, float]:
    if kind == "regression":
        errors = outputs[:, 0] - labels
        r2 = _row_values(kind, labels, outputs).mean()
        return {"r2": float(r2), "rmse": float(np.sqrt(np.mean(errors**2))), "mae": float(np.abs(errors).mean())}
    classes = labels.astype(np.intp)
    predicted = outputs.argmax(axis=1)
    metrics = {
        "accuracy": np.mean(predicted == classes),
        "loss": mean_loss(outputs, classes),
    }
    if kind == "binary":
        positives, negatives = ranked_counts(labels, outputs[:, 1])
        found = positives / positives[-1]
        metrics["auc"] = _auc(labels, outputs[:, 1])
        metrics["ks"] = np.abs(found - negatives / negatives[-1]).max()
        metrics["average_precision"] = np.diff(found, prepend=0) @ (positives / (positives + negatives))
    else:
        present = np.unique(classes)
        metrics["auc"] = np.mean([_auc(classes == one, outputs[:, one]) for one in present])
        metrics["balanced_accuracy"] = np.mean([np.mean(predicted[classes == one] == one) for one in present])
    return {name: float(value) for name, value in metrics.items()}


def mean_loss(outputs: np.ndarray, targets: np.ndarray) -> float:
    """Log loss for rows × classes of probabilities; squared error for one column of numbers."""
    if outputs.shape[1] == 1:
        return float(np.mean((outputs[:, 0] - targets) ** 2))
    return float(-np.log(outputs[np.arange(len(targets)), targets.astype(np.intp)]).mean())


def lift(kind: LabelKind, labels: np.ndarray, local: np.ndarray, federated: np.ndarray) -> Lift:
    """Both models are judged on the same rows, so the interval is of paired differences (DeLong's, for AUC)."""
    gains = _row_values(kind, labels, federated) - _row_values(kind, labels, local)
    samples = [gains[labels == 1], gains[labels == 0]] if kind == "binary" else [gains]
    margin = 1.96 * float(np.sqrt(sum(sample.var(ddof=1) / len(sample) for sample in samples if len(sample) > 1)))
    value = float(samples[0].mean())
    return Lift(HEADLINE[kind], value, value - margin, value + margin)


def ranked_counts(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many positives and negatives score at least each distinct score, from the highest down."""
    _, places = np.unique(-scores, return_inverse=True)
    return np.bincount(places, labels).cumsum(), np.bincount(places, 1 - labels).cumsum()


def _auc(labels: np.ndarray, scores: np.ndarray) -> float:
    return float(_placements(labels == 1, scores)[labels == 1].mean())


def _placements(positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each row, the share of the other class that it is ranked correctly against."""
    _, places = np.unique(scores, return_inverse=True)
    positives, negatives = np.bincount(places, positive), np.bincount(places, ~positive)
    negatives_below = (negatives.cumsum() - negatives / 2) / max(negatives.sum(), 1)
    positives_above = 1 - (positives.cumsum() - positives / 2) / max(positives.sum(), 1)
    return np.asarray(np.where(positive, negatives_below[places], positives_above[places]))


def _row_values(kind: LabelKind, labels: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each row's part in the headline metric."""
    if kind == "binary":
        return _placements(labels == 1, outputs[:, 1])
    if kind == "multiclass":
        return np.asarray(outputs.argmax(axis=1) == labels, np.float64)
    return np.asarray(1 - (outputs[:, 0] - labels) ** 2 / (labels.var() or 1.0))
