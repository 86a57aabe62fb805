"""Solving least squares when each party holds only its own rows of the normal equations.

Each round gives every party its own gradient, at a cost that does not depend on the number of rows, and the host five
totals, from which it picks the conjugate-gradient step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.errors import InputError
from vfl.federation.cross import Coupling
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.totals import total_at_host

_REACH_BITS = 7  # No term moves a score by more than 2**7 along one search direction.
_TOLERANCE = 1e-6  # Stop when the gradient promises less than this share of the starting error.
_CAUTION = 2.5  # Other parties' columns repeat some of the signal, so each own degree of freedom counts for more.
_RIDGE_CHOICES = 10 ** np.arange(-1, 1.3, 0.25)  # As multiples of the design's typical penalty.


class StartingError(Message, frozen=True):
    release: ClassVar[Release] = Release.LOSS
    error: float


class Move(Message, frozen=True):
    """Go `step` along the last direction. The next is `scale` × the preconditioned gradient + `carry` × the last."""

    release: ClassVar[Release] = Release.LOSS
    step: float
    scale: float
    carry: float
    last: bool


@dataclass(frozen=True)
class Equations:
    """One party's part. Its columns are its terms and, at the host, then the intercept and the centred targets."""

    coupling: Coupling
    gram: np.ndarray  # Of its own columns, as a mean over rows.
    units: np.ndarray  # The value of 1 in each integer column.
    n_terms: int
    n_rows: int
    column_bits: int
    vector_bits: int

    def representable(self, vectors: np.ndarray) -> np.ndarray:
        """The nearest vectors that fixed point holds. Stepping along exactly these keeps rounding from building up."""
        factor, limit = self._factors(len(vectors)), 2**self.vector_bits - 1
        rounded: np.ndarray = np.rint(vectors * factor).clip(-limit, limit) / factor
        return rounded

    async def times(self, vectors: np.ndarray) -> np.ndarray:
        """This party's rows of Xᵀ·X·v / n, given its own part of v."""
        padded = np.zeros((len(self.units), vectors.shape[1]))
        padded[: len(vectors)] = vectors
        others = await self.coupling.times(np.rint(padded * self._factors(len(padded))).astype(np.int64))
        size = len(others)
        product: np.ndarray = self.gram[:size] @ padded + others * self.units[:size, None] / self._scale / self.n_rows
        return product

    @property
    def _scale(self) -> float:
        return 2.0 ** (self.vector_bits + self.column_bits - _REACH_BITS)

    def _factors(self, size: int) -> np.ndarray:
        return np.asarray(self.units[:size, None] * self._scale)


async def solve(
    net: Net,
    equations: Equations,
    *,
    outputs: int,
    rounds: int,
    typical_ridge: float,
    fixed_step: float | None,
    on_round: Callable[[float], None],
) -> np.ndarray:
    """This party's weights, with the host's intercept last. The host's `on_round` gets each mean squared error.

    With a `fixed_step` this is the paper's plain gradient descent.
    """
    n_terms, size = equations.n_terms, equations.n_terms + net.is_host
    weights = np.zeros((size, outputs))
    if net.is_host:
        start = float(np.trace(equations.gram[size:, size:]))
        net.broadcast(StartingError(start))
    else:
        start = (await net.receive(HOST, StartingError)).error
    # The targets are columns like any other, so weighting them alone gives Xᵀ·y, the first downhill direction.
    targets_alone = np.vstack([weights, np.eye(outputs)]) if net.is_host else weights
    downhill = await equations.times(equations.representable(targets_alone))
    penalty = np.zeros((size, 1))
    penalty[:n_terms] = _own_ridge(equations, downhill[:n_terms], start, typical_ridge)
    # Each party undoes the correlation among its own columns, which leaves only that between parties to iterate on.
    inverse = np.eye(size) if fixed_step else np.linalg.inv(equations.gram[:size, :size] + np.diagflat(penalty))
    direction, error = equations.representable(inverse @ downhill), start
    for number in range(1, rounds + 1):
        change = await equations.times(direction) + penalty * direction
        pairs = [(downhill, direction), (change, direction), (downhill, inverse @ downhill)]
        pairs += [(change, inverse @ downhill), (change, inverse @ change)]
        totals = await total_at_host(net, np.array([np.vdot(*pair) for pair in pairs]))
        if totals is None:
            move = await net.receive(HOST, Move)
        else:
            move = _move(totals, fixed_step, _TOLERANCE * start, last=number == rounds)
            net.broadcast(move)
            error -= 2 * move.step * totals[0] - move.step**2 * totals[1]
            on_round(error)
        weights = weights + move.step * direction
        downhill = downhill - move.step * change
        if move.last:
            break
        direction = equations.representable(move.scale * inverse @ downhill + move.carry * direction)
    return weights


def _own_ridge(equations: Equations, cross: np.ndarray, variance: float, typical: float) -> float:
    """Each party tunes its own penalty, by generalised cross-validation on its own columns, so no more has to cross."""
    values, vectors = np.linalg.eigh(equations.gram[: len(cross), : len(cross)])
    signal, ridges = ((vectors.T @ cross) ** 2).sum(axis=1), typical * _RIDGE_CHOICES[:, None]
    errors = variance - (signal * (values + 2 * ridges) / (values + ridges) ** 2).sum(axis=1)
    freedom = (values / (values + ridges)).sum(axis=1)
    return float(ridges[np.argmin(errors / np.maximum(1 - _CAUTION * freedom / equations.n_rows, 1e-3) ** 2), 0])


def _move(totals: np.ndarray, fixed_step: float | None, enough: float, *, last: bool) -> Move:
    slope, curvature, promise, mixed, bent = map(float, totals)
    if fixed_step:
        if fixed_step * curvature > 2 * slope > 0:
            raise InputError("Training diverged. Lower the learning rate, or leave it unset.")
        return Move(fixed_step, 1.0, 0.0, last)
    if curvature <= 0 or promise <= 0:
        return Move(0.0, 0.0, 0.0, last=True)
    step = slope / curvature
    remaining = promise - 2 * step * mixed + step**2 * bent
    if remaining <= enough:
        return Move(step, 0.0, 0.0, last=True)
    # Directions stay near unit length, to use all of the fixed-point range. `carry` makes the next one conjugate.
    scale = remaining**-0.5
    return Move(step, scale, -scale * (mixed - step * bent) / curvature, last)
