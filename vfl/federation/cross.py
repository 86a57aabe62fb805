"""The one secure primitive: the cross product Aᵀ·B of two parties' row-aligned matrices.

Information value, correlation, PCA and regression are written once on `Protection`. Paillier and secret sharing each
implement it. Every party of a job makes the same calls in the same order, passing only its own matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, Protocol

import numpy as np

from vfl.errors import InputError
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net

ProtectionName = Literal["paillier", "shares"]
Pair = tuple[str, str]


@dataclass(frozen=True)
class Operand:
    """What everyone knows of one party's matrix: `width` columns of integers below 2**bits in size."""

    width: int
    bits: int


@dataclass(frozen=True)
class Bins:
    """A 0/1 matrix kept compactly: in column j of `codes`, row i falls into bin `codes[i, j]` of `sizes[j]`."""

    codes: np.ndarray
    sizes: Sequence[int]

    def dense(self, rows: slice = slice(None)) -> np.ndarray:
        codes = self.codes[rows]
        matrix = np.zeros((len(codes), sum(self.sizes)), np.int8)
        np.put_along_axis(matrix, codes + np.cumsum([0, *self.sizes[:-1]]), 1, axis=1)
        return matrix


@dataclass(frozen=True)
class Share:
    """One of two addends of a cross product, which alone says nothing: Python integers, or uint64 modulo 2**64."""

    values: np.ndarray

    def wrapped(self) -> np.ndarray:
        return (self.values % 2**64).astype(np.uint64) if self.values.dtype == object else self.values


class Coupling(Protocol):
    """The cross products between all parties, still hidden, ready to multiply by."""

    async def times(self, vectors: np.ndarray) -> np.ndarray:
        """Party p passes integers V_p (width × k) and gets the sum of X_pᵀ·X_q·V_q over the other parties q."""


class Protection(Protocol):
    async def cross(
        self, pairs: Sequence[Pair], operands: dict[str, Operand], rows: np.ndarray, matrix: np.ndarray | Bins
    ) -> dict[Pair, Share]:
        """This party's share of X_leftᵀ·X_right, for each (left, right) of `pairs` that it belongs to.

        `rows` are the ascending positions, among the aligned rows, that `matrix` describes. Under Paillier the left
        party encrypts, so it should be the narrower one. Only a party that is never on the left may pass `Bins`.
        """

    async def couple(self, shares: dict[Pair, Share], widths: dict[str, int], hidden: int) -> Coupling:
        """Prepare the shares of every pair of parties for repeated products, whose results must stay below 2**62.

        The host's last `hidden` columns (its targets) multiply, but get no row in the host's result.
        """


class OpenedShare(Message, frozen=True):
    release: ClassVar[Release] = Release.GROUP_SUMS
    values: np.ndarray


async def open_at_host(net: Net, pairs: Sequence[Pair], shares: dict[Pair, Share]) -> dict[Pair, np.ndarray]:
    """Reveal cross products to the host, as int64. Guests get an empty dictionary."""
    if not net.is_host:
        for pair in pairs:
            if net.me in pair:
                net.send(HOST, OpenedShare(shares[pair].wrapped()))
        return {}
    opened = {}
    for pair in pairs:
        first, second = [
            shares[pair].wrapped() if party == HOST else (await net.receive(party, OpenedShare)).values
            for party in pair
        ]
        opened[pair] = (first + second).view(np.int64)
    return opened


def all_pairs(order: Sequence[str]) -> list[Pair]:
    """Every two parties, the earlier one on the left."""
    return [(left, right) for place, left in enumerate(order) for right in order[place + 1 :]]


def product_bits(left: Operand, right: Operand, n_rows: int) -> int:
    """Every entry of the cross product is below 2**product_bits in size."""
    bits = left.bits + right.bits + n_rows.bit_length()
    if bits > 62:
        raise InputError(f"{n_rows:,} rows are too many for this precision. Use a sample.")
    return bits


def check_operand(operand: Operand, matrix: np.ndarray | Bins) -> None:
    """Overflow inside a ciphertext or a share is silent, so the bound is checked on the way in."""
    if isinstance(matrix, Bins):
        fits = sum(matrix.sizes) == operand.width
    else:
        largest = max(int(matrix.max(initial=0)), -int(matrix.min(initial=0)))
        fits = matrix.dtype.kind == "i" and matrix.shape[1] == operand.width and largest < 2**operand.bits
    if not fits:
        raise ValueError(f"The matrix does not fit {operand}.")
