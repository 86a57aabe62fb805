"""Integers modulo 2**k as unsigned arrays, and the two kinds of share of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from vfl import workers

Ring: TypeAlias = type[np.unsignedinteger]

RINGS: dict[int, Ring] = {8: np.uint8, 16: np.uint16, 32: np.uint32, 64: np.uint64}

_CACHED_WORDS = 1 << 16
_WORTH_THREADS = 1 << 22  # Multiplications.


def width_of(ring: Ring | np.dtype[Any]) -> int:
    return 8 * np.dtype(ring).itemsize


def ring_for(bits: int) -> Ring:
    """The smallest ring with at least this many bits."""
    return next(ring for width, ring in RINGS.items() if width >= bits)


def signed(values: np.ndarray) -> np.ndarray:
    return values.view(f"i{values.itemsize}")


def fixed(numbers: ArrayLike, fraction_bits: int) -> np.ndarray:
    integers: np.ndarray = np.rint(np.asarray(numbers, np.float64) * 2.0**fraction_bits).astype(np.int64)
    return integers


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left · rightᵀ in the ring. `einsum` on pieces that stay in the cache is several times faster than `@`."""
    step = max(512, _CACHED_WORDS // max(1, min(len(left), len(right))))
    total = np.zeros((len(left), len(right)), left.dtype)
    for start in range(0, left.shape[1], step):
        a, b = left[:, start : start + step], right[:, start : start + step]
        total += np.einsum("ik,jk->ij", a, b) if len(a) >= len(b) else np.einsum("ik,jk->ij", b, a).T
    return total


def inner_on_all_cores(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    parts = in_stripes(lambda run: inner(left[:, run], right[:, run]), left.shape[1], left.size * len(right))
    return sum(parts[1:], parts[0])


def in_stripes(work: Callable[[slice], np.ndarray], length: int, multiplications: int) -> list[np.ndarray]:
    """Run `work` on consecutive parts of a range, one for each core if the job is large enough to repay that."""
    stripes = min(length, workers.count()) if multiplications > _WORTH_THREADS else 1
    if stripes == 1:
        return [work(slice(0, length))]
    cuts = [(slice(length * stripe // stripes, length * (stripe + 1) // stripes),) for stripe in range(stripes)]
    return list(workers.in_threads(work, cuts))


@dataclass(frozen=True, slots=True)
class _Part:
    values: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.values[index])

    def reshape(self, *shape: int) -> Self:
        return type(self)(self.values.reshape(shape))

    def transpose(self, *axes: int) -> Self:
        return type(self)(self.values.transpose(*axes))

    @classmethod
    def stack(cls, parts: Sequence[Self], axis: int = 0) -> Self:
        return cls(np.stack([part.values for part in parts], axis))

    @classmethod
    def join(cls, parts: Sequence[Self], axis: int = 0) -> Self:
        return cls(np.concatenate([part.values for part in parts], axis))


@dataclass(frozen=True, slots=True)
class Shared(_Part):
    """One party's addend of a hidden integer array. Anything linear needs no other party."""

    def __add__(self, other: "Shared") -> "Shared":
        return Shared(np.add(self.values, other.values, casting="no"))

    def __sub__(self, other: "Shared") -> "Shared":
        return Shared(np.subtract(self.values, other.values, casting="no"))

    def __neg__(self) -> "Shared":
        return Shared(-self.values)

    def __mul__(self, public: int | np.ndarray) -> "Shared":
        return Shared(self.values * np.asarray(public).astype(self.values.dtype))

    def sum(self, axis: int) -> "Shared":
        return Shared(self.values.sum(axis, dtype=self.values.dtype))

    def narrow(self, ring: Ring) -> "Shared":
        """The same numbers in a smaller ring, which they must fit."""
        return Shared(self.values.astype(ring, copy=False))


@dataclass(frozen=True, slots=True)
class SharedBits(_Part):
    """One party's part of hidden bytes, which are the exclusive or of all parts."""

    def __xor__(self, other: "SharedBits") -> "SharedBits":
        return SharedBits(self.values ^ other.values)

    def unpacked(self, count: int) -> "SharedBits":
        """From eight bits a byte along the last axis to one."""
        return SharedBits(np.unpackbits(self.values, axis=-1, count=count))
