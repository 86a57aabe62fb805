"""A party's half of a boosted model: its own splits and, at the two holders, a share of every leaf."""

from typing import ClassVar

import numpy as np
import pandas as pd
from msgspec.structs import replace

from vfl.crypto.ring import Ring, Shared, fixed, ring_for
from vfl.crypto.waves import FRACTION
from vfl.errors import InputError
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.shares.arithmetic import Arithmetic
from vfl.federation.shares.functions import round_down
from vfl.federation.shares.holders import arithmetic_for
from vfl.federation.shares.messages import OpenedScores, OpenedTotals
from vfl.models.boosting.losses import Loss
from vfl.models.boosting.paths import add_up, turning_left
from vfl.models.boosting.splits import BinnedColumn, Split, assign, sides
from vfl.models.calibration import Calibration
from vfl.models.fitting import Half, Scores
from vfl.models.metrics import mean_loss
from vfl.progress import checkpoint

_BLOCK_ROWS = 1 << 15
_BLOCK_SIDES = 1 << 26  # Nodes × rows whose paths are found at once.
_BLOCK_WORDS = 1 << 22
_STAND_INS = 4
_SHRINKAGES = np.arange(20, 0, -1) / 20  # Never zero, which would lose the ranking.


class ScoreStep(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    step: float


class Forest(Half, frozen=True):
    parties: tuple[str, ...]
    columns: list[BinnedColumn]
    splits: list[Split]
    leaves: np.ndarray  # A share of outputs × leaves × trees; zeros at a guest that holds none.
    unit: float  # The score that one in a leaf stands for.
    largest_leaf: int
    is_number: bool
    start: np.ndarray  # The score before any tree; zeros at a guest.
    gains: dict[str, float]  # At the host.
    had_early_stopping: bool
    shrinkage: float = 1.0  # At the host: what the trees' sum is multiplied by.

    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def importance(self) -> dict[str, float]:
        return self.gains

    def refined(self, scores: Scores, labels: np.ndarray) -> tuple[Half, Scores]:
        """Without early stopping, trees fit a small table's noise, and can do worse than a constant until shrunk."""
        if self.had_early_stopping:
            return self, scores

        def loss(forest: Forest) -> float:
            shrunk = forest._shrunk(scores.total)
            return mean_loss(shrunk if self.is_number else Calibration().probabilities(shrunk), labels)

        best = min((replace(self, shrinkage=float(shrinkage)) for shrinkage in _SHRINKAGES), key=loss)
        return best, Scores(best._shrunk(scores.total))

    async def score(self, net: Net, features: pd.DataFrame, policy: GuestPolicy | None) -> Scores | None:
        arithmetic = await self._arithmetic(net)
        own_step = policy.score_step if policy else 0.0
        net.broadcast(ScoreStep(own_step))
        step = max([own_step, *(message.step for message in (await net.gather(ScoreStep)).values())])
        hidden_bits = int(np.ceil(np.log2(max(1.0, step / self.unit))))
        ring = self._ring(1 << hidden_bits)
        codes, blocks = assign(self.columns, features), [np.zeros((len(self.leaves), 0))]
        for rows in self._blocks(len(features)):
            with arithmetic.routine(("score", rows.stop - rows.start)):
                total = await self._total(arithmetic, codes[:, rows], ring)
                total += arithmetic.from_host([1 << hidden_bits >> 1], ring)
                rounded = await round_down(arithmetic, total, hidden_bits)
            if (opened := await arithmetic.reveal({HOST: rounded}, OpenedScores)) is not None:
                blocks.append(opened)
        return Scores(self._shrunk(np.hstack(blocks).T * self.unit + self.start)) if net.is_host else None

    async def coalition_losses(
        self, net: Net, features: pd.DataFrame, labels: np.ndarray | None, coalitions: list[frozenset[str]]
    ) -> np.ndarray | None:
        """An absent guest answers its splits for other customers instead, and the score is the mean over four of them.

        That takes away what it knows of each customer, and keeps how often it sends rows each way.
        """
        arithmetic, n_rows = await self._arithmetic(net), len(features)
        known = np.zeros(n_rows) if labels is None else labels
        loss = Loss.of(arithmetic, known, len(self.leaves), is_number=self.is_number)
        codes, start = assign(self.columns, features), arithmetic.from_host(fixed(self.start[:, None], FRACTION))
        shifts = n_rows * np.arange(1, _STAND_INS + 1) // (_STAND_INS + 1)
        leaf_worth = await arithmetic.announce(round(self.shrinkage * self.unit * 2**FRACTION))
        assert leaf_worth is not None
        totals = []
        for coalition in coalitions:
            turns = shifts[: 1 if coalition >= set(net.roster.guests) else None]
            total = arithmetic.from_host([0])
            for rows in self._blocks(n_rows):
                places, scores = np.arange(rows.start, rows.stop), start
                for shift in turns * (not net.is_host and net.me not in coalition):
                    leaves = await self._total(arithmetic, codes[:, (places + shift) % n_rows], self._ring(0))
                    scores += await arithmetic.truncate(leaves, 0) * round(leaf_worth / len(turns))
                total += await loss.total(await loss.errors(scores, rows), np.ones(len(places)))
            totals.append(total)
        opened = await arithmetic.reveal({HOST: Shared.join(totals)}, OpenedTotals)
        return None if opened is None else Loss.read(opened, np.ones(n_rows))

    def _shrunk(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(self.start + self.shrinkage * (scores - self.start))

    async def _arithmetic(self, net: Net) -> Arithmetic:
        # Leaves are shared between the first two parties, so another line-up would score nonsense.
        if net.roster.parties != self.parties:
            raise InputError(f"This model scores only with {', '.join(self.parties)}, in that order.")
        return await arithmetic_for(net)

    async def _total(self, arithmetic: Arithmetic, codes: np.ndarray, ring: Ring) -> Shared:
        checkpoint()
        (outputs, n_leaves, n_trees), n_rows = self.leaves.shape, codes.shape[1]
        await arithmetic.keep_pace()
        own = sides(self.splits, codes, n_leaves - 1, range(n_trees))
        lefts = await turning_left(arithmetic, await arithmetic.pool_bits(own))
        leaves, total = Shared(self.leaves).narrow(ring), arithmetic.from_host(np.zeros((outputs, n_rows)), ring)
        step = max(1, _BLOCK_WORDS // ((1 + outputs) * n_leaves * n_rows))
        for first in range(0, n_trees, step):
            trees = slice(first, first + step)
            total += await add_up(arithmetic, lefts[:, trees], leaves[..., trees], n_rows)
        return total

    def _ring(self, margin: int) -> Ring:
        """The narrowest ring that holds every possible sum of leaves, since its width sets the traffic."""
        largest = self.leaves.shape[2] * self.largest_leaf + margin
        return ring_for(max(16, largest.bit_length() + (1 if margin else 2)))

    def _blocks(self, n_rows: int) -> list[slice]:
        outputs, n_leaves, n_trees = self.leaves.shape
        step = min(_BLOCK_ROWS, _BLOCK_SIDES // max(1, n_leaves * n_trees), _BLOCK_WORDS // (outputs * n_leaves))
        return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


class UncalibratedForest(Forest, frozen=True):
    """Fitted under hidden weights, which shift the log-odds."""

    needs_calibration: ClassVar[bool] = True
