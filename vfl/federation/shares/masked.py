"""Mask once, multiply often: one party's fixed matrix X times another party's changing vectors v.

The owner sends E = X − R once, to the keeper. For each product the keeper sends v − b, with a fresh b, and

    X·v = X·(v − b) + E·b + R·b,

where the owner computes the first term, the keeper the second, and the dealer shares the third between them.
"""

from dataclasses import dataclass, field
from typing import Protocol, cast

import numpy as np
import psutil

from vfl.crypto.recipes import Layout, MatrixProduct, Width
from vfl.crypto.ring import RINGS, Ring, Shared, width_of
from vfl.errors import InputError
from vfl.federation.messages import HOST
from vfl.federation.net import Net
from vfl.federation.shares.dealer import Dealings
from vfl.federation.shares.messages import NextBlock, UnderMask, receive_masked

_BLOCKS_A_MESSAGE = 8


class OwnMatrix(Protocol):
    """A party's integer matrix, columns × rows, in whatever form multiplies fastest."""

    def block(self, rows: slice) -> np.ndarray: ...

    def times(self, layout: Layout, vectors: np.ndarray, *, over_rows: bool) -> np.ndarray: ...


@dataclass(frozen=True)
class Dense:
    values: np.ndarray  # Columns × rows, of any integer type.

    def block(self, rows: slice) -> np.ndarray:
        return self.values[:, rows]

    def times(self, layout: Layout, vectors: np.ndarray, *, over_rows: bool) -> np.ndarray:
        return layout.product(
            lambda rows: self.values[:, rows].astype(vectors.dtype, order="C"), vectors, over_rows=over_rows
        )


@dataclass
class MaskedMatrix:
    """One party's handle on a matrix that `mask_once` has shared."""

    net: Net
    dealings: Dealings
    owner: str
    keeper: str
    layout: Layout
    own: OwnMatrix | None
    kept: dict[int, np.ndarray] = field(default_factory=dict)

    async def times(self, vectors: np.ndarray | int, *, over_rows: bool = True) -> Shared:
        """Shares of the product. The keeper passes integer vectors, k × rows, and the owner passes k.

        The result is k × columns. Without `over_rows`, vectors are k × columns and the result is k × rows.
        """
        if isinstance(vectors, int):
            length = self.layout.rows if over_rows else self.layout.columns
            vectors = np.zeros((vectors, length), RINGS[self.layout.width])
        return await self.start(Shared(vectors.astype(RINGS[self.layout.width], copy=False)), over_rows).finish()

    def start(self, vectors: Shared, over_rows: bool) -> "Product":
        """Begin a product with vectors that owner and keeper share. Several may begin before the first finishes."""
        recipe = MatrixProduct(self.layout, self.owner == HOST, len(vectors), over_rows)
        masks = self.dealings.order(self.keeper if self.owner == HOST else self.owner, recipe)
        if self.own is not None:
            return Product(self, recipe, vectors.values)
        self.net.send(self.owner, UnderMask([vectors.values - masks[0]]))
        return Product(self, recipe, masks[0])


@dataclass(frozen=True)
class Product:
    matrix: MaskedMatrix
    recipe: MatrixProduct
    vectors: np.ndarray  # The owner's share of v, or the keeper's b.

    async def finish(self) -> Shared:
        matrix, over_rows = self.matrix, self.recipe.over_rows
        if matrix.own is None:
            dealt = await matrix.dealings.collect(self.recipe)
            term = matrix.layout.product(lambda rows: matrix.kept[rows.start], self.vectors, over_rows=over_rows)
        else:
            [masked] = await receive_masked(matrix.net, matrix.keeper, self.vectors.shape)
            dealt = await matrix.dealings.collect(self.recipe)
            term = matrix.own.times(matrix.layout, self.vectors + masked, over_rows=over_rows)
        return Shared(term + dealt)


def check_memory(needed: int, advice: str) -> None:
    """Masked matrices cannot be compressed, so a job that would not fit is refused before any is made."""
    free = psutil.virtual_memory().available
    if needed > 0.8 * free:
        raise InputError(f"This needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free. {advice}")


async def mask_once(
    net: Net, owner: str, keeper: str, shape: tuple[int, int], own: OwnMatrix | None, ring: Ring = np.uint64
) -> MaskedMatrix:
    """Every party of the job calls this, but only owner and keeper, one of them the host, may use the result.

    `shape` is columns × rows. Only the owner's `own` is read. Products wrap in `ring`; uint32 is twice as fast.
    """
    dealings = await Dealings.of(net)
    dealings.matrices += 1
    layout = Layout(dealings.matrices, *shape, cast(Width, width_of(ring)))
    matrix = MaskedMatrix(net, dealings, owner, keeper, layout, own if net.me == owner else None)
    blocks = layout.blocks()
    for start in range(0, len(blocks), _BLOCKS_A_MESSAGE):
        batch = blocks[start : start + _BLOCKS_A_MESSAGE]
        if matrix.own is not None:
            if start:
                await net.receive(keeper, NextBlock)
            masked = [matrix.own.block(rows).astype(ring) - layout.mask(dealings.source, rows) for rows in batch]
            net.send(keeper, UnderMask(masked))
        elif net.me == keeper:
            if start:
                net.send(owner, NextBlock())
            arrays = await receive_masked(net, owner, *[(layout.columns, rows.stop - rows.start) for rows in batch])
            matrix.kept.update(zip([rows.start for rows in batch], arrays, strict=True))
    return matrix
