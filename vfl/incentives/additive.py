"""Coalition losses of a model whose score is a sum of the parties' scores. The host already holds those.

An absent guest's score is replaced by its least-squares estimate from the scores present, the local model's included.
Dropping it instead would credit a guest for repeating what the host or another guest already knows.
"""

import numpy as np

from vfl.federation.messages import HOST
from vfl.incentives.shapley import Coalition
from vfl.models.calibration import calibrate
from vfl.models.metrics import mean_loss
from vfl.models.predictor import Judged
from vfl.progress import report

ABSENCE = "An absent guest's score is estimated from the scores of those present, and the model is recalibrated."

_MOST_CALIBRATION_ROWS = 10_000
_COPY_CORRELATION = 0.999
_NEGLIGIBLE_VARIANCE = 1e-4  # Of a combination of standardised scores. Below this, it is only rounding.


def coalition_losses(local: Judged, joint: Judged, targets: np.ndarray, coalitions: list[Coalition]) -> list[float]:
    owners = np.repeat([HOST, *joint.parts], joint.scores.shape[1])
    known = _standardised(np.hstack([local.scores, *joint.parts.values()]))
    gram, reach = known.T @ known / len(known), known.T @ joint.scores / len(known)
    centre, losses = joint.scores.mean(axis=0), []
    for done, coalition in enumerate(coalitions):
        report("Trying the model with and without each guest", done / len(coalitions))
        present = np.isin(owners, [HOST, *coalition])
        weights = np.zeros_like(reach)
        weights[present] = np.linalg.lstsq(gram[np.ix_(present, present)], reach[present], _NEGLIGIBLE_VARIANCE)[0]
        scores = joint.scores if present.all() else centre + known @ weights
        if joint.predictor.calibration:
            # Rows are in digest order, so the first ones are a random sample.
            sample = slice(_MOST_CALIBRATION_ROWS)
            scores = calibrate(scores[sample], targets[sample]).probabilities(scores)
        losses.append(mean_loss(scores, targets))
    return losses


def originals(joint: Judged, guests: list[str]) -> dict[str, str]:
    """For each guest, the first one whose scores are the same as its own."""
    centred = {guest: (joint.parts[guest] - joint.parts[guest].mean(axis=0)).ravel() for guest in guests}

    def same(one: np.ndarray, other: np.ndarray) -> bool:
        return bool(2 * one @ other > _COPY_CORRELATION * (one @ one + other @ other))

    first: dict[str, str] = {}
    for guest in guests:
        first[guest] = next((seen for seen in first.values() if same(centred[seen], centred[guest])), guest)
    return first


def _standardised(columns: np.ndarray) -> np.ndarray:
    spread = columns.std(axis=0)
    scaled: np.ndarray = (columns - columns.mean(axis=0)) / np.where(spread > 1e-12, spread, np.inf)
    return scaled
