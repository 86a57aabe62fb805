"""Linear regression, and the paper's logistic regression, whose second-order Taylor loss is a squared error too.

The gradient is linear in the weights, so the rows matter only through the cross products between the parties' columns.
Those are computed once and stay hidden. Each round then gives every party its own gradient, at a cost that does not
depend on the number of rows, and the host a few totals from which it picks the conjugate-gradient step.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.errors import InputError
from vfl.federation.cross import Coupling, Operand, all_pairs, product_bits
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.protections import protection_for
from vfl.federation.totals import total_at_host
from vfl.models.fitting import Fit, Half, Lesson, Seat
from vfl.models.scorecard import Design, agree_on_design
from vfl.models.terms import LinearHalf, UncalibratedLinearHalf
from vfl.progress import report

_CLASS_BITS, _NUMBER_BITS = 7, 11
_REACH_BITS = 7  # No term moves a score by more than 2**7 along one search direction.
_MOST_ROUNDS = 100
_TOLERANCE = 1e-6  # Stop when the gradient promises less than this share of the starting loss.
_BLOCK_ROWS = 65_536


class Move(Message, frozen=True):
    """Go `step` along the last direction. The next is `scale` × the preconditioned gradient + `carry` × the last."""

    release: ClassVar[Release] = Release.LOSS
    step: float
    scale: float
    carry: float
    last: bool


@dataclass(frozen=True)
class _System:
    """One party's rows of the normal equations. The host's last columns are its intercept, then its targets."""

    coupling: Coupling
    gram: np.ndarray  # Own unknowns × own columns, as a mean over rows, with the ridge penalty.
    units: np.ndarray  # The value of 1 in each integer column.
    n_rows: int
    vector_bits: int
    scale: float  # Of vectors in fixed point.

    @property
    def size(self) -> int:
        return len(self.gram)

    def representable(self, vectors: np.ndarray) -> np.ndarray:
        """The nearest vectors that fixed point holds. Stepping along exactly these keeps rounding from building up."""
        factor = self.units[: len(vectors), None] * self.scale
        rounded: np.ndarray = np.rint(vectors * factor).clip(1 - 2**self.vector_bits, 2**self.vector_bits - 1) / factor
        return rounded

    async def times(self, vectors: np.ndarray) -> np.ndarray:
        padded = np.zeros((len(self.units), vectors.shape[1]))
        padded[: len(vectors)] = vectors
        others = await self.coupling.times(np.rint(padded * self.units[:, None] * self.scale).astype(np.int64))
        product: np.ndarray = self.gram @ padded + others * self.units[: self.size, None] / self.scale / self.n_rows
        return product


class LeastSquares(Fit, frozen=True):
    """With a `learning_rate` it takes the paper's plain gradient steps instead."""

    needs_survey: ClassVar[bool] = True
    learning_rate: float | None = None
    iterations: int | None = None

    async def fit(self, net: Net, seat: Seat) -> Half:
        plan, lesson = self.plan, seat.lesson
        protection = protection_for(plan.protection, net, seat.cohort.vault)
        design = await agree_on_design(net, protection, plan, seat)
        widths = design.widths | {HOST: design.widths[HOST] + 1 + plan.outputs}
        matrix, peaks = design.matrix(seat.cohort, plan.rows), [term.peak for term in design.terms]
        if lesson:
            targets = self._targets(design, seat, lesson, matrix)
            matrix = np.column_stack([matrix, np.ones(len(matrix)), targets])
            peaks += [1.0, *np.abs(targets).max(axis=0).clip(min=1e-9)]
            self._report(net, "Multiplying the parties' columns in secret", 0.35)

        bits = self._bits(sum(widths.values()))
        units = np.array(peaks) / (2**bits - 1)
        integers = np.rint(np.divide(matrix, units, out=matrix), out=matrix).astype(np.int16)
        del matrix
        operands = {party: Operand(width, bits) for party, width in widths.items()}
        pairs = all_pairs([party for party in plan.order if widths.get(party)])
        hidden = plan.outputs if lesson else 0
        coupling = await protection.couple(
            await protection.cross(pairs, operands, plan.rows, integers), widths, plan.outputs
        )

        gram = _gram(integers) * np.outer(units, units) / len(plan.rows)
        gram[np.diag_indices(len(design.terms))] += design.ridge
        vector_bits = (
            62 - product_bits(operands[HOST], operands[HOST], len(plan.rows)) - sum(widths.values()).bit_length()
        )
        scale = 2.0 ** (vector_bits + bits - _REACH_BITS)
        system = _System(coupling, gram[: len(gram) - hidden], units, len(plan.rows), vector_bits, scale)
        start_error = float(np.trace(gram[len(gram) - hidden :, len(gram) - hidden :]))
        weights = await self._solve(net, system, design.rounds, start_error, lesson)

        half = LinearHalf if plan.label_kind == "regression" else UncalibratedLinearHalf
        n_terms = len(design.terms)
        return half(design.terms, weights[:n_terms], weights[n_terms] if lesson else np.zeros(plan.outputs))

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        rows, order = len(self.plan.rows), [party for party in self.plan.order if party in widths]
        cells = rows * sum(widths.values())
        if len(order) == 1 or self.plan.protection == "shares":
            return 0.2 + cells * 1.2e-7, 16 * cells * (len(order) > 1)
        rounds, seconds, sent = self.iterations or 15, 0.3 + cells * 1e-7, 0.0
        for place, party in enumerate(order[:-1]):
            ciphertexts = rows * (-(-widths[party] // 29) if widths[party] > 14 else 0.5)
            later = sum(widths[other] for other in order[place + 1 :])
            seconds += (0 if warm else 1.6e-4 * ciphertexts) + later * -(-widths[party] // 29) * (1e-6 * rows + 0.008)
            sent += 0 if warm else 512 * ciphertexts * (len(order) - 1 - place)
        return seconds + 0.015 * rounds * len(order) * self.plan.outputs, int(sent + 2500 * rounds * len(order) ** 2)

    async def _solve(self, net: Net, system: _System, allowed: int, error: float, lesson: Lesson | None) -> np.ndarray:
        outputs, start_error = self.plan.outputs, error
        weights = np.zeros((system.size, outputs))
        # The targets are columns like any other, so weighting them alone gives Xᵀ·y, the first downhill direction.
        selector = system.representable(np.vstack([weights, np.eye(outputs)]) if lesson else weights)
        downhill = await system.times(selector)
        # Each party undoes the correlation among its own columns, which leaves only that between parties to iterate on.
        inverse = np.eye(system.size) if self.learning_rate else np.linalg.inv(system.gram[:, : system.size])
        rounds = min(self.iterations or _MOST_ROUNDS, allowed - 1)
        direction = system.representable(inverse @ downhill)
        for number in range(1, rounds + 1):
            change = await system.times(direction)
            pairs = [(downhill, direction), (change, direction), (downhill, inverse @ downhill)]
            pairs += [(change, inverse @ downhill), (change, inverse @ change)]
            totals = await total_at_host(net, np.array([np.vdot(*pair) for pair in pairs]))
            if totals is None:
                move = await net.receive(HOST, Move)
            else:
                move = self._move(totals, start_error, last=number == rounds)
                net.broadcast(move)
                error -= 2 * move.step * totals[0] - move.step**2 * totals[1]
                self._report(net, f"Learning, round {number}", 0.65 + 0.3 * number / (number + 6), error)
            weights = weights + move.step * direction
            downhill = downhill - move.step * change
            if move.last:
                break
            direction = system.representable(move.scale * inverse @ downhill + move.carry * direction)
        if lesson and number == allowed - 1 and self.iterations:
            lesson.notes.append(f"Stopped after {number} rounds: more would tell a guest too much about the labels.")
        return weights

    def _move(self, totals: np.ndarray, start_error: float, *, last: bool) -> Move:
        slope, curvature, promise, mixed, bent = map(float, totals)
        if self.learning_rate:
            # The Taylor loss is an eighth of the squared error; a regression's is half.
            step = self.learning_rate / (1 if self.plan.label_kind == "regression" else 4)
            if step * curvature > 2 * slope > 0:
                raise InputError("Training diverged. Lower the learning rate, or leave it unset.")
            return Move(step, 1.0, 0.0, last)
        if curvature <= 0 or promise <= 0:
            return Move(0.0, 0.0, 0.0, last=True)
        step = slope / curvature
        remaining = promise - 2 * step * mixed + step**2 * bent
        if remaining <= _TOLERANCE * start_error:
            return Move(step, 0.0, 0.0, last=True)
        # Directions are kept near unit length, to use all of the fixed-point range. `carry` makes the next one
        # conjugate.
        scale = remaining**-0.5
        return Move(step, scale, -scale * (mixed - step * bent) / curvature, last)

    def _targets(self, design: Design, seat: Seat, lesson: Lesson, matrix: np.ndarray) -> np.ndarray:
        plan, cohort = self.plan, seat.cohort
        targets = self._coded(lesson.labels[plan.rows])
        if len(plan.rows) == len(cohort.training_rows):
            return targets
        # The host's columns need no guest, so on a sample their part of the fit is replaced by the fit on every row.
        everyone = cohort.training_rows
        overall = _ridge_fit(design.matrix(cohort, everyone), self._coded(lesson.labels[everyone]), design.ridge)
        shift = overall - _ridge_fit(matrix, targets, design.ridge)
        shifted: np.ndarray = targets + matrix @ shift[:-1] + shift[-1]
        return shifted

    def _coded(self, labels: np.ndarray) -> np.ndarray:
        """The Taylor loss is least at a score of +2 for a member of the class and -2 for the rest.

        Weighting whole classes would only rescale and shift such scores, which calibration undoes, so none is applied.
        """
        if self.plan.label_kind == "regression":
            return labels[:, None]
        members: np.ndarray = labels[:, None] == (np.arange(self.plan.outputs) if self.plan.outputs > 1 else 1)
        return 4.0 * members - 2.0

    def _bits(self, n_columns: int) -> int:
        wanted = _NUMBER_BITS if self.plan.label_kind == "regression" else _CLASS_BITS
        return min(wanted, (44 - len(self.plan.rows).bit_length() - n_columns.bit_length()) // 2)

    def _report(self, net: Net, stage: str, fraction: float, error: float | None = None) -> None:
        if error is not None and self.plan.label_kind != "regression":
            error = np.log(2) - 0.5 + error / 8 / self.plan.outputs
        if net.roster.guests:
            report(stage, fraction, error)


def _gram(integers: np.ndarray) -> np.ndarray:
    gram = np.zeros((integers.shape[1],) * 2)
    for start in range(0, len(integers), _BLOCK_ROWS):
        block = integers[start : start + _BLOCK_ROWS].astype(np.float64)
        gram += block.T @ block
    return gram


def _ridge_fit(matrix: np.ndarray, targets: np.ndarray, ridge: float) -> np.ndarray:
    """Weights, then the intercept."""
    means = matrix.mean(axis=0)
    gram = matrix.T @ matrix / len(matrix) - np.outer(means, means) + ridge * np.eye(len(means))
    weights = np.linalg.solve(gram, matrix.T @ (targets - targets.mean(axis=0)) / len(matrix))
    return np.vstack([weights, targets.mean(axis=0) - means @ weights])
