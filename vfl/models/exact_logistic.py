"""Logistic regression with the true sigmoid, or the true softmax, on shares.

Scores, residuals, gradients and even the weights stay shared while it learns. In each round the host gets the total
loss and the gradients' inner products. A guest gets one thing that depends on the labels, at the end: its own weights.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.crypto.ring import Shared, fixed
from vfl.crypto.waves import FRACTION
from vfl.federation.messages import HOST
from vfl.federation.net import Net
from vfl.federation.protections import protection_for
from vfl.federation.shares.arithmetic import Arithmetic, JointMatrix
from vfl.federation.shares.functions import softmax
from vfl.federation.shares.holders import arithmetic_for
from vfl.federation.shares.masked import Dense, check_memory
from vfl.federation.shares.messages import OpenedGradient, OpenedTotals
from vfl.models.descent import COEFFICIENT_BITS, Descent
from vfl.models.fitting import Fit, Half, Seat, members
from vfl.models.scorecard import Design, agree_on_design
from vfl.models.terms import LinearHalf, UncalibratedLinearHalf
from vfl.progress import report

_COLUMN_BITS = 16
_WEIGHT_BITS = 16
_GRADIENT_BITS = 26
_HEAVIEST_ROW = 256  # With a mean of one, the weights' root mean square is then at most 16, which bounds gradients.
_LONGEST_ROW = 128
_LARGEST_SCORE = 2**16
_MOST_ROUNDS = 200
_BLOCK_SCORES = 1 << 15
_BLOCK_ROWS = 1 << 15


@dataclass(frozen=True)
class _Rows:
    """One party's inputs. A guest passes zeros for targets and weights."""

    matrix: np.ndarray  # Rows × terms.
    targets: np.ndarray  # Outputs × rows.
    weights: np.ndarray


@dataclass(frozen=True)
class _Objective:
    """The penalised loss, summed over rows and divided by 2**`row_bits`, in whitened coordinates."""

    arithmetic: Arithmetic
    matrix: JointMatrix
    weights: Shared
    pull: Shared  # Σ weight · target · row: the labels' whole part in the gradient.
    penalty: Shared
    row_bits: int
    residual_bits: int

    @classmethod
    async def create(
        cls, arithmetic: Arithmetic, matrix: JointMatrix, rows: _Rows, own_penalty: np.ndarray
    ) -> "_Objective":
        n_rows = len(rows.weights)
        row_bits = n_rows.bit_length()
        residual_bits = min(FRACTION, 57 - _COLUMN_BITS - row_bits)
        weights = fixed(rows.weights, _WEIGHT_BITS)
        targets = arithmetic.from_host(rows.targets * weights << residual_bits - _WEIGHT_BITS)
        pull = await matrix.times(targets, over_rows=True)
        penalty = await arithmetic.pool(fixed(own_penalty * n_rows, _COLUMN_BITS + residual_bits - FRACTION).view("u8"))
        return cls(arithmetic, matrix, arithmetic.from_host(weights), pull, penalty, row_bits, residual_bits)

    async def at(self, point: Shared) -> tuple[Shared, Shared]:
        """The gradient, and twice the loss with FRACTION + _GRADIENT_BITS bits after the point."""
        arithmetic = self.arithmetic
        scores = await self.matrix.times(point, over_rows=False)
        step = max(1, _BLOCK_SCORES // len(point))
        blocks = [await self._block(scores, slice(start, start + step)) for start in range(0, scores.shape[1], step)]
        weighted = Shared.join(blocks, axis=1)
        push = await self.matrix.times(weighted[:-1], over_rows=True)
        shrink = await arithmetic.multiply(self.penalty[None], point)
        gradient, slope = await _both(
            arithmetic, push - self.pull + shrink, shrink - self.pull * 2, self._sum_bits - _GRADIENT_BITS
        )
        # The loss is Σ weight · log Σ exp, plus point · slope / 2 for the true classes' scores and the penalty.
        normalisers = weighted[-1:].sum(1) * (2 << FRACTION + _GRADIENT_BITS - self.residual_bits - self.row_bits)
        return gradient, normalisers + (await arithmetic.multiply(point, slope)).reshape(1, -1).sum(1)

    @property
    def _sum_bits(self) -> int:
        return _COLUMN_BITS + self.residual_bits + self.row_bits

    async def _block(self, scores: Shared, rows: slice) -> Shared:
        arithmetic = self.arithmetic
        probabilities, normaliser = await softmax(arithmetic, await arithmetic.truncate(scores[:, rows], _COLUMN_BITS))
        weighted = await arithmetic.multiply(Shared.join([probabilities, normaliser[None]]), self.weights[None, rows])
        return await arithmetic.truncate(weighted, FRACTION + _WEIGHT_BITS - self.residual_bits)


class ExactLogistic(Fit, frozen=True):
    """With a `learning_rate` it takes plain gradient steps instead."""

    needs_survey: ClassVar[bool] = True
    learning_rate: float | None = None
    iterations: int | None = None

    async def fit(self, net: Net, seat: Seat) -> Half:
        plan, lesson, cohort = self.plan, seat.lesson, seat.cohort
        protection = protection_for(plan.protection, net, cohort.vault)
        design = await agree_on_design(net, protection, plan, seat, shows_gradients=False)
        widths = {party: design.widths[party] + (party == HOST) for party in net.roster.parties}
        check_memory(12 * len(plan.rows) * (sum(widths.values()) + 10 * plan.outputs), "Use a sample or fewer columns.")
        hidden = lesson.weights if lesson else None
        notes = lesson.notes if lesson and net.roster.guests else None
        arithmetic = await arithmetic_for(net)
        weights = await self._minimise(arithmetic, widths, design, self._rows(design, seat, plan.rows, hidden), notes)
        if not lesson:
            return LinearHalf(design.terms, design.for_scoring(seat, weights), np.zeros(plan.outputs))
        if len(plan.rows) < len(cohort.training_rows):
            weights += await self._sampling_error(net, design, seat, hidden)
        return (LinearHalf if hidden is None else UncalibratedLinearHalf)(design.terms, weights[:-1], weights[-1])

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        rows, columns, outputs = len(self.plan.rows), sum(widths.values()), self.plan.outputs
        rounds = min(self.iterations or _MOST_ROUNDS, 14 if outputs == 1 else 35)
        if len(widths) == 1:
            return 0.1 + rows * (columns * 4e-8 + rounds * outputs * (columns * 1e-9 + 8e-8)), 0
        each_round = 0.008 + rows * outputs * (1.2e-6 + columns * 3e-9)
        return 0.2 + rows * columns * 1.5e-7 + rounds * each_round, rows * (8 * columns + rounds * outputs * 850)

    def _rows(self, design: Design, seat: Seat, rows: np.ndarray, weights: np.ndarray | None = None) -> _Rows:
        labels = seat.lesson.labels[rows] if seat.lesson else np.full(len(rows), -1)
        weights = np.ones(len(rows)) if weights is None else weights.clip(max=_HEAVIEST_ROW)
        return _Rows(design.matrix(seat.cohort, rows), members(labels, self.plan.outputs), weights)

    async def _sampling_error(self, net: Net, design: Design, seat: Seat, hidden: np.ndarray | None) -> np.ndarray:
        """The host's columns need no guest, so their part of a sample's fit is replaced by the fit on every row."""
        widths = {HOST: len(design.terms) + 1}
        overall, sampled = [
            await self._minimise(Arithmetic(net), widths, design, self._rows(design, seat, rows, weights), None)
            for rows, weights in ((seat.cohort.training_rows, None), (self.plan.rows, hidden))
        ]
        error: np.ndarray = overall - sampled
        return error

    async def _minimise(
        self, arithmetic: Arithmetic, widths: dict[str, int], design: Design, rows: _Rows, notes: list[str] | None
    ) -> np.ndarray:
        """This party's weights, with the host's intercept last. With `notes`, the host reports how it goes."""
        me, n_rows = arithmetic.net.me, len(rows.weights)
        ends = np.cumsum(list(widths.values())).tolist()
        places = {party: slice(end - width, end) for (party, width), end in zip(widths.items(), ends, strict=True)}
        basis, columns = _whiten(rows.matrix, design.ridge, plain=bool(self.learning_rate), intercept=me == HOST)
        rows = _Rows(np.empty(0), rows.targets, rows.weights)
        # The Taylor loss is an eighth of a squared error, so this is the penalty that `design.ridge` means there.
        penalty = np.zeros(ends[-1])
        penalty[places[me]] = design.ridge / 4 * (basis[: len(design.terms)] ** 2).sum(axis=0)
        matrix = await arithmetic.matrix(widths, n_rows, Dense(columns), np.uint64)
        objective = await _Objective.create(arithmetic, matrix, rows, penalty)
        point = await self._descend(objective, n_rows, len(widths), notes)
        own = await arithmetic.reveal({party: point[:, place] for party, place in places.items()}, OpenedGradient)
        assert own is not None
        weights: np.ndarray = basis @ own.T / 2.0**FRACTION
        return weights

    async def _descend(self, objective: _Objective, n_rows: int, n_parties: int, notes: list[str] | None) -> Shared:
        arithmetic, share = objective.arithmetic, n_rows / 2**objective.row_bits
        # A step that promises δ moves no row's probability by more than about √(rows · δ) / 2.
        tolerance = max(5e-7 / n_rows, 2e-11)
        radius = min(128, _LARGEST_SCORE / _LONGEST_ROW / n_parties**0.5)
        descent = Descent(tolerance, radius, self.learning_rate and self.learning_rate / share)
        point = arithmetic.from_host(np.zeros(objective.pull.shape))
        gradients = point[None][:0]
        rounds = self.iterations or _MOST_ROUNDS
        for number in range(rounds + 1):
            with arithmetic.routine("gradient"):
                gradient, loss = await objective.at(point)
            gradients = Shared.join([gradients, gradient[None]])
            products = (await arithmetic.multiply(gradients, gradient[None])).reshape(number + 1, -1).sum(1)
            totals = await arithmetic.reveal({HOST: Shared.join([loss, products])}, OpenedTotals)
            done, coefficients = number == rounds, np.zeros(number + 1)
            if totals is not None:
                total_loss = totals[0] / 2.0 ** (FRACTION + _GRADIENT_BITS + 1)
                settled = descent.observe(total_loss, totals[1:] / 4.0**_GRADIENT_BITS)
                done |= settled
                coefficients = descent.point if done else descent.trial
                if notes is not None:
                    report(f"Learning, round {number + 1}", 0.4 + 0.55 * number / (number + 8), descent.loss / share)
                    if done and not settled and not self.iterations:
                        notes.append(f"The weights were still changing slightly after {rounds} rounds.")
            done = await arithmetic.announce(number if done else None) is not None
            mixture = arithmetic.from_host(fixed(coefficients, COEFFICIENT_BITS))[:, None, None]
            combined = (await arithmetic.multiply(mixture, gradients)).sum(0)
            point = await arithmetic.truncate(combined, COEFFICIENT_BITS + _GRADIENT_BITS - FRACTION)
            if done:
                break
        return point


async def _both(arithmetic: Arithmetic, first: Shared, second: Shared, bits: int) -> tuple[Shared, Shared]:
    truncated = await arithmetic.truncate(Shared.stack([first, second]), bits)
    return truncated[0], truncated[1]


def _whiten(matrix: np.ndarray, ridge: float, *, plain: bool, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """A basis in which the party's own columns are uncorrelated, and the columns in it as integers, columns × rows.

    That leaves only the correlation between parties to iterate on. The basis is orthogonal, so the penalty is diagonal.
    """
    n_rows, n_terms = matrix.shape
    basis = np.eye(n_terms + intercept)
    if not plain:
        variances, directions = np.linalg.eigh(matrix.T @ matrix / n_rows)
        basis[:n_terms, :n_terms] = directions / np.sqrt(variances.clip(min=0) + ridge)
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, n_rows, _BLOCK_ROWS)]
    longest = max(np.linalg.norm(matrix[rows] @ basis[:n_terms, :n_terms], axis=1).max() for rows in blocks)
    basis[:n_terms] /= max(1.0, longest / (_LONGEST_ROW - 1))
    columns = np.full((len(basis), n_rows), 1 << _COLUMN_BITS, np.int32)
    for rows in blocks:
        columns[:n_terms, rows] = fixed(basis[:n_terms, :n_terms].T @ matrix[rows].T, _COLUMN_BITS)
    return basis, columns
