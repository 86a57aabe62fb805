import numpy as np
import pytest

from tests.helpers import run_everywhere
from vfl.errors import InputError
from vfl.federation.cross import Bins, Operand, all_pairs, open_at_host
from vfl.federation.messages import HOST
from vfl.federation.protections import protection_for
from vfl.federation.shares.masked import Dense, mask_once


def matrices(widths, rows, bits=9):
    rng = np.random.default_rng(rows)
    return {party: rng.integers(1 - 2**bits, 2**bits, (rows, width)) for party, width in widths.items()}


@pytest.mark.parametrize("rows", [1, 300, 70_001])
def test_cross_products_are_exact_between_any_two_parties(tmp_path, rows):
    own = matrices({HOST: 3, "a": 40, "b": 1, "c": 2}, rows)
    operands = {party: Operand(matrix.shape[1], 9) for party, matrix in own.items()}
    pairs = all_pairs(["b", HOST, "a"])

    async def side(net, vault):
        shares = await protection_for("shares", net, vault).cross(pairs, operands, np.arange(rows), own[net.me])
        return await open_at_host(net, pairs, shares)

    opened = run_everywhere(tmp_path, ["a", "b", "c"], side)[HOST]
    for left, right in pairs:
        np.testing.assert_array_equal(opened[left, right], own[left].T @ own[right])


def test_bins_count_like_their_dense_matrix(tmp_path):
    rng = np.random.default_rng(0)
    own = {HOST: rng.integers(0, 2, (500, 1)), "a": Bins(rng.integers(0, [3, 5], (500, 2)), [3, 5])}
    operands, pairs = {HOST: Operand(1, 1), "a": Operand(8, 1)}, [(HOST, "a")]

    async def side(net, vault):
        shares = await protection_for("shares", net, vault).cross(pairs, operands, np.arange(500), own[net.me])
        return await open_at_host(net, pairs, shares)

    np.testing.assert_array_equal(
        run_everywhere(tmp_path, ["a"], side)[HOST][HOST, "a"], own[HOST].T @ own["a"].dense()
    )


@pytest.mark.parametrize("widths", [{HOST: 4}, {HOST: 4, "a": 3}, {HOST: 3, "a": 0, "b": 5, "c": 2}])
def test_a_coupling_gives_each_party_its_rows_of_the_product(tmp_path, widths):
    own, rng = matrices(widths, 200), np.random.default_rng(1)
    vectors = {party: rng.integers(-(2**20), 2**20, (3, width, 2)) for party, width in widths.items()}
    operands = {party: Operand(width, 9) for party, width in widths.items()}
    pairs = all_pairs([party for party in widths if widths[party]])

    async def side(net, vault):
        protection = protection_for("shares", net, vault)
        shares = await protection.cross(pairs, operands, np.arange(200), own[net.me])
        coupling = await protection.couple(shares, widths, hidden=1)
        return [await coupling.times(vector) for vector in vectors[net.me]]

    for party, products in run_everywhere(tmp_path, list(widths)[1:], side).items():
        others = sum((own[other] @ vectors[other] for other in widths if other != party), np.zeros((3, 200, 2), int))
        expected = own[party].T @ others
        np.testing.assert_array_equal(products, expected[:, :-1] if party == HOST else expected)


@pytest.mark.parametrize(("owner", "keeper", "ring"), [("b", HOST, np.uint64), (HOST, "a", np.uint32)])
def test_a_matrix_masked_once_multiplies_many_times(tmp_path, owner, keeper, ring):
    rng = np.random.default_rng(2)
    matrix, by_row, by_column = (rng.integers(-99, 99, shape) for shape in [(600, 4000), (2, 3, 4000), (2, 600)])

    async def side(net, vault):
        masked = await mask_once(net, owner, keeper, matrix.shape, Dense(matrix), ring)
        if net.me not in (owner, keeper):
            return None
        shares = [await masked.times(vectors if net.me == keeper else 3) for vectors in by_row]
        return [*shares, await masked.times(by_column if net.me == keeper else 2, over_rows=False)]

    shares = run_everywhere(tmp_path, ["a", "b"], side)
    for first, second, expected in zip(
        shares[owner], shares[keeper], [*by_row @ matrix.T, by_column @ matrix], strict=True
    ):
        np.testing.assert_array_equal((first + second).values, expected.astype(ring))


def test_shares_without_a_collaborator_say_what_to_do(tmp_path):
    async def side(net, vault):
        protection_for("shares", net, vault)

    with pytest.raises(InputError, match="needs a collaborator"):
        run_everywhere(tmp_path, ["a"], side, collaborator=False)
