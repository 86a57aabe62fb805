"""Each operation on shares against Python's own integers, over the whole of its stated range."""

import numpy as np
import pytest
from scipy.special import expit, logsumexp
from scipy.special import softmax as reference_softmax

from tests.helpers import run_everywhere
from vfl.crypto.ring import Shared, fixed
from vfl.crypto.waves import FRACTION
from vfl.federation.messages import HOST
from vfl.federation.shares.functions import best_fraction, round_down, softmax, staircase
from vfl.federation.shares.holders import arithmetic_for
from vfl.federation.shares.messages import OpenedTotals


@pytest.fixture(params=[[], ["a"], ["a", "b", "c"]], ids=["plain", "one guest", "three guests"])
def compute(request, tmp_path):
    """Share the inputs at random among all parties, apply the function, and open its result to the last party."""
    parties = [HOST, *request.param]

    def run(function, *inputs, ring=np.uint64):
        rng = np.random.default_rng(0)
        addends = [rng.integers(0, 2**64, (len(parties), *x.shape), np.uint64).astype(ring) for x in inputs]
        for x, parts in zip(inputs, addends, strict=True):
            parts[0] += x.astype(ring) - parts.sum(axis=0, dtype=ring)

        async def side(net, vault):
            arithmetic = await arithmetic_for(net)
            shares = [await arithmetic.pool(parts[parties.index(net.me)]) for parts in addends]
            return await arithmetic.reveal({parties[-1]: await function(arithmetic, *shares)}, OpenedTotals)

        results = run_everywhere(tmp_path, request.param, side)
        assert all(results[party] is None for party in parties[:-1])
        return results[parties[-1]]

    return run


def spread(bits, count=2000):
    """Integers below 2**bits in size: every magnitude, and the edges."""
    rng = np.random.default_rng(bits)
    values = rng.integers(1 - 2**bits, 2**bits, count) >> rng.integers(0, bits, count)
    return np.concatenate([values, [0, 1, -1, 2**bits - 1, 1 - 2**bits]])


async def as_integers(arithmetic, bits):
    return (await arithmetic.select(bits, arithmetic.from_host(np.ones((1,) * (1 + len(bits.shape))))))[0]


def test_products_broadcast_and_are_exact(compute):
    left, right = spread(31, 40)[:, None], spread(30, 30)[None]
    np.testing.assert_array_equal(compute(lambda a, x, y: a.multiply(x, y), left, right), left * right)


@pytest.mark.parametrize(("ring", "size", "bits"), [(np.uint64, 62, 24), (np.uint64, 62, 1), (np.uint32, 30, 0)])
def test_truncation_gives_a_neighbour_up_to_a_quarter_of_the_ring(compute, ring, size, bits):
    x = spread(size)
    result = compute(lambda a, x: a.truncate(x, bits), x, ring=ring)
    assert np.all((result == x >> bits) | (result == -(-x >> bits)))


def test_truncation_has_no_bias(compute):
    x = np.random.default_rng(0).integers(-(2**30), 2**30, 40_000)
    assert abs(np.mean(compute(lambda a, x: a.truncate(x, 12), x) - x / 2**12)) < 0.02


@pytest.mark.parametrize("position", [0, 3, 6, 7, 18, 20, 37, 54, 60])
def test_any_bit_is_exact(compute, position):
    async def function(arithmetic, x):
        return await as_integers(arithmetic, await arithmetic.bit(x, position))

    x = np.concatenate([spread(max(1, position)), spread(62)])
    np.testing.assert_array_equal(compute(function, x), x >> position & 1)


@pytest.mark.parametrize("count", [1, 2, 6])
def test_and_of_bits(compute, count):
    async def function(arithmetic, x):
        bits = await arithmetic.bit(x, 0)
        results = [await arithmetic.every(bits), await arithmetic.both(bits[0], arithmetic.negate(bits[-1]))]
        return Shared.stack([await as_integers(arithmetic, result) for result in results])

    x = np.indices([2] * count).reshape(count, -1)
    np.testing.assert_array_equal(compute(function, x), [x.all(axis=0), x[0] & (1 - x[-1])])


def test_the_sigmoid_holds_far_outside_its_period(compute):
    async def function(arithmetic, x):
        return Shared.stack(await arithmetic.logistic(x))

    x = np.concatenate([fixed(np.linspace(-45, 45, 4001), FRACTION), spread(17 + FRACTION)])
    sigmoid, softplus = compute(function, x) / 2**FRACTION
    np.testing.assert_allclose(sigmoid, expit(x / 2**FRACTION), atol=3e-6, rtol=0)
    np.testing.assert_allclose(softplus, np.logaddexp(0, x / 2**FRACTION), atol=1e-5, rtol=0)


@pytest.mark.parametrize("classes", [2, 3, 5, 8])
def test_softmax_matches_scipy(compute, classes):
    async def function(arithmetic, x):
        probabilities, normaliser = await softmax(arithmetic, x)
        return Shared.join([probabilities, normaliser[None]])

    scores = np.random.default_rng(classes).normal(size=(classes, 300)) * np.geomspace(0.1, 300, 300)
    result = compute(function, fixed(scores, FRACTION)) / 2**FRACTION
    np.testing.assert_allclose(result[:-1], reference_softmax(scores, axis=0), atol=1e-5, rtol=0)
    np.testing.assert_allclose(result[-1], logsumexp(scores, axis=0), atol=3e-5, rtol=0)


@pytest.mark.parametrize("count", [1, 2, 7, 50, 701])
def test_the_best_fraction_is_the_first_largest(compute, count):
    async def function(arithmetic, numerators, denominators):
        places = arithmetic.from_host(np.broadcast_to(np.arange(count), numerators.shape))
        return await best_fraction(arithmetic, Shared.stack([numerators, denominators, places]), 54)

    rng = np.random.default_rng(count)
    numerators = np.array([rng.integers(0, high, count) for high in (1, 3, 2**34)])
    denominators = np.array([rng.integers(1, high, count) for high in (9, 3, 2**20)])
    best = (numerators / denominators).argmax(axis=1)
    expected = [numerators[range(3), best], denominators[range(3), best], best]
    np.testing.assert_array_equal(compute(function, numerators, denominators), expected)


def test_a_staircase_reads_a_ratio_without_dividing(compute):
    edges, heights = np.array([-5, 0, 3, 100]), np.array([[7, -2, 0, 4, 9], [1, 2, 3, 4, 5]])
    x, unit = spread(12), np.abs(spread(4)) + 1
    result = compute(lambda a, x, unit: staircase(a, x, unit, edges, heights, 20), x, unit)
    np.testing.assert_array_equal(result, heights[:, np.searchsorted(edges, x / unit, side="right")])


@pytest.mark.parametrize("bits", [0, 2, 7])
def test_rounding_down_is_exact(compute, bits):
    x = spread(14)
    result = compute(lambda a, x: round_down(a, x, bits), x, ring=np.uint16)
    np.testing.assert_array_equal(result, x >> bits << bits)
