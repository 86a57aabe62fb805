"""Which customers go to the guests, and what that is expected to cost and deliver. Nothing here calls a guest."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor
from numbers import Integral
from typing import Literal, get_args

import numpy as np

from vfl.errors import InputError
from vfl.inference.decision import Decision, check_share
from vfl.inference.flows import Flows, trace
from vfl.inference.gate import Gate
from vfl.inference.nearest import Scene, needs_guests
from vfl.inference.rates import Rate, lower_ends

Route = Literal["all", "local", "nearest", "gate"]

DEFAULT_HIT_RATE = 0.95
_CURVE_POINTS = 51
_MUCH_FEWER_FOUND = 0.8


@dataclass(frozen=True)
class Request:
    route: Route
    hit_rate: float | None = None
    max_calls: int | None = None  # On any route, spot check included.
    spot_check: float = 0.0

    @classmethod
    def checked(
        cls, route: Route | None, hit_rate: float | None = None, max_calls: int | None = None, spot_check: float = 0.0
    ) -> "Request":
        """A hit rate or a budget with no route means the gate."""
        route = route or ("all" if hit_rate is None and max_calls is None else "gate")
        if route not in get_args(Route):
            raise InputError(f"There is no route {route!r}. Choose from {', '.join(get_args(Route))}.")
        if hit_rate is not None and max_calls is not None:
            raise InputError("Set either the hit rate that you need or the calls that you can afford, not both.")
        if hit_rate is not None and route != "gate":
            raise InputError(f"Only the route 'gate' can aim at a hit rate, not '{route}'. Choose the gate.")
        if max_calls is not None and (not isinstance(max_calls, Integral) or max_calls < 0):
            raise InputError(f"The most calls to make must be a whole number, 0 or more, not {max_calls}.")
        if route == "gate" and max_calls is None:
            hit_rate = check_share("The hit rate", DEFAULT_HIT_RATE if hit_rate is None else hit_rate, one=True)
        return cls(route, hit_rate, max_calls, check_share("The spot check", spot_check, zero=True, one=True))


@dataclass(frozen=True)
class Forecast:
    """The calls are counted in the pool. The rest is measured on validation rows, routed in the same way."""

    calls: int
    hit_rate: Rate  # Of the skipped rows, those on which the federated model agrees.
    accuracy: float  # For a number: the share within the tolerance of the label.
    found: float | None  # Of the positives; with more classes, of all but the commonest. None for a number.


@dataclass(frozen=True)
class Routing:
    asked: np.ndarray
    checked: np.ndarray  # Skipped by the route, then drawn for the spot check.
    forecast: Forecast


@dataclass(frozen=True)
class Router:
    scene: Scene
    decision: Decision

    def route(self, request: Request) -> Routing:
        size, budget, share = len(self.scene.pool), request.max_calls, request.spot_check
        asked, known_asked = self._wanted(request)
        if budget is not None:
            # The most calls that leave enough for the spot check of the rest.
            room = size if budget >= size else 0 if share == 1 else max(0, floor((budget - share * size) / (1 - share)))
            if asked.sum() > room:
                riskiest = self._by_risk[asked[self._by_risk]]
                asked = _mask(size, riskiest[:room])
                known_asked = known_asked & (self._gate.known_risks > (self.risks[riskiest[room]] if room else np.inf))
        skipped = np.flatnonzero(~asked)
        n_checked = min(ceil(share * len(skipped)), size if budget is None else budget - int(asked.sum()))
        checked = skipped[np.argsort(self.scene.pool.lottery(0)[skipped])[:n_checked]] if n_checked else skipped[:0]
        return Routing(asked, _mask(size, checked), self._forecast(int(asked.sum()) + n_checked, known_asked))

    def forecast(self, route: Route) -> Forecast:
        return self.route(Request.checked(route)).forecast

    def curve(self) -> list[Forecast]:
        """The gate, from no calls to all of them."""
        size, known_risks = len(self.scene.pool), self._gate.known_risks
        cutoffs = np.append(self.risks[self._by_risk], -np.inf)
        budgets = np.unique(np.linspace(0, size, _CURVE_POINTS).round().astype(int)).tolist()
        return [self._forecast(calls, known_risks > (cutoffs[calls] if calls else np.inf)) for calls in budgets]

    def flows(self, classes: tuple[str, ...]) -> Flows:
        return trace(self.scene, self._rule[0], self.decision, classes)

    def cautions(self, request: Request, forecast: Forecast) -> list[str]:
        cautions = self._missed_positives(forecast)
        if request.hit_rate not in (None, 1) and not forecast.hit_rate.rows:
            cautions.append(
                f"The {len(self.scene.known):,} validation rows show no group that is safe to skip at this hit rate, "
                "so everyone goes to the guests. To save calls, lower the hit rate or set the most calls to make."
            )
        return cautions

    def _missed_positives(self, forecast: Forecast) -> list[str]:
        """On a rare label, answering "no" to everyone has a high hit rate and a high accuracy."""
        best, free = self.forecast("all").found, self.forecast("local").hit_rate.value
        if forecast.found is None or best is None:
            return []
        binary = self.decision.threshold is not None
        sought, lower = ("positives", " or lower the threshold") if binary else ("rarer classes", "")
        if forecast.found < _MUCH_FEWER_FOUND * best:
            caution = (
                f"This finds {forecast.found:.0%} of the {sought}, against {best:.0%} if every customer is sent to the "
                f"guests. Making no call at all already has a hit rate of {free:.0%}. To find more, make more "
                f"calls{lower}."
            )
            return [caution]
        return self.decision.cautions(self.scene.known.labels, self.scene.known.federated)

    @cached_property
    def risks(self) -> np.ndarray:
        return self._gate.risks(self.scene.pool)

    @cached_property
    def _gate(self) -> Gate:
        return Gate(self.scene.space, self.scene.known, self.decision)

    @cached_property
    def _by_risk(self) -> np.ndarray:
        return np.argsort(-self.risks, kind="stable")

    @cached_property
    def _rule(self) -> tuple[np.ndarray, np.ndarray]:
        known, decision = self.scene.known, self.decision
        return (
            needs_guests(known, self.scene.pool, self.scene.nearest, decision),
            needs_guests(known, known, self.scene.nearest_of_known, decision),
        )

    @cached_property
    def _known_answers(self) -> tuple[np.ndarray, np.ndarray]:
        return self.decision.answers(self.scene.known.local), self.decision.answers(self.scene.known.federated)

    def _wanted(self, request: Request) -> tuple[np.ndarray, np.ndarray]:
        """Whom the route asks about before any budget: in the pool, and among the known rows."""
        if request.route == "nearest":
            return self._rule
        if request.hit_rate is not None:
            cutoff = safe_cutoff(self._gate.known_risks, self.decision.agree(*self._known_answers), request.hit_rate)
            return self.risks > cutoff, self._gate.known_risks > cutoff
        everyone = request.route != "local"
        return np.full(len(self.scene.pool), everyone), np.full(len(self.scene.known), everyone)

    def _forecast(self, calls: int, known_asked: np.ndarray) -> Forecast:
        (local, federated), labels, agree = self._known_answers, self.scene.known.labels, self.decision.agree
        hits = agree(local, federated)[~known_asked]
        right = agree(np.where(known_asked, federated, local), labels)
        found = None
        if self.decision.tolerance is None:
            usual = 0 if self.decision.threshold is not None else np.bincount(labels.astype(np.intp)).argmax()
            found = float(right[labels != usual].sum() / max(1, np.count_nonzero(labels != usual)))
        return Forecast(calls, Rate(int(hits.sum()), len(hits)), float(right.mean()), found)


def safe_cutoff(risks: np.ndarray, hits: np.ndarray, hit_rate: float) -> float:
    """The highest risk up to which rows can be skipped while the whole interval of their hit rate meets `hit_rate`."""
    order = np.argsort(risks)
    safe = np.flatnonzero(lower_ends(hits[order].cumsum(), np.arange(1, len(order) + 1)) >= hit_rate)
    if not len(safe):
        return -np.inf
    return np.inf if safe[-1] == len(order) - 1 else float(risks[order[safe[-1]]])


def _mask(size: int, chosen: np.ndarray) -> np.ndarray:
    mask = np.zeros(size, bool)
    mask[chosen] = True
    return mask
