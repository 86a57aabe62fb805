"""From raw scores to probabilities: one slope, and an offset for each class (Platt scaling)."""

import numpy as np

from vfl.records import Record

_SMALLEST_SLOPE = 1e-3  # Calibration never reverses a ranking, so it cannot flatter a useless model.
_LEAST_PROBABILITY = 1e-9


class Calibration(Record, frozen=True):
    slope: float = 1.0
    offsets: tuple[float, ...] = ()  # For each class but the first; none leaves log-odds as they are.

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """Rows × classes. A single score is the second class's, against zero for the first."""
        offsets = np.array([0.0, *self.offsets]) if self.offsets else 0.0
        logits: np.ndarray = self.slope * _for_each_class(scores) + offsets
        return logits

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        logits = self.logits(scores)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True)).clip(min=_LEAST_PROBABILITY)
        probabilities: np.ndarray = odds / odds.sum(axis=1, keepdims=True)
        return probabilities


def calibrate(scores: np.ndarray, labels: np.ndarray) -> Calibration:
    wide = _for_each_class(scores)
    n_rows, n_classes = wide.shape
    # Slightly soft targets keep the slope finite when the classes separate perfectly.
    targets = ((labels[:, None] == np.arange(n_classes)) * n_rows + 1.0) / (n_rows + n_classes)
    fitted = _newton(wide, targets, np.zeros(n_classes), fixed=0)
    if fitted[0] < _SMALLEST_SLOPE:
        fitted = _newton(wide, targets, np.append(_SMALLEST_SLOPE, fitted[1:]), fixed=1)
    return _calibration(fitted)


def _calibration(parameters: np.ndarray) -> Calibration:
    return Calibration(float(parameters[0]), tuple(parameters[1:].tolist()))


def _for_each_class(scores: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.shape[1] == 1 else scores


def _newton(wide: np.ndarray, targets: np.ndarray, parameters: np.ndarray, fixed: int) -> np.ndarray:
    def loss(candidate: np.ndarray) -> float:
        return float(-(targets * np.log(_calibration(candidate).probabilities(wide))).sum())

    current = loss(parameters)
    for _ in range(50):
        p = _calibration(parameters).probabilities(wide)
        centred = wide - (p * wide).sum(axis=1, keepdims=True)
        gradient = np.append(((p - targets) * wide).sum(), (p - targets).sum(axis=0)[1:])
        hessian = np.diag(p.sum(axis=0)) - p.T @ p
        hessian[0] = hessian[:, 0] = (p * centred).sum(axis=0)
        hessian[0, 0] = (p * centred**2).sum()
        step = np.zeros(len(parameters))
        step[fixed:] = np.linalg.lstsq(hessian[fixed:, fixed:], gradient[fixed:])[0]
        while (tried := loss(parameters - step)) > current and np.abs(step).max() > 1e-9:
            step /= 2
        parameters, gain, current = parameters - step, current - tried, tried
        if gain < 1e-9 * len(wide):
            break
    return parameters
