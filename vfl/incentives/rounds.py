"""The token manager: each guest's score T = w₁·I + w₂·P, its reward and utility, and whether it stays."""

from collections.abc import Mapping
from typing import Literal

from vfl.incentives.profiler import Valuation
from vfl.incentives.rules import by_rank, in_proportion
from vfl.incentives.terms import Rule, Terms
from vfl.records import Record

Verdict = Literal["keep", "useless", "harmful", "copy", "outranked"]

VERDICTS: dict[Verdict, str] = {
    "keep": "It makes the model clearly better.",
    "useless": "What it adds cannot be told from chance.",
    "harmful": "The model is better without it.",
    "copy": "Another supplies the same information, and one of them is enough.",
    "outranked": "It helps, but the places went to others that help more.",
}


class Effort(Record, frozen=True):
    """What a guest put into a run."""

    epsilon: float | None  # Its privacy budget; None if the run added no noise.
    cpu_seconds: float
    memory_bytes: int


class Award(Record, frozen=True):
    effort: Effort
    performance: float  # I: its contribution over the best guest's.
    privacy: float  # P: 1 / (1 + ε), for a guest that helps.
    score: float  # T.
    offers: dict[Rule, int]  # What each rule would pay it.
    reward: int
    cost: float
    verdict: Verdict

    @property
    def utility(self) -> float:
        return self.reward - self.cost

    @property
    def reason(self) -> str:
        return VERDICTS[self.verdict]


class Round(Record, frozen=True):
    """One run's division of one budget."""

    terms: Terms
    valuation: Valuation
    awards: dict[str, Award]  # From the greatest contribution down.

    @property
    def rewards(self) -> dict[str, int]:
        return {guest: award.reward for guest, award in self.awards.items()}

    @property
    def kept_tokens(self) -> int:
        """What stays with the host: nothing, or the whole budget."""
        return self.terms.budget - sum(self.rewards.values())

    @property
    def helpers(self) -> list[str]:
        return [guest for guest in self.awards if self.valuation.guests[guest].helps]

    @property
    def next_guests(self) -> list[str]:
        return [guest for guest, award in self.awards.items() if award.verdict == "keep"]


def divide(valuation: Valuation, efforts: Mapping[str, Effort], terms: Terms) -> Round:
    worths = valuation.guests
    guests = sorted(worths, key=lambda guest: (-worths[guest].contribution, -worths[guest].shapley))
    best = worths[guests[0]].contribution or 1.0
    performance = {guest: worths[guest].contribution / best for guest in guests}
    privacy = {guest: _privacy(efforts[guest].epsilon) if worths[guest].helps else 0.0 for guest in guests}
    scores = {
        guest: terms.performance_weight * performance[guest] + terms.privacy_weight * privacy[guest] for guest in guests
    }
    offers: dict[Rule, dict[str, int]] = {
        "proportional": in_proportion(scores, terms.budget),
        "rank": by_rank(scores, terms.budget, valuation.improvement),
    }
    verdicts = _verdicts(guests, valuation, terms.max_guests)
    awards = {
        guest: Award(
            effort=efforts[guest],
            performance=performance[guest],
            privacy=privacy[guest],
            score=scores[guest],
            offers={rule: paid[guest] for rule, paid in offers.items()},
            reward=offers[terms.rule][guest],
            cost=terms.unit_cost * efforts[guest].memory_bytes / 1e9 * efforts[guest].cpu_seconds,
            verdict=verdicts[guest],
        )
        for guest in guests
    }
    return Round(terms, valuation, awards)


def _privacy(epsilon: float | None) -> float:
    return 0.0 if epsilon is None else 1 / (1 + epsilon)


def _verdicts(best_first: list[str], valuation: Valuation, places: int | None) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    for guest in best_first:
        worth, kept = valuation.guests[guest], [other for other, verdict in verdicts.items() if verdict == "keep"]
        if not worth.helps:
            verdicts[guest] = "harmful" if worth.shapley < -valuation.noise_floor else "useless"
        elif set(worth.copies) & set(kept):
            verdicts[guest] = "copy"
        else:
            verdicts[guest] = "outranked" if len(kept) == places else "keep"
    return verdicts
