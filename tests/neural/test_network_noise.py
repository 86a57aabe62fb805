"""The noise has the stated scale, and ε agrees with calculations that share no code with ours."""

import math
from unittest import mock

import numpy as np
import pytest
from scipy import optimize, stats

from tests.helpers import load_project, make_tables, wiretap
from vfl.federation.messages import HOST, Release
from vfl.models.neural import accounting, optimiser, schedule, training, updates
from vfl.models.neural.accounting import DELTA, epsilon_of, gaussian
from vfl.models.neural.layers import EMPHASIS
from vfl.models.neural.schedule import Schedule
from vfl.models.neural.updates import Mechanism


def closed_form(mu):
    """The ε of a Gaussian mechanism whose neighbours' means are `mu` standard deviations apart."""

    def delta(epsilon):
        return stats.norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon) * stats.norm.cdf(-mu / 2 - epsilon / mu)

    return optimize.brentq(lambda epsilon: delta(epsilon) - DELTA, 0, 200, xtol=1e-13)


@pytest.mark.parametrize("epsilon", [0.01, 0.1, 0.8, 3, 20])
@pytest.mark.parametrize(("rows", "steps", "passes"), [(5000, None, 40), (100_000, 7, 3), (400_000, None, 4)])
def test_epsilon_equals_the_closed_form(epsilon, rows, steps, passes):
    spending = Schedule.make(rows, 12, steps, epsilon).noise.spending
    independent = closed_form(math.sqrt(spending.count_multiplier**-2 + passes / spending.update_multiplier**2))
    assert independent <= epsilon
    assert independent == pytest.approx(epsilon, 1e-7)
    assert epsilon_of([spending]) == epsilon


def test_epsilon_equals_step_by_step_numerical_composition():
    import dp_accounting

    spending = Schedule.make(5000, 12, 40, 0.8).noise.spending
    accountant = dp_accounting.pld.PLDAccountant()
    accountant.compose(dp_accounting.GaussianDpEvent(spending.count_multiplier))
    for _ in range(40):
        accountant.compose(dp_accounting.GaussianDpEvent(spending.update_multiplier))
    assert accountant.get_epsilon(DELTA) == pytest.approx(0.8, abs=1e-3)


def test_noise_is_normal_and_never_repeats():
    first, second = gaussian((200_000,), 1e6), gaussian((200_000,), 1e6)
    assert stats.kstest(first / 1e6, "norm").pvalue > 1e-8
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02


@pytest.mark.parametrize("multiplier", [0.01, 33, 14_000])
@pytest.mark.parametrize("rows", [100, 40_000])
def test_fixed_point_neither_wraps_nor_exceeds_the_sensitivity(multiplier, rows):
    clip, host_weights = 2.0, 170_000
    mechanism = Mechanism.make(clip, multiplier, rows, host_weights)
    one_row = clip / mechanism.unit
    assert mechanism.deviation >= multiplier * (2 * one_row + math.sqrt(host_weights))
    assert rows * one_row + accounting.MOST_DEVIATIONS * mechanism.deviation < 2**31


def spying(module, name, seen, keep):
    original = getattr(module, name)

    def spy(*args, **options):
        seen.append(keep(*args))
        return original(*args, **options)

    return mock.patch.object(module, name, spy)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """A private run in two batches, with what each party stepped along and what it would have without noise."""
    project = load_project(tmp_path_factory.mktemp("noise"), *make_tables(1500, (3, 4)), allow="embeddings")
    derivatives, own_sums, bins, steps, counts = [], [], [], [], []
    with (
        mock.patch.object(schedule, "_BATCH_ROWS", 700),
        spying(training, "send_updates", derivatives, lambda net, matrices, values, mechanism: values.copy()),
        spying(Mechanism, "noised", own_sums, lambda mechanism, sums: sums),
        spying(training, "send_embeddings", bins, lambda net, batch, weights: batch.dense()),
        spying(optimiser.Optimiser, "step", steps, lambda self, number, gradients: gradients),
        spying(optimiser, "gaussian", counts, lambda shape, deviation: deviation),
        wiretap() as heard,
    ):
        run = project.train(model="neural", iterations=6, epsilon=2)
    derivatives = [values[0] for values in derivatives if len(values)]
    opened = [gradients[0] * 600 for gradients in steps if len(gradients) == 1]
    stepped = [gradients for gradients in steps if len(gradients) > 1 and gradients[1].size]
    return {
        "run": run,
        "heard": heard,
        "counts": counts,
        "rows": derivatives,
        "guest": [got - x.T @ d.T for got, x, d in zip(opened, bins, derivatives, strict=True)],
        "host": [
            np.concatenate([((a * 600 - b) * e).ravel() for a, b, e in zip(got, exact, EMPHASIS, strict=True)])
            for got, exact in zip(stepped, own_sums, strict=True)
        ],
    }


def test_the_noise_that_each_party_gets_buys_the_reported_epsilon(watched):
    clip = 0.5 * math.sqrt(7)
    assert max(np.linalg.norm(rows, axis=0).max() for rows in watched["rows"]) * math.sqrt(4) <= clip * 1.0001
    assert len(watched["counts"]) == 2
    for party in ("guest", "host"):
        noise = np.array(watched[party]).reshape(6, -1)
        mu = math.sqrt(3 * (2 * clip / noise.std()) ** 2 + 2 * 7 / watched["counts"][0] ** 2)
        assert closed_form(mu) == pytest.approx(watched["run"].epsilon, 0.04)
        assert abs(np.corrcoef(noise[0], noise[1])[0, 1]) < 0.12
    assert watched["run"].epsilon == 2


def test_a_guest_hears_only_masked_rows_and_noised_sums(watched):
    to_guest = [message for sender, receiver, message in watched["heard"] if (sender, receiver) == (HOST, "a")]
    kinds = {message.release for message in to_guest}
    assert kinds <= {Release.ROWS, Release.SETTINGS, Release.KEYS, Release.ID_TAGS, Release.MASKED, Release.NOISED}
    by_row = [message.arrays[0] for message in to_guest if message.release == Release.MASKED]
    shares = [message.share for message in to_guest if isinstance(message, updates.NoisedUpdate)]
    assert len(by_row) == len(shares) == 6
    for numbers in by_row + shares:
        assert stats.kstest(numbers.ravel() / 2**32, "uniform").pvalue > 1e-9
    assert len({message.unit for message in to_guest if isinstance(message, updates.NoisedUpdate)}) == 1
