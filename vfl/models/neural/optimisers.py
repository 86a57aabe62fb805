"""How a party turns mean gradients into steps. Under noise it uses only noised numbers, so it costs no more privacy."""

import math
from typing import Protocol

import numpy as np

from vfl.data.labels import LabelKind
from vfl.models.neural.accounting import gaussian
from vfl.models.neural.inputs import Encoder, OneHot
from vfl.models.neural.layers import EMPHASIS
from vfl.models.neural.schedule import Schedule

ADAM_RATE = 0.01
ADAM_MEMORY = 0.8, 0.95
PRIOR_ROWS = 8.0  # Without noise, the penalty on first-layer weights is this over the number of rows.

_NOISY_RATE = 1.5
_MOMENTUM = 0.75
_CENTRING = 0.7
_SMOOTHING = 0.3
_RARE_SHARE, _USUAL_SHARE = 0.015, 0.1


class Optimiser(Protocol):
    def step(self, number: int, gradients: list[np.ndarray]) -> None:
        """Move the weights in place. Steps count from 0, and the first array is the one that reads the party's bins."""


def optimiser_for(
    weights: list[np.ndarray], encoder: Encoder, inputs: OneHot, schedule: Schedule, kind: LabelKind, rate: float | None
) -> Optimiser:
    if schedule.noise is None:
        return _Adam(weights, schedule, rate or ADAM_RATE)
    # Replacing a row moves one count down and one up in each column of every party.
    deviation = schedule.noise.spending.count_multiplier * math.sqrt(2 * schedule.columns)
    counts = inputs.sums(np.ones(len(inputs)))
    conditioners = _conditioners(encoder, (counts + gaussian(counts.shape, deviation)).clip(min=1))
    # The squared error curves more sharply than the log loss, and many columns tend to repeat each other.
    steady = _NOISY_RATE * (0.6 if kind == "regression" else 2) * min(1, 30 / schedule.columns)
    return _Momentum(weights, schedule, rate or steady / max(1, schedule.noisiness), conditioners)


def pace(number: int, steps: int) -> float:
    """Full speed for half of the run, then slowing to a stop, which averages the last steps' noise."""
    return min(1.0, 2 * (1 - number / steps))


class _Adam:
    def __init__(self, weights: list[np.ndarray], schedule: Schedule, rate: float) -> None:
        self._weights, self._schedule, self._rate = weights, schedule, rate
        self._moments = [np.zeros((2, *array.shape)) for array in weights]

    def step(self, number: int, gradients: list[np.ndarray]) -> None:
        first, second = ADAM_MEMORY
        rate = self._rate * pace(number, self._schedule.steps)
        gradients = [gradients[0] + PRIOR_ROWS / self._schedule.rows * self._weights[0], *gradients[1:]]
        for weights, gradient, (mean, square) in zip(self._weights, gradients, self._moments, strict=True):
            mean[...] = first * mean + (1 - first) * gradient
            square[...] = second * square + (1 - second) * gradient**2
            spread = np.sqrt(square / (1 - second ** (number + 1)))
            weights[...] -= rate * mean / (1 - first ** (number + 1)) / (spread + 1e-6)


class _Momentum:
    """Nesterov's. Adam would take full-sized steps along pure noise."""

    def __init__(
        self, weights: list[np.ndarray], schedule: Schedule, rate: float, conditioners: list[tuple[slice, np.ndarray]]
    ) -> None:
        self._weights, self._schedule, self._rate, self._conditioners = weights, schedule, rate, conditioners
        self._velocities = [np.zeros(array.shape) for array in weights]

    def step(self, number: int, gradients: list[np.ndarray]) -> None:
        conditioned = np.empty_like(gradients[0])
        for bins, conditioner in self._conditioners:
            conditioned[bins] = conditioner @ gradients[0][bins]
        rate = self._rate * pace(number, self._schedule.steps)
        for place, gradient in enumerate([conditioned, *gradients[1:]]):
            self._velocities[place] = _MOMENTUM * self._velocities[place] + gradient
            self._weights[place] -= rate * EMPHASIS[place] ** 2 * (gradient + _MOMENTUM * self._velocities[place])


def _conditioners(encoder: Encoder, counts: np.ndarray) -> list[tuple[slice, np.ndarray]]:
    """For each column, a rough inverse of the loss's curvature, since a private run can afford few steps.

    It lets rare bins learn as fast as common ones, keeps a number's neighbouring bins close, and damps the direction
    that all columns share with the bias.
    """
    conditioners, start = [], 0
    for bins in encoder.bins:
        place = slice(start, start + bins.size)
        shares = counts[place] / counts[place].sum()
        curvature = np.diag((shares + _RARE_SHARE) / (_USUAL_SHARE + _RARE_SHARE))
        if bins.ordered > 2:
            jumps = np.diff(np.eye(bins.size)[: bins.ordered], axis=0)
            curvature += _SMOOTHING * jumps.T @ jumps
        centring = np.eye(bins.size) - _CENTRING * shares
        conditioners.append((place, centring @ np.linalg.solve(curvature, centring.T)))
        start = place.stop
    return conditioners
