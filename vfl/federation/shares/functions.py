"""Functions built from `Arithmetic`, and so written once for shares and for plain text."""

import numpy as np

from vfl.crypto.ring import Shared, SharedBits
from vfl.crypto.waves import FRACTION
from vfl.federation.shares.arithmetic import Arithmetic

_WIDEST_GROUP = 7  # A winner is the `every` of its six matches.


async def softmax(arithmetic: Arithmetic, scores: Shared) -> tuple[Shared, Shared]:
    """Probabilities and log Σ exp, for scores of classes × rows. One row of scores is log-odds against a score of zero.

    Classes meet in pairs. Of a pair (a, b), b has the share sigmoid(b − a), and together they are a + softplus(b − a).
    """
    if len(scores) == 1:
        probabilities, normaliser = await arithmetic.logistic(scores)
        return probabilities, normaliser[0]
    pairs = len(scores) // 2
    first, second, bye = scores[:pairs], scores[pairs : 2 * pairs], scores[2 * pairs :]
    within, raised = await arithmetic.logistic(second - first)
    merged = Shared.join([first + raised, bye])
    if len(merged) == 1:
        return Shared.join([arithmetic.from_host([1 << FRACTION]) - within, within]), merged[0]
    shares, normaliser = await softmax(arithmetic, merged)
    of_second = await arithmetic.truncate(await arithmetic.multiply(shares[:pairs], within), FRACTION)
    return Shared.join([shares[:pairs] - of_second, of_second, shares[pairs:]]), normaliser


async def best_fraction(arithmetic: Arithmetic, entries: Shared, bits: int) -> Shared:
    """For layers × contests × entrants, the layers of each contest's first entrant with the largest layer 0 / layer 1.

    Numerators are at least 0, denominators at least 1, and a product of the two is below 2**bits. Every pair in a group
    is compared at once, which trades a few more comparisons for far fewer rounds than a knockout.
    """
    while (count := entries.shape[2]) > 1:
        size = _group_size(count)
        groups = -(-count // size)
        padding = np.zeros((*entries.shape[:2], groups * size - count), np.int64)
        padding[1] = 1
        padded = Shared.join([entries, arithmetic.from_host(padding)], axis=2)
        grouped = Shared(np.ascontiguousarray(padded.values.reshape(len(entries), -1, size).transpose(0, 2, 1)))
        winners = await _winners(arithmetic, grouped[0], grouped[1], bits)
        entries = (await arithmetic.select(winners, grouped)).sum(1).reshape(*entries.shape[:2], groups)
    return entries[..., 0]


async def staircase(
    arithmetic: Arithmetic, x: Shared, unit: Shared, edges: np.ndarray, heights: np.ndarray, bits: int
) -> Shared:
    """`heights[:, i]`, where i counts the ascending `edges` that x / unit reaches. |x − edge·unit| is below 2**bits."""
    axes = (1,) * len(x.shape)
    reached = arithmetic.negate(await arithmetic.bit(x[None] - unit[None] * edges.reshape(-1, *axes), bits))
    steps = arithmetic.from_host(np.diff(heights).reshape(len(heights), -1, *axes))
    return (await arithmetic.select(reached, steps)).sum(1) + arithmetic.from_host(heights[:, 0].reshape(-1, *axes))


async def round_down(arithmetic: Arithmetic, x: Shared, bits: int) -> Shared:
    """x with its lowest bits cleared. Unlike truncation it is exact, so the same x always gives the same result."""
    if not bits:
        return x
    low = await arithmetic.bit(Shared.stack([x * (1 << bits - 1 - place) for place in range(bits)]), bits - 1)
    worth = (1 << np.arange(bits)).reshape(1, bits, *(1,) * len(x.shape))
    return x - (await arithmetic.select(low, arithmetic.from_host(worth, x.values.dtype.type))).sum(1)[0]


def _group_size(count: int) -> int:
    """The smallest groups that still leave the fewest stages. Large groups would be costly in the first stage."""
    stages = 1
    while _WIDEST_GROUP**stages < count:
        stages += 1
    return int(-(-count // _WIDEST_GROUP ** (stages - 1)))


async def _winners(arithmetic: Arithmetic, numerators: Shared, denominators: Shared, bits: int) -> SharedBits:
    """For entrants × groups, a bit that is set for one entrant of each group."""
    size = len(numerators)
    earlier, later = np.triu_indices(size, 1)
    products = await arithmetic.multiply(numerators[:, None], denominators[None])
    upsets = await arithmetic.bit(products[earlier, later] - products[later, earlier], bits)
    wins = np.empty((size - 1, *numerators.shape), np.uint8)  # Opponent × entrant.
    wins[earlier, later] = upsets.values
    wins[later - 1, earlier] = arithmetic.negate(upsets).values
    return await arithmetic.every(SharedBits(wins))
