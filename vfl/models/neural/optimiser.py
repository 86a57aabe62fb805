"""How a party turns mean gradients into steps: Nesterov's momentum, with a preconditioner for each column's bins.

A run can afford only some tens of steps, and Adam would take full-sized ones along pure noise. In a private run
everything here is computed from noised numbers, so it costs no further privacy.
"""

import math

import numpy as np

from vfl.data.labels import LabelKind
from vfl.models.neural.accounting import gaussian
from vfl.models.neural.inputs import Encoder, OneHot
from vfl.models.neural.layers import EMPHASIS
from vfl.models.neural.schedule import Schedule

MOMENTUM = 0.75

_RATES = {"binary": 3.0, "multiclass": 2.0, "regression": 0.6}  # The sharper the loss curves, the shorter the step.
_AMPLE_ROWS = 20_000
_FEW_COLUMNS = 30
_CENTRING = 0.7
_USUAL_SHARE = 0.1
_LEAST_EXACT_EMPHASIS = 0.3


def default_rate(schedule: Schedule, kind: LabelKind) -> float:
    """Shorter steps stop short of fitting chance, whether it comes from noise or from having few rows."""
    trust = 2 * math.pow(min(1.0, schedule.rows / _AMPLE_ROWS), 0.25)
    if schedule.noise:
        trust = min(trust / 2, 1 / schedule.noisiness)
    # Many columns tend to repeat each other, and then all step the same way.
    return _RATES[kind] * trust * min(1.0, _FEW_COLUMNS / max(1, schedule.columns))


class Optimiser:
    """Moves `weights` in place. The first array is the one that reads the party's bins."""

    def __init__(
        self, weights: list[np.ndarray], encoder: Encoder, inputs: OneHot, schedule: Schedule, rate: float
    ) -> None:
        self._weights, self._steps, self._rate = weights, schedule.steps, rate
        self._velocities = [np.zeros(array.shape) for array in weights]
        counts = inputs.sums(np.ones(len(inputs)))
        if schedule.noise:
            # Replacing a row moves one count down and one up in each column of every party.
            counts += gaussian(counts.shape, schedule.noise.spending.count_multiplier * math.sqrt(2 * schedule.columns))
        self._conditioners = conditioners(encoder, counts.clip(min=1), schedule)
        self._paces = layer_paces(schedule)

    def step(self, number: int, gradients: list[np.ndarray]) -> None:
        conditioned = np.empty_like(gradients[0])
        for bins, conditioner in self._conditioners:
            conditioned[bins] = conditioner @ gradients[0][bins]
        # Slowing to a stop over the second half averages those steps' noise.
        rate = self._rate * min(1.0, 2 * (1 - number / self._steps))
        for place, gradient in enumerate([conditioned, *gradients[1:]]):
            self._velocities[place] = MOMENTUM * self._velocities[place] + gradient
            self._weights[place] -= rate * self._paces[place] * (gradient + MOMENTUM * self._velocities[place])


class Brake:
    """Without clipping, columns that repeat each other can make steps overshoot. The host then scales gradients down.

    It reads the exact loss, so a private run must not use it.
    """

    def __init__(self) -> None:
        self.factor, self._loss = 1.0, math.inf

    def see(self, loss: float) -> None:
        self.factor = self.factor / 3 if loss > 1.1 * self._loss else min(1.0, 1.05 * self.factor)
        self._loss = loss


def layer_paces(schedule: Schedule) -> list[float]:
    """Each array's step, relative to the first's."""
    return [max(emphasis, 0 if schedule.noise else _LEAST_EXACT_EMPHASIS) ** 2 for emphasis in EMPHASIS]


def conditioners(encoder: Encoder, counts: np.ndarray, schedule: Schedule) -> list[tuple[slice, np.ndarray]]:
    """For each column, its bins and a rough inverse of the loss's curvature among them.

    It lets rare bins learn nearly as fast as common ones, keeps a number's neighbouring bins close, and damps the
    direction that all columns share with the bias.
    """
    blocks, start = [], 0
    # Noise, or a lack of rows, calls for more caution with rare bins and with jumps between neighbours.
    scarcity = max(1.0, _AMPLE_ROWS / schedule.rows)
    rare = 0.015 if schedule.noise else min(0.015, 0.003 * scarcity)
    smoothing = 0.3 * scarcity if schedule.noise else min(0.3, 0.03 * scarcity) * scarcity
    for bins in encoder.bins:
        place = slice(start, start + bins.size)
        shares = counts[place] / counts[place].sum()
        curvature = np.diag((shares + rare) / (_USUAL_SHARE + rare))
        if bins.ordered > 2:
            jumps = np.diff(np.eye(bins.size)[: bins.ordered], axis=0)
            curvature += smoothing * jumps.T @ jumps
        centring = np.eye(bins.size) - _CENTRING * shares
        blocks.append((place, centring @ np.linalg.solve(curvature, centring.T)))
        start = place.stop
    return blocks
