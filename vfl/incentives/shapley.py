"""Shapley values from the losses of coalitions: a guest's fall in loss, averaged over the orders of joining."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

Coalition = frozenset[str]
Losses = Mapping[Coalition, float]

MOST_EXACT_GUESTS = 6
_PAIRS_OF_ORDERS = 20
_STUDENT_95 = 2.093  # For 19 degrees of freedom.


@dataclass(frozen=True)
class Estimate:
    value: float
    margin: float  # Half the 95% interval of the sampling error; 0 when exact.


@dataclass(frozen=True)
class Game:
    """Which coalitions to measure for these guests, and what follows from their losses."""

    guests: tuple[str, ...]
    seed: int = 0

    @property
    def is_exact(self) -> bool:
        return len(self.guests) <= MOST_EXACT_GUESTS

    def coalitions(self) -> list[Coalition]:
        groups: list[Sequence[str]]
        if self.is_exact:
            groups = [group for size in range(len(self.guests) + 1) for group in combinations(self.guests, size)]
        else:
            groups = [order[:size] for order in self._orders() for size in range(len(order) + 1)]
            groups += combinations(self.guests, len(self.guests) - 1)
        return list(dict.fromkeys(map(frozenset, groups)))

    def shapley(self, losses: Losses) -> dict[str, Estimate]:
        """Exact or sampled, the values add up to the loss with no guest less the loss with all."""
        if self.is_exact:
            return {guest: Estimate(self._exact(guest, losses), 0.0) for guest in self.guests}
        return {guest: self._sampled(guest, losses) for guest in self.guests}

    def leave_one_out(self, losses: Losses) -> dict[str, float]:
        everyone = frozenset(self.guests)
        return {guest: _gain(guest, everyone - {guest}, losses) for guest in self.guests}

    def _exact(self, guest: str, losses: Losses) -> float:
        n_guests = len(self.guests)
        return sum(
            _gain(guest, before, losses) / (n_guests * comb(n_guests - 1, len(before)))
            for before in self.coalitions()
            if guest not in before
        )

    def _sampled(self, guest: str, losses: Losses) -> Estimate:
        gains = np.array([_gain(guest, frozenset(order[: order.index(guest)]), losses) for order in self._orders()])
        pairs = gains.reshape(-1, 2).mean(axis=1)
        return Estimate(float(pairs.mean()), float(_STUDENT_95 * pairs.std(ddof=1) / np.sqrt(len(pairs))))

    def _orders(self) -> list[list[str]]:
        """Each random order, then its reverse: together they get the overlap of any two guests exactly."""
        rng = np.random.default_rng(self.seed)
        orders = [[self.guests[place] for place in rng.permutation(len(self.guests))] for _ in range(_PAIRS_OF_ORDERS)]
        return [way for order in orders for way in (order, order[::-1])]


def _gain(guest: str, before: Coalition, losses: Losses) -> float:
    return losses[before] - losses[before | {guest}]
