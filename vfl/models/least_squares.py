"""Linear regression, and the paper's logistic regression, whose second-order Taylor loss is a squared error too.

The gradient is linear in the weights, so the rows matter only through the cross products between the parties' columns.
Those are computed once and stay hidden; the rounds (`normal_equations`) run on them.
"""

from typing import ClassVar

import numpy as np

from vfl.crypto.packing import MASK_BITS, slots_per_plaintext
from vfl.federation.cross import Operand, Protection, all_pairs, product_bits
from vfl.federation.messages import HOST
from vfl.federation.net import Net
from vfl.federation.protections import protection_for
from vfl.models.fitting import Fit, Half, Lesson, Seat
from vfl.models.normal_equations import Equations, solve
from vfl.models.scorecard import Design, agree_on_design
from vfl.models.terms import IndicatorHalf, LinearHalf, UncalibratedLinearHalf, indicators
from vfl.progress import report

_CLASS_BITS, _NUMBER_BITS = 7, 11
_LEAST_VECTOR_BITS = 18
_MOST_ROUNDS = 100
_BLOCK_ROWS = 65_536
_HALVES = {"regression": LinearHalf, "binary": UncalibratedLinearHalf, "multiclass": IndicatorHalf}


class LeastSquares(Fit, frozen=True):
    """With a `learning_rate` it takes the paper's plain gradient steps instead of conjugate ones."""

    needs_survey: ClassVar[bool] = True
    learning_rate: float | None = None
    iterations: int | None = None

    async def fit(self, net: Net, seat: Seat) -> Half:
        plan, lesson = self.plan, seat.lesson
        protection = protection_for(plan.protection, net, seat.cohort.vault)
        design = await agree_on_design(net, protection, plan, seat, shows_gradients=True)
        matrix, peaks = design.matrix(seat.cohort, plan.rows), [term.peak for term in design.terms]
        centre = np.zeros(plan.outputs)
        if lesson:
            targets = self._targets(design, seat, lesson, matrix)
            centre = targets.mean(axis=0)
            matrix = np.column_stack([matrix, np.ones(len(matrix)), targets - centre])
            peaks += [1.0, *np.abs(targets - centre).max(axis=0).clip(min=1e-9)]
            if net.roster.guests:
                report("Multiplying the parties' columns in secret", 0.35)
        equations = await self._equations(net, protection, design, matrix, np.array(peaks))

        errors: list[float] = []

        def on_round(error: float) -> None:
            errors.append(error)
            if net.roster.guests:
                report(f"Learning, round {len(errors)}", 0.95 - 0.6 / (len(errors) + 4), self._loss(error))

        rounds = min(self.iterations or _MOST_ROUNDS, design.rounds - 1)
        # The Taylor loss is an eighth of the squared error, and a regression's is half of it.
        step = self.learning_rate and self.learning_rate / (1 if self._is_regression else 4)
        weights = await solve(
            net,
            equations,
            outputs=plan.outputs,
            rounds=rounds,
            typical_ridge=design.ridge,
            fixed_step=step,
            on_round=on_round,
        )
        if lesson and len(errors) == rounds < (self.iterations or 0):
            lesson.notes.append(f"Stopped after {rounds} rounds: more would tell a guest too much about the labels.")
        half = _HALVES[plan.label_kind]
        own = design.for_scoring(seat, weights[: len(design.terms)])
        return half(design.terms, own, centre + weights[-1] if lesson else centre)

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        rows, order = len(self.plan.rows), [party for party in self.plan.order if party in widths]
        cells = rows * sum(widths.values())
        if len(order) == 1 or self.plan.protection == "shares":
            return 0.2 + cells * 1.2e-7, 16 * cells * (len(order) > 1)
        slots = slots_per_plaintext(2 * self._bits(sum(widths.values())) + rows.bit_length() + MASK_BITS)
        rounds, seconds, sent = self.iterations or 8, 0.2 + cells * 1e-7, 0.0
        for place, party in enumerate(order[:-1]):
            sheets, readers = -(-widths[party] // slots), order[place + 1 :]
            encrypted = 0 if warm else rows * (sheets if 2 * widths[party] > slots else 0.5)
            seconds += 1.7e-4 * encrypted + sum(widths[reader] for reader in readers) * sheets * (1e-6 * rows + 0.006)
            sent += 512 * encrypted * len(readers) + 1024 * sheets * sum(widths[reader] for reader in readers)
        return seconds + 0.015 * rounds * len(order) * self.plan.outputs, int(sent + 2500 * rounds * len(order) ** 2)

    @property
    def _is_regression(self) -> bool:
        return self.plan.label_kind == "regression"

    async def _equations(
        self, net: Net, protection: Protection, design: Design, matrix: np.ndarray, peaks: np.ndarray
    ) -> Equations:
        plan, n_rows = self.plan, len(self.plan.rows)
        widths = design.widths | {HOST: design.widths[HOST] + 1 + plan.outputs}
        bits = self._bits(sum(widths.values()))
        units = peaks / (2**bits - 1)
        integers = np.rint(np.divide(matrix, units, out=matrix), out=matrix).astype(np.int16)
        operands = {party: Operand(width, bits) for party, width in widths.items()}
        pairs = all_pairs([party for party in plan.order if widths.get(party)])
        shares = await protection.cross(pairs, operands, plan.rows, integers)
        coupling = await protection.couple(shares, widths, plan.outputs)
        gram = _gram(integers) * np.outer(units, units) / n_rows
        vector_bits = 62 - product_bits(operands[HOST], operands[HOST], n_rows) - sum(widths.values()).bit_length()
        return Equations(coupling, gram, units, len(design.terms), n_rows, bits, vector_bits)

    def _targets(self, design: Design, seat: Seat, lesson: Lesson, matrix: np.ndarray) -> np.ndarray:
        targets, everyone = self._coded(lesson.labels[self.plan.rows]), seat.cohort.training_rows
        if len(targets) == len(everyone):
            return targets
        # The host's columns need no guest, so on a sample their part of the fit is replaced by the fit on every row.
        overall = _ridge_fit(design.matrix(seat.cohort, everyone), self._coded(lesson.labels[everyone]), design.ridge)
        shift = overall - _ridge_fit(matrix, targets, design.ridge)
        shifted: np.ndarray = targets + matrix @ shift[:-1] + shift[-1]
        return shifted

    def _coded(self, labels: np.ndarray) -> np.ndarray:
        """Unweighted: class weights would only rescale and shift the scores, which calibration undoes."""
        return np.asarray(labels[:, None]) if self._is_regression else indicators(labels, self.plan.outputs)

    def _loss(self, error: float) -> float:
        return error if self._is_regression else float(np.log(2) - 0.5 + error / 8 / self.plan.outputs)

    def _bits(self, n_columns: int) -> int:
        room = 62 - _LEAST_VECTOR_BITS - len(self.plan.rows).bit_length() - n_columns.bit_length()
        return min(_NUMBER_BITS if self._is_regression else _CLASS_BITS, room // 2)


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
