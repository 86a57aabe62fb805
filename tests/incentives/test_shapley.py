from itertools import combinations, permutations

import numpy as np
import pytest

from vfl.incentives.profiler import noise_floor, value_guests
from vfl.incentives.shapley import Game


def random_losses(guests, seed):
    """Each guest knows some of 12 facts; the loss is the weight of the facts that nobody present knows."""
    rng = np.random.default_rng(seed)
    weights, knows = rng.random(12), {guest: rng.random(12) < 0.3 for guest in guests}
    knows[guests[-1]], knows[guests[1]] = np.zeros(12, bool), knows[guests[0]]
    groups = [group for size in range(len(guests) + 1) for group in combinations(guests, size)]
    return {
        frozenset(group): weights[~np.any([np.zeros(12), *map(knows.get, group)], axis=0)].sum() for group in groups
    }


def over_all_orders(guests, losses):
    orders = list(permutations(guests))
    values = dict.fromkeys(guests, 0.0)
    for order in orders:
        for place, guest in enumerate(order):
            values[guest] += (losses[frozenset(order[:place])] - losses[frozenset(order[: place + 1])]) / len(orders)
    return values


@pytest.mark.parametrize("n_guests", [3, 4, 6])
@pytest.mark.parametrize("seed", range(3))
def test_exact_values_are_efficient_symmetric_and_zero_for_the_null_guest(n_guests, seed):
    guests = tuple("abcdef"[:n_guests])
    losses = random_losses(guests, seed)
    values = {guest: found.value for guest, found in Game(guests).shapley(losses).items()}
    assert values == pytest.approx(over_all_orders(guests, losses))
    assert sum(values.values()) == pytest.approx(losses[frozenset()] - losses[frozenset(guests)])
    assert values["a"] == pytest.approx(values["b"])
    assert values[guests[-1]] == 0
    assert Game(guests).leave_one_out(losses)["a"] == 0


def test_sampled_values_stay_efficient_and_their_error_bars_cover_the_truth():
    guests = tuple("abcdefg")
    losses = random_losses(guests, 0)
    truth, covered = over_all_orders(guests, losses), []
    for seed in range(40):
        game = Game(guests, seed)
        asked = {coalition: losses[coalition] for coalition in game.coalitions()}
        found = game.shapley(asked)
        assert not game.is_exact
        assert game.leave_one_out(asked).keys() == set(guests)
        assert sum(one.value for one in found.values()) == pytest.approx(sum(truth.values()))
        assert found["g"].value == found["g"].margin == 0
        covered += [abs(found[guest].value - truth[guest]) <= found[guest].margin + 1e-12 for guest in "abcdef"]
    assert 0.88 < np.mean(covered) < 1


def test_sampling_asks_for_a_number_of_coalitions_linear_in_the_guests():
    assert len(Game(tuple(map(str, range(20)))).coalitions()) <= 41 * 20


@pytest.mark.parametrize("size", [0.1, 0.3, 0.6])
def test_noise_rarely_passes_the_floor_whatever_its_size(size):
    rng, rows = np.random.default_rng(0), 400
    logits = rng.normal(size=(3000, rows))
    signs = np.where(rng.logistic(size=logits.shape) < logits, 1, -1)
    noise = size * rng.normal(size=logits.shape)
    gains = (np.logaddexp(0, -signs * logits) - np.logaddexp(0, -signs * (logits + noise))).mean(axis=1)
    assert np.mean(gains > noise_floor(rows, None)) < 0.004
    errors = 2 * rng.normal(size=logits.shape)
    assert np.mean((errors**2 - (errors - noise) ** 2).mean(axis=1) > noise_floor(rows, 4.0)) < 0.004


def valued(losses, originals, local_loss):
    measured = {frozenset(coalition): loss for coalition, loss in losses.items()}
    return value_guests(
        Game(("a", "b")), measured, originals, local_loss=local_loss, rows=1000, is_regression=False, absence=""
    )


def test_copies_share_equally_when_the_model_leans_on_one():
    found = valued({"": 0.6, "a": 0.4, "b": 0.6, "ab": 0.4}, {"a": "a", "b": "a"}, 0.6)
    assert found.guests["a"].contribution == found.guests["b"].contribution == pytest.approx(0.1)


def test_nobody_earns_from_a_model_that_is_no_better_than_the_hosts_own():
    found = valued({"": 0.9, "a": 0.7, "b": 0.7, "ab": 0.5}, {"a": "a", "b": "b"}, 0.5)
    assert not any(worth.helps for worth in found.guests.values())
    assert found.improvement == 0
