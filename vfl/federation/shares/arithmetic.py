"""The operations that models are written in, as they are when one party holds everything.

This is the definition that `holders.py` must match on shares, and it is what a model without guests runs on. Every
party of a job makes the same calls, with the same shapes, in the same order.
"""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Protocol, cast

import numpy as np
from numpy.typing import ArrayLike

from vfl.crypto.recipes import Layout, Width
from vfl.crypto.ring import Ring, Shared, SharedBits, fixed, signed, width_of
from vfl.crypto.waves import FRACTION
from vfl.federation.net import Net
from vfl.federation.shares.masked import OwnMatrix
from vfl.federation.shares.messages import Opened


class JointMatrix(Protocol):
    """All parties' matrices, each columns × rows, one above the other."""

    async def times(self, vectors: Shared, *, over_rows: bool) -> Shared:
        """Sum over the rows (k × rows gives k × columns), or over the columns (k × columns gives k × rows)."""


@dataclass(frozen=True)
class _OneMatrix:
    layout: Layout
    own: OwnMatrix

    async def times(self, vectors: Shared, *, over_rows: bool) -> Shared:
        return Shared(self.own.times(self.layout, vectors.values, over_rows=over_rows))


class Arithmetic:
    def __init__(self, net: Net) -> None:
        self.net = net

    def from_host(self, integers: ArrayLike, ring: Ring = np.uint64) -> Shared:
        """A constant, or a value that only the host knows: only the shape of what a guest passes matters."""
        values = np.asarray(integers)
        return Shared(values.astype(ring) if self.net.is_host else np.zeros(values.shape, ring))

    def negate(self, bits: SharedBits) -> SharedBits:
        return SharedBits(bits.values ^ np.uint8(self.net.is_host))

    async def pool(self, own: np.ndarray) -> Shared:
        """The sum of every party's private array."""
        return Shared(own)

    async def pool_bits(self, own: np.ndarray) -> SharedBits:
        """The exclusive or of every party's private bytes."""
        return SharedBits(own)

    async def reveal(self, values: Mapping[str, Shared], kind: type[Opened]) -> np.ndarray | None:
        """Open each value to the party that it is listed under, as signed integers."""
        return signed(values[self.net.me].values)

    async def announce(self, decision: int | None) -> int | None:
        """The host's decision, at every party: None to go on."""
        return decision

    async def matrix(self, columns: Mapping[str, int], n_rows: int, own: OwnMatrix, ring: Ring) -> JointMatrix:
        return _OneMatrix(Layout(0, columns[self.net.me], n_rows, cast(Width, width_of(ring))), own)

    def routine(self, name: Hashable) -> AbstractContextManager[None]:
        """Mark steps that are repeated with the same shapes. Routines do not nest."""
        return nullcontext()

    async def keep_pace(self) -> None:
        """Call before each block of rows in which guests only give input."""

    async def multiply(self, left: Shared, right: Shared) -> Shared:
        """Elementwise, in the widest ring. The shapes broadcast."""
        return Shared(left.values * right.values)

    async def truncate(self, x: Shared, bits: int) -> Shared:
        """x / 2**bits as an unbiased neighbouring integer in the widest ring, for |x| under a quarter of its ring."""
        return Shared(((signed(x.values).astype(np.int64) + (1 << bits >> 1)) >> bits).view(np.uint64))

    async def bit(self, x: Shared, position: int) -> SharedBits:
        """That bit of x, exactly. If |x| < 2**position, it says whether x is negative."""
        return SharedBits((x.values >> position).astype(np.uint8) & 1)

    async def both(self, left: SharedBits, right: SharedBits) -> SharedBits:
        """Bitwise and, so each byte may hold eight rows."""
        return SharedBits(left.values & right.values)

    async def every(self, bits: SharedBits) -> SharedBits:
        """Whether all bits along the first axis, of at most six, are set."""
        return SharedBits(bits.values.min(axis=0))

    async def select(self, bits: SharedBits, layers: Shared) -> Shared:
        """Each layer where the bit is set, and zero elsewhere. A layer has the bits' axes, and broadcasts."""
        return Shared(bits.values * layers.values)

    async def logistic(self, x: Shared) -> tuple[Shared, Shared]:
        """sigmoid(x) and softplus(x), with FRACTION bits after the point throughout, for |x| < 2**17."""
        scores = signed(x.values) / 2.0**FRACTION
        small = np.exp(-np.abs(scores))
        sigmoid, softplus = np.where(scores < 0, small, 1) / (1 + small), np.maximum(scores, 0) + np.log1p(small)
        return Shared(fixed(sigmoid, FRACTION).view(np.uint64)), Shared(fixed(softplus, FRACTION).view(np.uint64))
