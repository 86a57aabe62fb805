"""Dot products between the parties' unit vectors, opened at the host: the step that correlation and PCA share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.features.survey import Shapes
from vfl.federation.cross import Operand, Pair, Protection, ProtectionName, Share, all_pairs, open_at_host
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net

MOST_LEVERAGE = 0.9


class VectorCount(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    count: int


@dataclass(frozen=True)
class Precision:
    value_bits: int  # A typical entry of a vector becomes an integer of this many bits.
    result_bits: int  # The host learns each product to within 2**-result_bits.


async def products_at_host(
    net: Net, protection: Protection, rows: np.ndarray, vectors: np.ndarray, precision: Precision
) -> dict[Pair, np.ndarray]:
    """Every party passes its vectors, of length 1 at most. Guests get an empty dictionary."""
    row_bits = len(rows).bit_length()
    bits = min(precision.value_bits + (row_bits + 1) // 2, (62 - row_bits) // 2)
    if net.is_host:
        counts = {HOST: vectors.shape[1]} | {
            guest: sent.count for guest, sent in (await net.gather(VectorCount)).items()
        }
        operands = {party: Operand(count, bits) for party, count in counts.items() if count}
        net.broadcast(Shapes(operands))
    else:
        net.send(HOST, VectorCount(vectors.shape[1]))
        operands = (await net.receive(HOST, Shapes)).operands
    pairs, unit = all_pairs(sorted(operands, key=lambda party: operands[party].width)), 2**bits - 1
    integers = np.empty(vectors.shape, np.int32)
    np.rint(vectors * unit, out=integers, casting="unsafe")
    shares = await protection.cross(pairs, operands, rows, integers)
    if not net.is_host:
        shares = {pair: _rounded(share, 2 * bits - precision.result_bits) for pair, share in shares.items()}
    return {pair: product / unit**2 for pair, product in (await open_at_host(net, pairs, shares)).items()}


def estimate_products(n_rows: int, widths: Iterable[int], protection: ProtectionName) -> tuple[float, int]:
    """Rough seconds on two cores, and bytes."""
    ordered = sorted(width for width in widths if width)
    seconds, sent = 0.2 + 2e-7 * n_rows * sum(ordered), 8.0 * n_rows * sum(ordered) * (len(ordered) - 1)
    if protection == "paillier":
        seconds, sent = seconds + 1, 0.0
        for place, width in enumerate(ordered[:-1]):
            sheets, later = -(-width // 22), ordered[place + 1 :]
            seconds += sheets * (n_rows * (1.6e-4 + 4e-6 * sum(later)) + 0.01 * sum(later))
            sent += 512 * n_rows * sheets * len(later)
    return seconds, int(sent)


def assemble(own: dict[str, np.ndarray], products: dict[Pair, np.ndarray]) -> np.ndarray:
    """One symmetric matrix, from each party's products with itself and with the others."""
    places = places_of({party: len(block) for party, block in own.items()})
    whole = np.zeros((sum(map(len, own.values())),) * 2)
    for party, block in own.items():
        whole[places[party], places[party]] = block
    for (left, right), product in products.items():
        whole[places[left], places[right]], whole[places[right], places[left]] = product, product.T
    return whole


def places_of(widths: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum(list(widths.values())).tolist()
    return {party: slice(end - width, end) for (party, width), end in zip(widths.items(), ends, strict=True)}


def exposed_rows(vectors: np.ndarray) -> np.ndarray:
    """The rows that some combination of the vectors nearly singles out: those whose leverage is close to 1.

    The same combination of the products would be another party's values for that row, or would point at the row.
    """
    variances, axes = np.linalg.eigh(vectors.T @ vectors)
    real = variances > 1e-12
    whitened = vectors @ (axes[:, real] / np.sqrt(variances[real]))
    return np.flatnonzero(np.einsum("ij,ij->i", whitened, whitened) > MOST_LEVERAGE)


def leave_out(vectors: np.ndarray, absent: np.ndarray) -> None:
    """Zero the rows of the mask, and centre the rest: uncentred, their sum would give the absent ones away."""
    vectors -= vectors.mean(axis=0, where=~absent[:, None])
    vectors[absent] = 0.0


def _rounded(share: Share, dropped_bits: int) -> Share:
    """A guest keeps its share's low bits to itself, so the host never holds the exact product."""
    return Share((share.wrapped() >> dropped_bits << dropped_bits) + (1 << dropped_bits >> 1))
