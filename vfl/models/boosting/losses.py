"""Gradients and losses of shared scores, against labels and weights that only the host knows."""

from dataclasses import dataclass

import numpy as np

from vfl.crypto.ring import Shared, fixed
from vfl.crypto.waves import FRACTION
from vfl.federation.shares.arithmetic import Arithmetic
from vfl.federation.shares.functions import softmax
from vfl.models.fitting import members

_WEIGHT_BITS = 16
_LOSS_WEIGHT_BITS = 12
_ROOT_BITS = 16  # Of a residual that is to be squared.


@dataclass(frozen=True)
class Errors:
    """How scores miss. Shares have FRACTION bits after the point, and rows come last."""

    targets: np.ndarray
    scores: Shared
    predictions: Shared  # Probabilities, for classes.
    normaliser: Shared  # log Σ exp, read only for classes.

    def part(self, rows: slice) -> "Errors":
        return Errors(self.targets[:, rows], self.scores[:, rows], self.predictions[:, rows], self.normaliser[rows])


@dataclass(frozen=True)
class Loss:
    """Log loss for classes, and squared error for a number. A guest passes zeros for `targets`."""

    arithmetic: Arithmetic
    targets: np.ndarray  # Outputs × rows: the number, or whether the row is of each class.
    is_number: bool

    @classmethod
    def of(cls, arithmetic: Arithmetic, labels: np.ndarray, outputs: int, *, is_number: bool) -> "Loss":
        return cls(arithmetic, labels[None] if is_number else 1.0 * members(labels, outputs), is_number)

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        means: np.ndarray = self.targets[:, : len(weights)] @ weights / weights.sum()
        if self.is_number:
            return means
        shares = means.clip(1e-6, 1 - 1e-6)
        logits: np.ndarray = np.log(shares if len(shares) > 1 else shares / (1 - shares))
        return logits

    async def errors(self, scores: Shared, rows: slice) -> Errors:
        predictions, normaliser = (scores, scores[0]) if self.is_number else await softmax(self.arithmetic, scores)
        return Errors(self.targets[:, rows], scores, predictions, normaliser)

    async def slopes(self, errors: Errors, weights: np.ndarray, bits: int) -> Shared:
        """(Gradient, curvature) × outputs × rows, weighted, with `bits` after the point."""
        arithmetic, chances = self.arithmetic, errors.predictions
        curvatures = arithmetic.from_host(np.full(chances.shape, 1 << FRACTION))
        if not self.is_number:
            curvatures = await arithmetic.truncate(await arithmetic.multiply(chances, curvatures - chances), FRACTION)
        hidden = arithmetic.from_host(fixed(weights, _WEIGHT_BITS))
        weighted = await arithmetic.multiply(Shared.stack([self._residuals(errors), curvatures]), hidden[None, None])
        return await arithmetic.truncate(weighted, FRACTION + _WEIGHT_BITS - bits)

    async def total(self, errors: Errors, weights: np.ndarray) -> Shared:
        """The weighted sum of the rows' losses, as one number for `read`. Weights are at most one."""
        arithmetic, rounded = self.arithmetic, fixed(weights, _LOSS_WEIGHT_BITS)
        if self.is_number:
            coarse = await arithmetic.truncate(self._residuals(errors), FRACTION - _ROOT_BITS)
            terms = await arithmetic.truncate(await arithmetic.multiply(coarse, coarse), 2 * _ROOT_BITS - FRACTION)
            factors = rounded[None]
        else:
            terms = Shared.join([errors.normaliser[None], errors.scores])
            factors = np.vstack([rounded, -rounded * errors.targets.astype(np.int64)])
        return (await arithmetic.multiply(terms, arithmetic.from_host(factors))).reshape(1, -1).sum(1)

    @staticmethod
    def read(totals: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The mean loss, from opened totals over rows with these weights."""
        means: np.ndarray = totals / 2.0**FRACTION / max(1, fixed(weights, _LOSS_WEIGHT_BITS).sum())
        return means

    def _residuals(self, errors: Errors) -> Shared:
        return errors.predictions - self.arithmetic.from_host(fixed(errors.targets, FRACTION))
