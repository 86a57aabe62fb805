"""Choosing weights that nobody sees. They are a combination of past gradients, which stay shared.

The host knows only the gradients' inner products. That is enough for BFGS, run on the coefficients of the combination.
"""

import numpy as np

from vfl.errors import InputError

COEFFICIENT_BITS = 26

_FIRST_STEP = 4.0  # On whitened columns, the logistic loss curves by at most a quarter.
_LOSS_NOISE = 2e-6
_ENOUGH_DECREASE = 1e-4


class Descent:
    """Call `observe` with the totals at `trial`, which starts at zero, until it returns True. The answer is `point`."""

    def __init__(self, tolerance: float, radius: float, learning_rate: float | None) -> None:
        self.point = np.zeros(0)
        self.trial = np.zeros(0)
        self.loss = np.inf
        self._tolerance = tolerance  # Of the decrease that a full step promises.
        self._radius = radius  # No trial is longer, which bounds every score.
        self._learning_rate = learning_rate  # With one, steps are plain gradient steps.
        self._gram = np.zeros((0, 0))
        self._gradient = np.zeros(0)
        self._moves = np.zeros((0, 2, 0))  # Each accepted step, and the change of gradient that it made.

    def observe(self, loss: float, products: np.ndarray) -> bool:
        """`products` are the newest gradient's, with every gradient so far and itself."""
        self._extend(products)
        step = self.trial - self.point
        slope = self._dot(self._gradient, step)
        if loss > self.loss + _ENOUGH_DECREASE * slope + _LOSS_NOISE:
            if self._learning_rate:
                raise InputError("Training diverged. Lower the learning rate, or leave it unset.")
            self._try(step * np.clip(-slope / (2 * (loss - self.loss - slope)), 0.1, 0.5))
            return False
        gradient = np.eye(1, len(products), len(products) - 1)[0]
        if not self._learning_rate and self._dot(step, gradient - self._gradient) > 0:
            self._moves = np.concatenate([self._moves, [[step, gradient - self._gradient]]])
        self.point, self._gradient, self.loss = self.trial, gradient, loss
        direction = -self._learning_rate * gradient if self._learning_rate else -self._newton(gradient)
        self._try(direction)
        return -self._dot(gradient, direction) <= self._tolerance

    def _newton(self, gradient: np.ndarray) -> np.ndarray:
        """The two-loop recursion (Nocedal and Wright, algorithm 7.4), with every pair remembered."""
        if not len(self._moves):
            return np.asarray(_FIRST_STEP * gradient)
        steps, changes = self._moves[:, 0], self._moves[:, 1]
        along_steps, along_changes = steps @ self._gram, changes @ self._gram
        curvatures = (along_steps * changes).sum(axis=1)
        result, amounts = gradient.copy(), np.zeros(len(steps))
        for index in reversed(range(len(steps))):
            amounts[index] = along_steps[index] @ result / curvatures[index]
            result -= amounts[index] * changes[index]
        result *= curvatures[-1] / (along_changes[-1] @ changes[-1])
        for index in range(len(steps)):
            result += (amounts[index] - along_changes[index] @ result / curvatures[index]) * steps[index]
        return result

    def _try(self, step: np.ndarray) -> None:
        while self._dot(self.point + step, self.point + step) > self._radius**2:
            step = step / 2
        self.trial = np.rint((self.point + step) * 2.0**COEFFICIENT_BITS) / 2.0**COEFFICIENT_BITS

    def _dot(self, left: np.ndarray, right: np.ndarray) -> float:
        return float(left @ self._gram @ right)

    def _extend(self, products: np.ndarray) -> None:
        self._gram = np.pad(self._gram, (0, 1))
        self._gram[-1] = self._gram[:, -1] = products
        self.point, self.trial, self._gradient = (np.append(x, 0.0) for x in (self.point, self.trial, self._gradient))
        self._moves = np.pad(self._moves, ((0, 0), (0, 0), (0, 1)))
