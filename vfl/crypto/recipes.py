"""Correlated randomness: what a dealer prepares so that two parties can compute on shares.

Each party draws its masks from a stream that the dealer can draw too. From both parties' masks the dealer derives one
array, and splits it: the second party draws its share, and the first is sent the rest. A recipe names only shapes.
"""

import hashlib
import math
from collections.abc import Callable
from typing import Annotated, ClassVar, Literal, TypeAlias

import msgspec
import numpy as np

from vfl.crypto import waves
from vfl.crypto.randomness import Stream
from vfl.crypto.ring import RINGS, in_stripes, inner
from vfl.records import Record

Size: TypeAlias = Annotated[int, msgspec.Meta(ge=0, le=1 << 31)]
Shape: TypeAlias = Annotated[tuple[Size, ...], msgspec.Meta(max_length=8)]
Width: TypeAlias = Literal[8, 16, 32, 64]
Masks: TypeAlias = list[np.ndarray]

DIGIT_BITS = 6  # A table of 2**6 bits is one word.

_ONE = np.uint64(1)
_BLOCK_WORDS = 1 << 18


class Source:
    """All that one party draws from its seed. The streams are separate, so that deals can be ordered ahead."""

    def __init__(self, seed: bytes) -> None:
        self._seed = seed
        self.masks = self.stream("masks")
        self.shares = self.stream("shares")

    def stream(self, name: str) -> Stream:
        return Stream(hashlib.blake2b(name.encode(), key=self._seed, digest_size=16).digest())


class Recipe(Record, frozen=True, eq=True, tag=True):
    exclusive_or: ClassVar[bool] = False  # How the derived array is split.

    def derived(self) -> tuple[tuple[int, ...], int]:
        """The shape and ring width of the derived array."""
        raise NotImplementedError

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        raise NotImplementedError

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        raise NotImplementedError

    def size(self) -> int:
        """Roughly the bytes that dealing takes."""
        shape, width = self.derived()
        return math.prod(max(1, length) for length in shape) * width // 8

    def second_share(self, source: Source) -> np.ndarray:
        shape, width = self.derived()
        return source.shares.draw(shape, RINGS[width])

    def first_share(self, first: Source, second: Source) -> np.ndarray:
        whole, share = self._whole(first, second), self.second_share(second)
        (np.bitwise_xor if self.exclusive_or else np.subtract)(whole, share, out=share)
        return share

    def _whole(self, first: Source, second: Source) -> np.ndarray:
        return self.derive(self.masks(first.masks, first=True), self.masks(second.masks, first=False))


class Triple(Recipe, frozen=True):
    """Beaver's a, b and a·b. The shapes broadcast."""

    left: Shape
    right: Shape

    def derived(self) -> tuple[tuple[int, ...], int]:
        return np.broadcast_shapes(self.left, self.right), 64

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        return [stream.draw(self.left), stream.draw(self.right)]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        product: np.ndarray = (first[0] + second[0]) * (first[1] + second[1])
        return product


class BitTriple(Recipe, frozen=True):
    """The same for bytes: a, b and a & b."""

    exclusive_or: ClassVar[bool] = True
    shape: Shape

    def derived(self) -> tuple[tuple[int, ...], int]:
        return self.shape, 8

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        return [stream.draw(self.shape, np.uint8), stream.draw(self.shape, np.uint8)]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        both: np.ndarray = (first[0] ^ second[0]) & (first[1] ^ second[1])
        return both


class Truncation(Recipe, frozen=True):
    """A mask r, with r >> `bits` and r's top bit in the widest ring."""

    shape: Shape
    width: Width
    bits: Annotated[int, msgspec.Meta(ge=0, le=62)]

    def derived(self) -> tuple[tuple[int, ...], int]:
        return (2, *self.shape), 64

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        return [stream.draw(self.shape, RINGS[self.width])]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        mask = first[0] + second[0]
        return np.array([mask >> self.bits, mask >> (self.width - 1)], np.uint64)


class Comparison(Recipe, frozen=True):
    """A mask r and a word for each of its digits, whose bit t says whether the digit exceeds t.

    No digit exceeds 63, so the top bit of each word is free to carry the bit of r above the digits.
    """

    exclusive_or: ClassVar[bool] = True
    count: Size
    digits: Annotated[int, msgspec.Meta(ge=1, le=10)]
    width: Width

    def derived(self) -> tuple[tuple[int, ...], int]:
        return (self.digits, self.count), 64

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        return [stream.draw(self.count, RINGS[self.width])]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        mask = (first[0] + second[0]).astype(np.uint64, copy=False)
        words: np.ndarray = (_ONE << digits_of(mask, self.digits)) - _ONE
        words[0] |= mask >> (DIGIT_BITS * self.digits) << 63
        return words


class Lookup(Recipe, frozen=True):
    """A one-digit mask, and a word with only that bit set."""

    exclusive_or: ClassVar[bool] = True
    shape: Shape

    def derived(self) -> tuple[tuple[int, ...], int]:
        return self.shape, 64

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        return [stream.draw(self.shape, np.uint8)]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        words: np.ndarray = _ONE << ((first[0] ^ second[0]) & 63).astype(np.uint64)
        return words


class Selection(Recipe, frozen=True):
    """Random bits ρ and a mask m for each of `layers` arrays, with ρ and every ρ·m as integers."""

    bits: Shape
    layers: Size
    layer: Shape
    width: Width

    def derived(self) -> tuple[tuple[int, ...], int]:
        return (1 + self.layers, *np.broadcast_shapes(self.bits, self.layer)), self.width

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        packed = stream.draw(-(-math.prod(self.bits) // 8), np.uint8)
        return [packed, stream.draw((self.layers, *self.layer), RINGS[self.width])]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        whole = np.empty(self.derived()[0], RINGS[self.width])
        whole[0] = np.unpackbits(np.bitwise_xor(first[0], second[0]), count=math.prod(self.bits)).reshape(self.bits)
        np.multiply(whole[0], first[1] + second[1], out=whole[1:])
        return whole


class Waves(Recipe, frozen=True):
    """A random phase, with the sine and cosine of its harmonics."""

    count: Size

    def derived(self) -> tuple[tuple[int, ...], int]:
        return (2, waves.HARMONICS, self.count), 64

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        return [stream.draw(self.count, np.uint32)]

    def derive(self, first: Masks, second: Masks) -> np.ndarray:
        return waves.dealt_waves(first[0] + second[0])


class Layout(Record, frozen=True, eq=True):
    """A matrix of `columns` × `rows` (a row of the table is a column here), cut into blocks that fit the cache."""

    number: Size  # Tells the masks of a job's matrices apart.
    columns: Size
    rows: Size
    width: Width

    def blocks(self) -> list[slice]:
        step = max(256, _BLOCK_WORDS // max(1, self.columns))
        return [slice(start, min(start + step, self.rows)) for start in range(0, self.rows, step)]

    def mask(self, source: Source, rows: slice) -> np.ndarray:
        """Drawing a block again is about as fast as reading it from memory, so no mask is stored."""
        stream = source.stream(f"matrix {self.number} {rows.start}")
        return stream.draw((self.columns, rows.stop - rows.start), RINGS[self.width])

    def product(self, block: Callable[[slice], np.ndarray], vectors: np.ndarray, *, over_rows: bool) -> np.ndarray:
        """Sum over the rows (k × rows gives k × columns), or over the columns (k × columns gives k × rows)."""
        blocks = self.blocks()

        def work(stripe: slice) -> np.ndarray:
            if not over_rows:
                return np.hstack([np.einsum("ji,ik->jk", vectors, block(rows)) for rows in blocks[stripe]])
            total = np.zeros((len(vectors), self.columns), vectors.dtype)
            for rows in blocks[stripe]:
                total += inner(vectors[:, rows], block(rows))
            return total

        parts = in_stripes(work, len(blocks), self.columns * self.rows * (len(vectors) + 2))
        return sum(parts[1:], parts[0]) if over_rows else np.hstack(parts)


class MatrixProduct(Recipe, frozen=True):
    """Fresh vectors b for the party that keeps a masked matrix, and their product with the owner's mask."""

    layout: Layout
    first_owns: bool
    vectors: Size
    over_rows: bool

    def derived(self) -> tuple[tuple[int, ...], int]:
        return (self.vectors, self.layout.columns if self.over_rows else self.layout.rows), self.layout.width

    def size(self) -> int:
        return max(1, self.vectors) * (self.layout.columns + self.layout.rows) * self.layout.width // 8

    def masks(self, stream: Stream, *, first: bool) -> Masks:
        shape = self.vectors, self.layout.rows if self.over_rows else self.layout.columns
        return [] if first == self.first_owns else [stream.draw(shape, RINGS[self.layout.width])]

    def _whole(self, first: Source, second: Source) -> np.ndarray:
        owner, keeper = (first, second) if self.first_owns else (second, first)
        [vectors] = self.masks(keeper.masks, first=not self.first_owns)
        return self.layout.product(lambda rows: self.layout.mask(owner, rows), vectors, over_rows=self.over_rows)


AnyRecipe: TypeAlias = Triple | BitTriple | Truncation | Comparison | Lookup | Selection | Waves | MatrixProduct


def digits_of(values: np.ndarray, count: int) -> np.ndarray:
    """The lowest digits of uint64 values, least significant first, along a new first axis."""
    digits: np.ndarray = (values >> np.arange(0, DIGIT_BITS * count, DIGIT_BITS, dtype=np.uint64)[:, None]) & 63
    return digits
