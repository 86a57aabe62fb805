"""What the labels say of the running scores: the next tree's slopes, and when to stop."""

from dataclasses import dataclass, field

import numpy as np

from vfl.crypto.ring import Shared, fixed
from vfl.crypto.waves import FRACTION
from vfl.federation.shares.arithmetic import Arithmetic
from vfl.models.boosting.grower import Tree
from vfl.models.boosting.losses import Loss
from vfl.models.fitting import Lesson, Plan
from vfl.progress import report

_PATIENCE = 12
_LEAST_PROGRESS = 5e-4  # The share of the held-back loss that so many trees must remove.
_BLOCK_SCORES = 1 << 15


@dataclass(frozen=True)
class Teaching:
    """The host's side of the rows, with the `growing` ones first. A guest has zeros for labels and ones for weights."""

    loss: Loss
    start: np.ndarray
    weights: np.ndarray  # At most one.
    shrunk: float  # What the given weights were multiplied by.
    growing: int

    @classmethod
    def of(
        cls, arithmetic: Arithmetic, plan: Plan, lesson: Lesson | None, order: np.ndarray, growing: int
    ) -> "Teaching":
        labels = lesson.labels[plan.rows[order]] if lesson else np.zeros(len(order))
        weights = lesson.weights[order] if lesson and lesson.weights is not None else np.ones(len(order))
        loss = Loss.of(arithmetic, labels, plan.outputs, is_number=plan.label_kind == "regression")
        start = loss.best_constant(weights[:growing])
        # Each tree lowers a regression's weighted squared error, so this keeps Σg² within what `choice.py` relies on.
        squares = np.mean((weights * (labels - start[0]) ** 2)[:growing]) if loss.is_number else 0.0
        shrunk = 1 / max(weights.max(), squares / 1.5)
        return cls(loss, start, weights * shrunk, shrunk, growing)

    @property
    def bits(self) -> int:
        """After the point in a gradient, so that any sum of gradients is under a quarter of the 32-bit ring."""
        return min(16, 29 - self.growing.bit_length())

    @property
    def holds_back(self) -> bool:
        return self.growing < len(self.weights)

    @property
    def first_judged(self) -> int:
        """The loss is that of the held-back rows or, with none, of all."""
        return self.growing if self.holds_back else 0

    def first_scores(self) -> Shared:
        return self.loss.arithmetic.from_host(np.tile(fixed(self.start[:, None], FRACTION), len(self.weights)))

    async def assess(self, scores: Shared) -> tuple[Shared, Shared]:
        """The growing rows' slopes in the 32-bit ring, and the judged rows' total loss."""
        slopes, total, n_rows = [], self.loss.arithmetic.from_host([0]), len(self.weights)
        step = max(1, _BLOCK_SCORES // len(scores))
        for first in range(0, n_rows, step):
            last = min(first + step, n_rows)
            errors = await self.loss.errors(scores[:, first:last], slice(first, last))
            if first < self.growing:
                part = errors.part(slice(self.growing - first))
                weights = self.weights[first : min(last, self.growing)]
                slopes.append((await self.loss.slopes(part, weights, self.bits)).narrow(np.uint32))
            if last > self.first_judged:
                skipped = max(0, self.first_judged - first)
                total += await self.loss.total(errors.part(slice(skipped, None)), self.weights[first + skipped : last])
        return Shared.join(slopes, axis=2), total


@dataclass
class Stopping:
    """The host's decision after each tree. It knows the losses, and which splits are its own."""

    teaching: Teaching
    lesson: Lesson
    most_trees: int
    with_guests: bool
    losses: list[float] = field(default_factory=list)

    def verdict(self, trees: list[Tree], total: np.ndarray) -> int | None:
        """How many trees to keep, or None to grow another."""
        teaching, grown = self.teaching, len(trees)
        self.losses.append(float(Loss.read(total, teaching.weights[teaching.first_judged :])[0]))
        if self.with_guests:
            done = max(grown / self.most_trees, grown / (grown + 40))
            report(f"Growing tree {grown + 1}", 0.1 + 0.85 * done, self.losses[-1])
        best = int(np.argmin(self.losses)) if teaching.holds_back else grown
        if not trees:
            return None
        nodes = trees[0].gains.shape[1]
        earlier = min(self.losses[:-_PATIENCE], default=np.inf)
        stalled = teaching.holds_back and self.losses[best] > (1 - _LEAST_PROGRESS) * earlier
        if grown == self.most_trees or stalled or trees[-1].unsplit == nodes:
            return best
        # The host cannot tell guests' splits apart, so it counts all of them against each guest.
        told = sum(nodes - len(tree.splits) - tree.unsplit for tree in trees)
        if self.with_guests and told + nodes > self.lesson.policy.numbers_allowed(len(teaching.weights)):
            self.lesson.notes.append(f"Stopped at {grown} trees: more would tell a guest too much about the labels.")
            return best
        return None
