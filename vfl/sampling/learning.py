"""How many rows are enough: the local scorecard, on the host's own columns, fitted to more and more random rows.

As in a federated run on a sample, the encodings come from all training rows and only the weights from the sample.
"""

from dataclasses import dataclass

import numpy as np

from vfl.data.encoding import Column
from vfl.data.labels import LabelSpec
from vfl.features.evidence import weigh
from vfl.features.survey import tally_own
from vfl.federation.cohort import Cohort
from vfl.models.calibration import Calibration
from vfl.models.fitting import Seat, members
from vfl.models.metrics import HEADLINE, measure
from vfl.models.scorecard import encoded, own_terms
from vfl.workers import one_thread_a_product

TOLERANCE = 0.005

_MOST_ROWS, _MOST_VALIDATION_ROWS = 100_000, 10_000
_FEWEST_ROWS = 100
_MOST_COLUMNS = 100  # Each fit is cubic in the columns.
_POINTS, _REPEATS = 9, 5
_LEAST_SIGNAL = 0.03  # Above guessing. A model that is no better cannot say what more rows would add.
_RIDGES = np.logspace(-1, 2, 7)[:, None]  # Times columns over rows.


@dataclass(frozen=True)
class LearningCurve:
    metric: str
    rows: np.ndarray
    scores: np.ndarray  # Draws × sizes, on validation rows.
    enough: int | None  # From here on the mean is within `TOLERANCE` of the last. None if the model learns nothing.


def learning_curve(cohort: Cohort, columns: list[Column], label: LabelSpec, targets: np.ndarray) -> LearningCurve:
    """`targets` has one entry for each aligned row."""
    training, validation = cohort.training_rows[:_MOST_ROWS], cohort.validation_rows[:_MOST_VALIDATION_ROWS]
    tallies = tally_own(cohort, label, targets)
    if len(columns) > _MOST_COLUMNS:
        columns = sorted(columns, key=lambda one: -weigh(tallies[one.id], label.kind, 0).strength)[:_MOST_COLUMNS]
    terms = own_terms(Seat(cohort, columns), tallies, label.kind)
    matrix = encoded(terms, cohort, np.concatenate([training, validation]))
    labels, truth, held_out = targets[training], targets[validation], matrix[len(training) :]
    n_outputs = len(label.classes) if label.kind == "multiclass" else 1
    wanted = members(labels, n_outputs).T if label.classes else labels[:, None]
    table = np.column_stack([np.ones(len(training)), matrix[: len(training)], wanted])
    sizes = np.unique(np.geomspace(min(_FEWEST_ROWS, len(training)), len(training), _POINTS).round().astype(int))
    metric, rng = HEADLINE[label.kind], np.random.default_rng(0)

    def score(gram: np.ndarray) -> float:
        weights, intercept = _ridge(gram, matrix.shape[1])
        outputs = held_out @ weights + intercept
        return measure(label.kind, truth, Calibration().probabilities(outputs) if label.classes else outputs)[metric]

    def one_draw() -> list[float]:
        # Each size adds rows to the one before, so a draw reads every row once.
        parts = (table[rows] for rows in np.split(rng.permutation(len(table)), sizes[:-1]))
        return [score(gram) for gram in np.cumsum([part.T @ part for part in parts], axis=0)]

    with one_thread_a_product():
        scores = np.array([one_draw() for _ in range(_REPEATS)])
    commonest = np.bincount(truth.astype(np.intp)).max() / len(truth) if label.classes else 0.0
    guessing = {"binary": 0.5, "multiclass": commonest, "regression": 0.0}[label.kind]
    learns = scores[:, -1].mean() > guessing + _LEAST_SIGNAL
    return LearningCurve(metric, sizes, scores, _enough(sizes, scores.mean(axis=0)) if learns else None)


def _ridge(gram: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """From the Gram matrix of [1, columns, targets], with the penalty chosen by generalised cross-validation."""
    n_rows, means = gram[0, 0], gram[0, 1:] / gram[0, 0]
    covariance = gram[1:, 1:] / n_rows - np.outer(means, means)
    values, vectors = np.linalg.eigh(covariance[:width, :width])
    cross, ridges = vectors.T @ covariance[:width, width:], _RIDGES * width / n_rows
    explained = (np.square(cross).sum(axis=1) * (values + 2 * ridges) / (values + ridges) ** 2).sum(axis=1)
    unused = (1 - (values / (values + ridges)).sum(axis=1) / n_rows).clip(min=1e-3)
    best = ridges[np.argmin((np.trace(covariance[width:, width:]) - explained) / unused**2)]
    weights = vectors @ (cross / (values + best)[:, None])
    return weights, means[width:] - means[:width] @ weights


def _enough(sizes: np.ndarray, means: np.ndarray) -> int:
    goal = means[-1] - TOLERANCE
    short = np.flatnonzero(means < goal)
    if not len(short):
        return int(sizes[0])
    span = slice(short[-1], short[-1] + 2)
    crossing = np.exp(np.interp(goal, means[span], np.log(sizes[span])))
    return min(int(float(f"{crossing:.2g}")), int(sizes[-1]))
