"""Growing one tree, level by level. All that opens is each node's winning candidate, to the party that owns it."""

from dataclasses import dataclass

import numpy as np

from vfl.crypto.ring import Shared, SharedBits
from vfl.federation.shares.arithmetic import Arithmetic, JointMatrix
from vfl.federation.shares.functions import staircase
from vfl.federation.shares.messages import OpenedSplit
from vfl.models.boosting.choice import Chooser
from vfl.models.boosting.paths import add_up, descend
from vfl.models.boosting.splits import Candidates, Split, sides

_LEVEL_STEP = 1.1


@dataclass(frozen=True)
class LeafScale:
    """A leaf is a Newton step, −G / (H + λ), rounded to one of a few multiples of 1 / `per_unit`, up to `largest`."""

    per_unit: int
    largest: int

    def levels(self) -> np.ndarray:
        count = np.log(self.largest) / np.log(_LEVEL_STEP)
        sizes = np.unique(np.rint(np.geomspace(1, self.largest, int(count) + 1))).astype(np.int64)
        return np.concatenate([-sizes[::-1], [0], sizes])


@dataclass(frozen=True)
class Tree:
    """What one party has of a tree."""

    splits: list[Split]  # Its own.
    unsplit: int  # At the host: how many nodes had no split worth making.
    leaves: Shared  # Outputs × leaves.
    gains: Shared  # (Numerator, denominator) × inner nodes.


@dataclass(frozen=True)
class Grower:
    """Rows that grow trees come first in `codes`. The rest are held back, and are only scored."""

    arithmetic: Arithmetic
    candidates: Candidates
    matrix: JointMatrix
    chooser: Chooser
    codes: np.ndarray
    depth: int
    scale: LeafScale
    ridge: Shared  # λ, on the scale of the host's hidden weights.

    async def grow(self, number: int, slopes: Shared) -> tuple[Tree, Shared]:
        """A tree and every row's leaf, from 32-bit `slopes`: (gradient, curvature) × outputs × growing rows."""
        arithmetic, n_rows = self.arithmetic, slopes.shape[2]
        summed = Shared.join([arithmetic.from_host(np.ones((1, n_rows), np.uint32), np.uint32), slopes[0]])[:, None]
        histograms = await self._histograms(summed)
        reach: SharedBits | None = None
        splits, gains, lefts, unsplit = [], [], [], 0
        for level in range(self.depth):
            count = 1 << level
            gain, tags = await self.chooser.choose(histograms)
            parties = arithmetic.net.roster.parties
            won = await arithmetic.reveal({party: tags[place] for place, party in enumerate(parties)}, OpenedSplit)
            assert won is not None
            found = [
                self.candidates.split(int(tag) - 1, number, count - 1 + node) for node, tag in enumerate(won) if tag
            ]
            own = [split for split in found if split]
            packed = sides(own, self.codes, 2 * count - 1, range(number, number + 1))[count - 1 :, 0]
            reach = await descend(arithmetic, reach, await arithmetic.pool_bits(packed))
            splits += own
            unsplit += len(found) - len(own)
            gains.append(gain)
            lefts.append(reach[:count])
            if level + 1 < self.depth:
                left = await self._histograms(await arithmetic.select(reach[:count].unpacked(n_rows), summed))
                histograms = Shared.join([left, histograms - left], axis=1)
        assert reach is not None
        leaves = await self._leaves(reach.unpacked(n_rows), slopes)
        narrow = leaves.narrow(np.uint16)[..., None]
        outputs = await add_up(arithmetic, SharedBits.join(lefts)[:, None], narrow, self.codes.shape[1])
        return Tree(splits, unsplit, leaves, Shared.join(gains, axis=1)), await arithmetic.truncate(outputs, 0)

    async def _histograms(self, vectors: Shared) -> Shared:
        """From layers × nodes × rows, the sums on the left of every candidate: layers × nodes × candidates."""
        layers, nodes, n_rows = vectors.shape
        sums = await self.matrix.times(vectors.reshape(layers * nodes, n_rows), over_rows=True)
        return (await self.arithmetic.truncate(sums, 0)).reshape(layers, nodes, -1)

    async def _leaves(self, reach: SharedBits, slopes: Shared) -> Shared:
        arithmetic = self.arithmetic
        _, outputs, n_rows = slopes.shape
        sums = (await arithmetic.select(reach, slopes.reshape(2 * outputs, 1, n_rows))).sum(2)
        sums = await arithmetic.truncate(sums, 0)
        levels = self.scale.levels()
        steps, curvatures = sums[:outputs] * (-2 * self.scale.per_unit), sums[outputs:] + self.ridge
        return (await staircase(arithmetic, steps, curvatures, levels[:-1] + levels[1:], levels[None], 42))[0]
