"""Boosting: agree on sizes, mask each party's candidates once, then grow trees while the held-back loss falls."""

from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from vfl.crypto.ring import Shared, fixed
from vfl.crypto.waves import FRACTION
from vfl.data.binning import fit_bins
from vfl.errors import InputError, PolicyError
from vfl.federation.cohort import SURVEY_ROWS
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.shares.arithmetic import Arithmetic
from vfl.federation.shares.holders import arithmetic_for
from vfl.federation.shares.masked import check_memory
from vfl.federation.shares.messages import OpenedTotals
from vfl.models.boosting.choice import Chooser, gains_from
from vfl.models.boosting.forest import Forest, UncalibratedForest
from vfl.models.boosting.grower import Grower, LeafScale, Tree
from vfl.models.boosting.splits import BinnedColumn, Candidates, assign
from vfl.models.boosting.teaching import Stopping, Teaching
from vfl.models.fitting import Fit, Half, Seat
from vfl.progress import checkpoint, report

_CLASS_LEAVES, _NUMBER_LEAVES = LeafScale(32, 4 * 32), LeafScale(128, 8 * 128)
_ROWS_TO_HOLD_BACK = 3000  # With fewer, the slice is too small to judge by and too costly to give up.
_MOST_HELD_BACK = 20_000
_MOST_ROWS = 1 << 22
_TREES_AT_ONCE = 64


class Offering(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    candidates: int
    min_group: int


class Boosting(Fit, frozen=True):
    """None leaves a choice to the size of the table."""

    trees: Annotated[int, Meta(ge=1)] | None = None  # At most; early stopping and the host's policy may end sooner.
    depth: Annotated[int, Meta(ge=1, le=10)] | None = None
    bins: Annotated[int, Meta(ge=2, le=254)] | None = None
    learning_rate: float | None = None

    async def fit(self, net: Net, seat: Seat) -> Half:
        most_trees, depth, bins, rate = self._choices()
        if seat.policy and most_trees * (2**depth - 1) < seat.policy.min_columns:
            raise PolicyError("A score from so few splits would give its columns away. Use more or deeper trees.")
        arithmetic, lesson = await arithmetic_for(net), seat.lesson
        order = np.random.default_rng(self.plan.seed).permutation(len(self.plan.rows))
        teaching = Teaching.of(arithmetic, self.plan, lesson, order, len(order) - self._held_back())
        min_group = (seat.policy or GuestPolicy()).min_group
        columns, codes = _bin(seat, self.plan.rows[order], teaching.growing, bins, min_group)
        candidates = Candidates(columns, codes[:, : teaching.growing], with_no_split=net.is_host)
        counts, min_leaf = await _agree(net, Offering(len(candidates), min_group))
        check_memory(
            self._memory(sum(counts.values()), len(columns), len(counts)),
            "Use a sample, or fewer columns, bins or levels.",
        )

        if lesson and net.roster.guests:
            report("Masking every possible split", 0.05)
        scale = _NUMBER_LEAVES if teaching.loss.is_number else _CLASS_LEAVES
        ridge = min(max(teaching.growing / 1000, 1), 10)
        grower = Grower(
            arithmetic,
            candidates,
            await arithmetic.matrix(counts, teaching.growing, candidates, np.uint32),
            Chooser(arithmetic, counts, teaching.growing, min_leaf, 1 << teaching.bits),
            codes,
            depth,
            scale,
            arithmetic.from_host(fixed([ridge * teaching.shrunk], teaching.bits).clip(min=1)),
        )
        leaf_worth = round(rate / scale.per_unit * 2**FRACTION)
        stopping = Stopping(teaching, lesson, most_trees, bool(net.roster.guests)) if lesson else None
        trees = await _boost(grower, teaching, leaf_worth, stopping)

        splits = [split for tree in trees for split in tree.splits]
        used = sorted({split.column for split in splits})
        leaves = np.zeros((self.plan.outputs, 1 << depth, len(trees)), np.uint64)
        for place, tree in enumerate(trees):
            leaves[..., place] = tree.leaves.values
        weighted = lesson and lesson.weights is not None and not teaching.loss.is_number
        return (UncalibratedForest if weighted else Forest)(
            parties=net.roster.parties,
            columns=[columns[column] for column in used],
            splits=[replace(split, column=used.index(split.column)) for split in splits],
            leaves=leaves,
            unit=leaf_worth / 2**FRACTION,
            largest_leaf=scale.largest,
            is_number=teaching.loss.is_number,
            start=teaching.start * net.is_host,
            gains=await _gains_by_party(arithmetic, trees),
            had_early_stopping=teaching.holds_back,
        )

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        most_trees, depth, bins, _ = self._choices()
        rows, layers, nodes = len(self.plan.rows), 1 + self.plan.outputs, 1 << depth
        trees = min(most_trees, max(70, rows // 250) if self._held_back() else rows // 2 // nodes + 1)
        candidates = sum(widths.values()) * bins * 2 // 3
        alone = trees * (0.002 * depth + rows * layers * nodes * (widths[HOST] + 10) * 4e-10)
        if len(widths) == 1:
            return 0.2 + alone, 0
        on_rows = rows * (1.2e-6 * self.plan.outputs + candidates * (layers * nodes * 7e-11 + depth * 3e-10))
        seconds = (
            0.3 + rows * candidates * 6e-9 + alone + trees * (0.006 * depth + candidates * nodes * 1.5e-6 + on_rows)
        )
        each_tree = rows * (self.plan.outputs * 950 + layers * nodes * 14) + candidates * nodes * (400 + 150 * layers)
        return seconds, 4 * rows * candidates + trees * each_tree

    def _choices(self) -> tuple[int, int, int, float]:
        if self.learning_rate and not 0.001 <= self.learning_rate <= 1:
            raise InputError(f"For boosting, the learning rate must be from 0.001 to 1, not {self.learning_rate}.")
        if len(self.plan.rows) > _MOST_ROWS:
            raise InputError(f"Boosting takes at most {_MOST_ROWS:,} rows. Use a sample.")
        # More rows bear finer bins and bolder steps. A small table is allowed few splits, so each must go further.
        n_rows = len(self.plan.rows)
        if self._held_back():
            trees, depth, rate = 150, 4, min(max(n_rows / 1e5, 0.1), 0.2)
        else:
            trees, depth, rate = 50, 3, min(max(220 / n_rows, 0.12), 0.3)
        bins = min(max(n_rows // 400, 32), 64)
        return self.trees or trees, self.depth or depth, self.bins or bins, self.learning_rate or rate

    def _held_back(self) -> int:
        n_rows = len(self.plan.rows)
        return min(n_rows // 10, _MOST_HELD_BACK) if n_rows >= _ROWS_TO_HOLD_BACK else 0

    def _memory(self, n_candidates: int, n_columns: int, n_parties: int) -> int:
        layers, nodes = 1 + self.plan.outputs, 1 << self._choices()[1]
        masked = 4 * n_candidates + 40 * layers * nodes if n_parties > 1 else 8 * layers * nodes
        return len(self.plan.rows) * (masked + 10 * n_columns) + 400 * n_candidates * layers * nodes


def _bin(
    seat: Seat, rows: np.ndarray, growing: int, bins: int, min_group: int
) -> tuple[list[BinnedColumn], np.ndarray]:
    features = seat.cohort.table.features[[column.name for column in seat.columns]].take(seat.cohort.positions[rows])
    surveyed = features[: min(growing, SURVEY_ROWS)]
    columns = [BinnedColumn(name, fit_bins(surveyed[name], bins, min_group)) for name in features.columns]
    return columns, assign(columns, features)


async def _agree(net: Net, own: Offering) -> tuple[dict[str, int], int]:
    """Every party's number of candidates, and the fewest rows in a leaf, which satisfies every guest."""
    net.broadcast(own)
    offerings = await net.gather(Offering) | {net.me: own}
    counts = {party: offerings[party].candidates for party in net.roster.parties}
    return counts, max(offering.min_group for offering in offerings.values())


async def _boost(grower: Grower, teaching: Teaching, leaf_worth: int, stopping: Stopping | None) -> list[Tree]:
    arithmetic, trees, scores = grower.arithmetic, list[Tree](), teaching.first_scores()
    slopes, total = await teaching.assess(scores)
    while True:
        checkpoint()
        opened = await arithmetic.reveal({HOST: total}, OpenedTotals)
        keep = await arithmetic.announce(stopping.verdict(trees, opened) if stopping and opened is not None else None)
        if keep is not None:
            return trees[:keep]
        with arithmetic.routine("tree"):
            tree, leaves = await grower.grow(len(trees), slopes)
            scores += leaves * leaf_worth
            slopes, total = await teaching.assess(scores)
        trees.append(tree)


async def _gains_by_party(arithmetic: Arithmetic, trees: list[Tree]) -> dict[str, float]:
    """Each party's share of all gain. Only these totals open, so the host still cannot tell whose a node is."""
    parties = arithmetic.net.roster.parties
    totals = arithmetic.from_host(np.zeros(len(parties)))
    for first in range(0, len(trees), _TREES_AT_ONCE):
        batch = trees[first : first + _TREES_AT_ONCE]
        gains = await gains_from(arithmetic, Shared.stack([tree.gains for tree in batch], axis=1))
        owned = np.zeros((len(parties), *gains.shape), np.uint64)
        for split in (split for tree in batch for split in tree.splits):
            owned[parties.index(arithmetic.net.me), split.tree - first, split.node] = 1
        totals += (await arithmetic.multiply(await arithmetic.pool(owned), gains[None])).sum(2).sum(1)
    opened = await arithmetic.reveal({HOST: totals}, OpenedTotals)
    if opened is None:
        return {}
    return dict(zip(parties, (opened / max(1, opened.sum())).round(4).tolist(), strict=True))
