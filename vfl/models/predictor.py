"""The host's side of a finished model: its half, and the way from raw scores to answers."""

import numpy as np

from vfl.models.calibration import Calibration, calibrate
from vfl.models.fitting import Half
from vfl.records import Record


class Predictor(Record, frozen=True):
    packed: bytes
    calibration: Calibration | None  # None for a regression.
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def for_classes(cls, half: Half, scores: np.ndarray, labels: np.ndarray) -> "Predictor":
        return cls(half.pack(), calibrate(scores, labels) if half.needs_calibration else Calibration())

    @property
    def half(self) -> Half:
        return Half.unpack(self.packed)

    def outputs(self, scores: np.ndarray) -> np.ndarray:
        """Rows × classes of probabilities, or one column in the label's own units."""
        return self.calibration.probabilities(scores) if self.calibration else self.centre + self.spread * scores


class Judged(Record, frozen=True):
    """A predictor with its raw scores for the validation rows."""

    predictor: Predictor
    scores: np.ndarray
    parts: dict[str, np.ndarray]

    @property
    def outputs(self) -> np.ndarray:
        return self.predictor.outputs(self.scores)


class TrainedModels(Record, frozen=True):
    local: Judged
    federated: Judged | None
