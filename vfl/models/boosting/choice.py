"""Choosing each node's split on shares, without a division.

With n rows and gradient sum G in a node, and n_L, G_L and n_R, G_R on its two sides, a split gains D² / (n·Q), where
D = G_L·n_R − G_R·n_L and Q = n_L·n_R + λ·n. No split gains more than Σg² ≤ 2·rows, which bounds D. Each node's D and Q
are scaled by what they can be at its size, so small nodes keep as many digits as large ones.
"""

import numpy as np

from vfl.crypto.ring import Shared
from vfl.federation.shares.arithmetic import Arithmetic
from vfl.federation.shares.functions import best_fraction, staircase

_D_BITS, _Q_BITS = 17, 20
_SCALE_BITS = 41
_SIZE_STEP = 2**0.25
_GAIN_STEP = 1.2
_GAIN_BITS = 10


class Chooser:
    def __init__(self, arithmetic: Arithmetic, counts: dict[str, int], n_rows: int, min_leaf: int, unit: int) -> None:
        """`counts` gives each party's number of candidates, and `unit` the integer for a gradient of one."""
        self._arithmetic = arithmetic
        self._min_leaf = min_leaf
        self._row_bits = max(n_rows, 2 * min_leaf).bit_length()
        # A layer for each party: the candidate's number from one if it is that party's, and otherwise zero.
        owners = np.repeat(np.arange(len(counts)), list(counts.values()))
        numbers = np.concatenate([np.arange(1, count + 1) for count in counts.values()])
        self._tags = (owners == np.arange(len(counts))[:, None]) * numbers

        steps = int(np.log(max(1, n_rows / (2 * min_leaf))) / np.log(_SIZE_STEP)) + 1
        sizes = np.ceil(2 * min_leaf * _SIZE_STEP ** np.arange(steps + 1))
        largest_q, largest_d = sizes**2 / 2, 1.05 * unit * np.sqrt(2 * n_rows * sizes**3 / 4)
        self._edges = sizes[:-1].astype(np.int64)
        self._scales = np.array(
            [2.0 ** (_SCALE_BITS + _Q_BITS) / largest_q, 2.0 ** (_SCALE_BITS + _D_BITS) / largest_d]
        )
        self._scales[1, 0] = 0  # A node too small for two leaves.

    async def choose(self, left: Shared) -> tuple[Shared, Shared]:
        """From (count, gradient sums) × nodes × candidates: each node's gain as a fraction, and its winner's tags.

        The first candidate holds the whole node. It gains nothing, and wins when no other gains anything.
        """
        arithmetic, least = self._arithmetic, self._min_leaf
        right, size = left[..., :1] - left, left[0, :, :1]
        one = arithmetic.from_host([[1]])
        crossed = await arithmetic.multiply(Shared.stack([left, right]), Shared.stack([right[:1], left[:1]]))
        sizes = crossed[0, 0]
        # (n_L − least)·(n_R − least) is negative when just one side is too small.
        small = await arithmetic.bit(sizes - size * least + one * least**2, 2 * self._row_bits)
        scales = await staircase(arithmetic, size, one, self._edges, self._scales.astype(np.int64), self._row_bits + 1)
        unscaled = Shared.join([(sizes + size * (least // 2))[None], crossed[0, 1:] - crossed[1, 1:]])
        scaled = await arithmetic.multiply(unscaled, scales[np.arange(len(left)).clip(max=1)])
        scaled = await arithmetic.truncate(scaled, _SCALE_BITS)
        squares = (await arithmetic.multiply(scaled[1:], scaled[1:])).sum(0)
        numerators = await arithmetic.select(arithmetic.negate(small), squares[None])
        tags = arithmetic.from_host(np.broadcast_to(self._tags[:, None], (len(self._tags), *sizes.shape)))
        entries = Shared.join([numerators, scaled[:1] + one[None], tags])
        best = await best_fraction(arithmetic, entries, 2 * _D_BITS + _Q_BITS)
        return best[:2], best[2:]


async def gains_from(arithmetic: Arithmetic, fractions: Shared) -> Shared:
    """Each gain to within a fifth, on one scale for all nodes."""
    top = 2.0 ** (2 * _D_BITS - _Q_BITS + _GAIN_BITS + 1)
    edges = np.unique(np.rint(_GAIN_STEP ** np.arange(np.log(top) / np.log(_GAIN_STEP)))).astype(np.int64)
    heights = np.append(0, edges)[None]
    return (await staircase(arithmetic, fractions[0] * (1 << _GAIN_BITS), fractions[1], edges, heights, 48))[0]
