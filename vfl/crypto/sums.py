"""Sums of encrypted rows, by group and by weight. Each row costs at most one half-length multiplication a column."""

from collections.abc import Sequence
from itertools import pairwise

import gmpy2
import numpy as np

from vfl.crypto import paillier
from vfl.crypto.paillier import Ciphertext, Ciphertexts, Factored, PublicKey


def column_sums(
    key: PublicKey, rows: Ciphertexts, columns: np.ndarray, bin_counts: Sequence[int] | None
) -> list[Ciphertext]:
    """The encrypted sum of `rows` weighted by each column or, given `bin_counts`, within each bin of each column."""
    n, factored = key.n, rows.factored()
    total = paillier.add_plain(*paillier.multiply_out(factored, n * n), n)
    sums = []
    for index, column in enumerate(columns.T):
        groups = _group_sums(factored, column, total, n)
        if bin_counts is None:
            sums.append(weighted_sum(list(groups.values()), list(groups), n * n))
        else:
            sums += [groups.get(code, Ciphertext(1)) for code in range(bin_counts[index])]
    return sums


def weighted_sum(ciphertexts: Sequence[int], weights: Sequence[int], square: int) -> Ciphertext:
    """Σ wᵢ·xᵢ equals Σ (running total of x, heaviest first)·(gap to the next weight), and the gaps are smaller."""
    result = gmpy2.mpz(1)
    terms = dict[int, int]()
    for weight, ciphertext in zip(weights, ciphertexts, strict=True):
        terms[weight] = terms.get(weight, 1) * ciphertext % square
    while terms:
        ordered = sorted(terms, reverse=True)
        gaps = [high - low for high, low in pairwise(ordered)]
        if _squarings(ordered) <= _squarings([*set(gaps), ordered[-1]]) + 2 * len(ordered):
            break
        running, following = gmpy2.mpz(1), dict[int, int]()
        for weight, gap in zip(ordered, gaps, strict=False):
            running = running * terms[weight] % square
            following[gap] = following.get(gap, 1) * running % square
        result = result * gmpy2.powmod(running * terms[ordered[-1]], ordered[-1], square) % square
        terms = following
    for weight, ciphertext in terms.items():
        result = result * gmpy2.powmod(ciphertext, weight, square) % square
    return Ciphertext(result)


def stack_and_mask(key: PublicKey, ciphertexts: Sequence[int], stride_bits: int, mask: int) -> Ciphertexts:
    """One ciphertext for the key holder: the plaintexts side by side, the first lowest, plus `mask`."""
    n = key.n
    stacked = ciphertexts[-1]
    for ciphertext in reversed(ciphertexts[:-1]):
        stacked = gmpy2.powmod(stacked, 1 << stride_bits, n * n) * ciphertext % (n * n)
    return paillier.refresh(key, [paillier.add_plain(stacked, mask, n)])


def _squarings(weights: Sequence[int]) -> int:
    return sum(weight.bit_length() for weight in weights)


def _group_sums(rows: list[Factored], column: np.ndarray, total: int, n: int) -> dict[int, Ciphertext]:
    square = n * n
    order = np.argsort(column, kind="stable")
    values, starts, counts = np.unique(column[order], return_index=True, return_counts=True)
    members = dict(zip(values.tolist(), np.split(order, starts[1:]), strict=True))
    # A large group is cheaper as the total less all the others.
    largest = int(values[counts.argmax()]) if counts.max() > 4 * len(values) + 20 else None
    sums = {
        value: paillier.add_plain(*paillier.multiply_out(map(rows.__getitem__, group.tolist()), square), n)
        for value, group in members.items()
        if value != largest
    }
    if largest is not None:
        others = weighted_sum(list(sums.values()), [-1] * len(sums), square)
        sums[largest] = Ciphertext(total * others % square)
    return sums
