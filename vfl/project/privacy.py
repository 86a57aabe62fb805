"""Differential privacy across a project: the ε spent, and what accuracy each ε buys."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from vfl.errors import InputError
from vfl.federation.messages import COLLABORATOR, EXACT, HOST
from vfl.models.neural import accounting
from vfl.models.neural.schedule import LOWEST_EPSILON, check_epsilon, choose_epsilon
from vfl.progress import Progress, current, report, watching
from vfl.project.features import FeaturesStep
from vfl.project.runs import RunName
from vfl.project.state import Exchange, Run, now
from vfl.project.training import TrainingStep
from vfl.records import Record

_SWEEP_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
_MOST_SWEEP_POINTS = 12
_LABEL_FREE_STEPS = {"pca"}


@dataclass(frozen=True)
class PrivacySpent:
    """Each ε is at `delta`: 0 if nothing was released, and infinite if something was released without noise."""

    delta: float
    run: float | None  # None until there is a run.
    project: float  # Over everything loaded in the project, since the same customer may be in each load.
    noised: float  # Of the noised trainings alone.
    trainings: int  # How many added noise, including a sweep's and any that did not finish.
    unbounded_by: list[str]


class SweepPoint(Record, frozen=True):
    epsilon: float
    offered: bool  # Whether the guests brought only their label-free PCA offer.
    features: int
    value: float


class Sweep(Record, frozen=True):
    created: datetime
    metric: str
    points: list[SweepPoint]


class PrivacyStep(FeaturesStep, TrainingStep):
    def privacy(self, run: RunName = None) -> PrivacySpent:
        """The ε spent by a run (by default the chosen one), and by the whole project."""
        runs, transcript = self.runs(everything=True), self.transcript()
        spendings = [
            spending
            for dataset in {exchange.dataset for exchange in transcript}
            for spending in accounting.recorded(self._host_vault(dataset)).values()
        ]
        exact_runs = [f"run {one.number}" for one in runs if math.isinf(_epsilon_of(one))]
        exact_steps = sum(map(_released_without_noise, transcript))
        reasons = exact_runs + ["a step that did not finish"] * (exact_steps > len(exact_runs))
        noised = accounting.epsilon_of(spendings)
        own = _epsilon_of(self.run(run)) if run is not None or self.runs() else None
        return PrivacySpent(accounting.DELTA, own, math.inf if reasons else noised, noised, len(spendings), reasons)

    def sweep_epsilons(self) -> list[float]:
        """Up to the ε that a run takes by default."""
        used = self.selection.guests
        stated = {guest.name: guest.policy.epsilon for guest in self.dataset.guests if guest.policy}
        top = choose_epsilon(None, {guest: stated.get(guest) for guest in used or stated}, [])
        return sorted({max(LOWEST_EPSILON, top * share) for share in _SWEEP_SHARES})

    def sweep(self, epsilons: Iterable[float] | None = None, *, iterations: int | None = None) -> Sweep:
        """Train the network at each ε, on the saved selection and on the guests' PCA offer.

        The models are not kept, but the guests see their updates, so each one adds to the project's ε.
        """
        dataset, selection = self.dataset, self.selection
        chosen = self.sweep_epsilons() if epsilons is None else sorted(set(epsilons))
        if not 0 < len(chosen) <= _MOST_SWEEP_POINTS or not all(LOWEST_EPSILON <= one < math.inf for one in chosen):
            raise InputError(f"Give 1 to {_MOST_SWEEP_POINTS} values of ε, each {LOWEST_EPSILON} or more.")
        for guest in dataset.guests:
            if guest.policy and guest.name in selection.guests:
                check_epsilon(guest.policy, chosen[-1], f"Guest '{guest.name}'")
        metric, points = "accuracy" if dataset.label.classes else "r2", list[SweepPoint]()
        with self._exclusive():
            offers = {guest: ids for guest, ids in self.offered_selection().guests.items() if guest in selection.guests}
            offer = replace(selection, columns=selection.columns | offers)
            is_same = all(set(ids) == set(selection.guests[guest]) for guest, ids in offers.items())
            trials = [(epsilon, offered) for epsilon in chosen for offered in ([False] if is_same else [False, True])]
            for epsilon, offered in trials:
                columns = offer if offered else selection
                with watching(_part_of_sweep(len(points), len(trials), epsilon)):
                    measured = self._trial(
                        "sweep", columns, {"model": "neural", "epsilon": epsilon, "iterations": iterations}
                    )
                points.append(SweepPoint(epsilon, offered, columns.size, measured[metric]))
            sweep = Sweep(now(), metric, points)
            self._database.put(f"sweep/{dataset.id}", sweep)
        return sweep

    def sweep_seconds(self, epsilons: Iterable[float] | None = None) -> float:
        return 2 * len(set(epsilons or self.sweep_epsilons())) * self.estimate(model="neural").seconds

    def sweep_cost(self) -> float:
        """At most the ε that the default sweep spends, on its own."""
        return accounting.epsilon_together(2 * self.sweep_epsilons())

    def last_sweep(self) -> Sweep | None:
        return self._database.get(f"sweep/{self.dataset.id}", Sweep)


def _epsilon_of(run: Run) -> float:
    if run.federated is None:
        return 0.0
    return math.inf if run.epsilon is None else run.epsilon


def _released_without_noise(exchange: Exchange) -> bool:
    return exchange.step not in _LABEL_FREE_STEPS and any(
        crossing.release in EXACT and crossing.receiver not in (HOST, COLLABORATOR)
        for crossing in exchange.traffic.crossings
    )


def _part_of_sweep(done: int, total: int, epsilon: float) -> Progress:
    """One training's progress, shown as its part of the whole."""
    whole = current() or Progress()

    def pass_on(part: Progress) -> None:
        with watching(whole):
            report(f"Training {done + 1} of {total}, at ε = {epsilon:g}", (done + part.fraction) / total)

    return Progress(on_change=pass_on, cancelled=whole.cancelled)
