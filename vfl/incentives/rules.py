"""Two ways to divide a budget by the guests' scores, in whole tokens. Where no score is above zero, it is kept."""

from collections import defaultdict
from collections.abc import Mapping
from fractions import Fraction
from math import floor


def in_proportion(scores: Mapping[str, float], budget: int) -> dict[str, int]:
    total = sum(map(Fraction, scores.values()))
    if not total:
        return dict.fromkeys(scores, 0)
    return whole_tokens({guest: budget * Fraction(score) / total for guest, score in scores.items()})


def by_rank(scores: Mapping[str, float], budget: int, improvement: float) -> dict[str, int]:
    """The rule of Madabushi et al. (2024): the share `improvement` of the budget goes by rank, the rest equally."""
    if not any(scores.values()):
        return dict.fromkeys(scores, 0)
    n_guests, by_merit = len(scores), budget * Fraction(improvement)
    beta = Fraction(n_guests * (n_guests + 1), 2)
    remainder = (budget - by_merit) / n_guests
    return whole_tokens({guest: rank / beta * by_merit + remainder for guest, rank in ranks(scores).items()})


def ranks(scores: Mapping[str, float]) -> dict[str, Fraction]:
    """The best of N has rank N. Tied guests share their ranks."""
    values = list(scores.values())
    return {
        guest: sum(other < score for other in values) + Fraction(values.count(score) + 1, 2)
        for guest, score in scores.items()
    }


def whole_tokens(dues: Mapping[str, Fraction]) -> dict[str, int]:
    """The closest whole amounts with the same sum. Nothing due stays nothing.

    Equal dues stay equal, unless no whole amounts allow it (three equal guests and 1,000 tokens). Then the earlier
    guests get one token more.
    """
    equals: defaultdict[Fraction, list[str]] = defaultdict(list)
    for guest, due in dues.items():
        if due:
            equals[due].append(guest)
    singles = [[guest] for group in equals.values() for guest in group]
    paid = _closest(list(equals.values()), dues) or _closest(singles, dues) or {}
    return {guest: paid.get(guest, 0) for guest in dues}


def _closest(groups: list[list[str]], dues: Mapping[str, Fraction]) -> dict[str, int] | None:
    """One amount for each group, with the least squared error, by dynamic programming over the tokens handed out."""
    reach = max(map(len, groups), default=1)
    best: dict[int, tuple[Fraction, tuple[int, ...]]] = {0: (Fraction(0), ())}
    for group in groups:
        due, before, best = dues[group[0]], best, {}
        for amount in range(max(0, floor(due) - reach + 1), floor(due) + reach + 1):
            added = len(group) * (amount - due) ** 2
            for spent, (error, amounts) in before.items():
                total = spent + amount * len(group)
                if total not in best or error + added < best[total][0]:
                    best[total] = error + added, (*amounts, amount)
    if (found := best.get(int(sum(dues.values())))) is None:
        return None
    return {guest: amount for group, amount in zip(groups, found[1], strict=True) for guest in group}
