"""Which rows reach which node, as shared bits. Every party gives side bits for every node, to hide who owns it."""

import numpy as np

from vfl.crypto.ring import Shared, SharedBits
from vfl.federation.shares.arithmetic import Arithmetic


async def descend(arithmetic: Arithmetic, reach: SharedBits | None, sides: SharedBits) -> SharedBits:
    """The next level, left children first. Bits are packed, nodes come first, and None is the root."""
    if reach is None:
        return SharedBits.join([sides, sides ^ SharedBits(arithmetic.from_host([255], np.uint8).values)])
    left = await arithmetic.both(reach, sides)
    return SharedBits.join([left, reach ^ left])


async def turning_left(arithmetic: Arithmetic, sides: SharedBits) -> SharedBits:
    """For each inner node of whole trees, the rows that reach it and go left."""
    reach, lefts, count = None, [], 1
    while count <= len(sides):
        reach = await descend(arithmetic, reach, sides[count - 1 : 2 * count - 1])
        lefts.append(reach[:count])
        count *= 2
    return SharedBits.join(lefts)


async def add_up(arithmetic: Arithmetic, lefts: SharedBits, leaves: Shared, n_rows: int) -> Shared:
    """Outputs × rows: the sum of the leaves (outputs × leaves × trees) that each row reaches.

    Start from the rightmost leaf; a left turn swaps the node's rightmost leaf for that of its left child.
    """
    n_leaves = leaves.shape[1]
    levels = [1 << level for level in range(n_leaves.bit_length() - 1)]
    changes = [leaves[:, n_leaves - 2 * count : n_leaves - count] - leaves[:, n_leaves - count :] for count in levels]
    chosen = await arithmetic.select(lefts.unpacked(n_rows), Shared.join(changes, axis=1)[..., None])
    return chosen.reshape(len(leaves), -1, n_rows).sum(1) + leaves[:, -1].sum(1)[:, None]
