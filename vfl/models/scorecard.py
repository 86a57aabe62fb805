"""Agreeing on a linear model's encoded columns, like a credit scorecard.

The host turns each column's tally into a curve, a weight for each group of bins, and sends each guest its own. A number
that follows the label in a straight line stays a line; any other column becomes its curve. The host's policy decides
here what a guest may hear of the labels: no nearly pure group, and far fewer numbers than rows.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.data.encoding import Column
from vfl.data.labels import LabelKind
from vfl.errors import InputError
from vfl.features.evidence import minority, weigh
from vfl.features.survey import Tally, tally_guest, tally_host
from vfl.federation.cohort import Cohort
from vfl.federation.cross import Protection
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.models.fitting import Lesson, Plan, Seat
from vfl.models.terms import CurveTerm, LineTerm, Term
from vfl.records import Record

_ROWS_FOR_CURVED_NUMBERS = 1000
_FEWEST_ROUNDS = 6
_MOST_INDICATORS = 8
_LUMP = 1 / 3  # A bin this full leaves "the rest" as a group that a gradient describes.
# A curve replaces a line that clearly misses this share of what the bins explain. Few rows make few, coarse bins.
_BENT_SHARE, _BENT_SHARE_FEW_ROWS = 0.1, 0.3
_BENT_SIGMAS = 5.0


class Curve(Record, frozen=True):
    groups: np.ndarray
    weights: np.ndarray
    noise: float


class Curves(Message, frozen=True):
    """The columns to use, by id. One without a curve stays a line."""

    release: ClassVar[Release] = Release.GROUP_SUMS
    columns: dict[str, Curve | None]


class Width(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    terms: int


class Agreed(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    widths: dict[str, int]
    rounds: int
    ridge: float


@dataclass(frozen=True)
class Design:
    terms: list[Term]  # This party's. The host's intercept is not among them.
    widths: dict[str, int]  # Every party's number of terms; 0 for a guest that sits out.
    rounds: int  # How many gradients (terms × outputs) a guest may receive.
    ridge: float  # λ in: mean squared error + λ·|weights|².

    def matrix(self, cohort: Cohort, rows: np.ndarray) -> np.ndarray:
        matrix = np.empty((len(rows), len(self.terms)), order="F")
        positions = cohort.positions[rows]
        for index, term in enumerate(self.terms):
            matrix[:, index] = term.apply(cohort.table.features[term.name].take(positions))
        return matrix


async def agree_on_design(net: Net, protection: Protection, plan: Plan, seat: Seat) -> Design:
    if seat.lesson:
        return await _design_host(net, protection, plan, seat, seat.lesson)
    assert seat.policy
    if _is_sample(plan, seat.cohort):
        await tally_guest(net, protection, plan.rows, _lumps(seat, plan.rows, seat.policy.min_group))
    terms = _terms(seat, (await net.receive(HOST, Curves)).columns, plan.label_kind)
    if len({term.name for term in terms}) < seat.policy.min_columns:
        terms = []
    seat.policy.check_width(len(plan.rows), len(terms))
    net.send(HOST, Width(len(terms)))
    agreed = await net.receive(HOST, Agreed)
    return Design(terms, agreed.widths, agreed.rounds, agreed.ridge)


async def _design_host(net: Net, protection: Protection, plan: Plan, seat: Seat, lesson: Lesson) -> Design:
    kind, n_rows = plan.label_kind, len(plan.rows)
    lumps = {}
    if _is_sample(plan, seat.cohort):
        lumps = await tally_host(net, protection, plan.rows, lesson.label, lesson.labels[plan.rows])
    allowances = {}
    for guest in net.roster.guests:
        curves, allowances[guest] = _curves_for_guest(guest, plan, lesson, lumps.get(guest))
        net.send(guest, Curves(curves))
    terms = own_terms(seat, lesson.tallies[HOST], kind)
    widths = {guest: width.terms for guest, width in (await net.gather(Width)).items()}
    if widths and not any(widths.values()):
        raise InputError(
            "No guest has enough columns that are safe to use on these rows. Use more rows or more of their columns."
        )
    lesson.notes.extend(
        f"'{guest}' sat out: too few of its columns are safe to use on these rows."
        for guest in widths
        if not widths[guest]
    )
    rounds = min(
        (allowances[guest] // (width * plan.outputs) for guest, width in widths.items() if width), default=10**6
    )
    if rounds < 2:
        raise InputError(f"{n_rows:,} training rows are too few to keep labels like these private. Use more rows.")
    widths[HOST] = len(terms)
    agreed = Agreed(widths, rounds, _ridge(sum(widths.values()), n_rows, kind))
    net.broadcast(agreed)
    return Design(terms, widths, agreed.rounds, agreed.ridge)


def own_terms(seat: Seat, tallies: dict[str, Tally], kind: LabelKind) -> list[Term]:
    """The host's terms. No guest hears of them, so its groups may be pure."""
    return _terms(seat, {column.id: _curve(tallies[column.id], kind, 0)[0] for column in seat.columns}, kind)


def _ridge(n_terms: int, n_rows: int, kind: LabelKind) -> float:
    """The penalty that is best if all terms share a modest signal equally: proportional to terms over rows."""
    return (2.0 if kind == "binary" else 0.1) * max(n_terms, 1) / n_rows


def _curves_for_guest(
    guest: str, plan: Plan, lesson: Lesson, lumps: dict[str, Tally] | None
) -> tuple[dict[str, Curve | None], int]:
    """As many of the guest's strongest safe columns as its allowance permits, and what is left of that allowance."""
    kind, least = plan.label_kind, lesson.policy.min_class_count
    safe = {}
    for id in plan.columns[guest]:
        tally = lesson.tallies[guest][id]
        curve, strength = _curve(tally, kind, least)
        mixed_in_sample = (
            lumps is None
            or not _is_lumpy(tally.counts)
            or (id in lumps and minority(lumps[id].counts, lumps[id].sums, kind).min() >= least)
        )
        if mixed_in_sample and (curve is None or len(curve.weights) > 1):
            safe[id] = curve, strength, len(plan.rows) / tally.counts.sum()
    allowance, per_round, kept = float(lesson.policy.numbers_allowed(len(plan.rows))), 0, set[str]()
    for id, (curve, _, share_of_survey) in sorted(safe.items(), key=lambda item: -item[1][1]):
        # A curve sums over all surveyed rows, so it counts in proportion.
        told = len(curve.weights) * min(1.0, share_of_survey) if curve else 0
        width = min(len(curve.weights) - 1, _MOST_INDICATORS) if curve and kind == "multiclass" else 1
        needed = (per_round + width * plan.outputs) * _FEWEST_ROUNDS
        if len(kept) < lesson.guest_policies[guest].min_columns or needed <= allowance - told:
            kept.add(id)
            allowance, per_round = allowance - told, per_round + width * plan.outputs
    if unsafe := [id for id in plan.columns[guest] if id not in safe]:
        lesson.notes.append(f"Left out, since they would show '{guest}' the labels of a group: {', '.join(unsafe)}.")
    if len(kept) < len(safe):
        lesson.notes.append(
            f"{len(plan.rows):,} rows keep labels private for only {len(kept)} of {len(safe)} columns of '{guest}', "
            "so its strongest were used."
        )
    return {id: safe[id][0] for id in safe if id in kept}, int(allowance)


def _curve(tally: Tally, kind: LabelKind, min_class_count: int) -> tuple[Curve | None, float]:
    evidence = weigh(tally, kind, min_class_count)
    plain_number = tally.ordered == len(tally.counts) and not _is_lumpy(tally.counts)
    too_few = tally.counts.sum() < _ROWS_FOR_CURVED_NUMBERS or len(evidence.weights) < 3
    if plain_number and (too_few or kind == "multiclass"):
        return None, evidence.strength
    weights = np.zeros_like(evidence.weights) if kind == "multiclass" else evidence.weights
    return Curve(evidence.groups, weights, evidence.noise), evidence.strength


def _is_lumpy(counts: np.ndarray) -> bool:
    return bool(counts.max() > _LUMP * counts.sum())


def _is_sample(plan: Plan, cohort: Cohort) -> bool:
    return len(plan.rows) < len(cohort.training_rows)


def _lumps(seat: Seat, rows: np.ndarray, min_group: int) -> dict[str, tuple[np.ndarray, int, int]]:
    """Each lumpy column as two bins, its fullest and the rest. A mixed group can be pure within a sample."""
    cohort, lumps = seat.cohort, {}
    for column in seat.columns:
        counts = np.bincount(column.bins.assign(cohort.values(column, cohort.survey_rows)))
        rest = column.bins.assign(cohort.values(column, rows)) != counts.argmax()
        if _is_lumpy(counts) and min_group <= rest.sum() <= len(rest) - min_group:
            lumps[column.id] = rest.astype(np.int16), 2, 0
    return lumps


def _terms(seat: Seat, curves: dict[str, Curve | None], kind: LabelKind) -> list[Term]:
    return [
        term
        for column in seat.columns
        if column.id in curves
        for term in _column_terms(seat.cohort, column, curves[column.id], kind)
    ]


def _column_terms(cohort: Cohort, column: Column, curve: Curve | None, kind: LabelKind) -> list[Term]:
    straight: list[Term] = [LineTerm(column.name, column.line)] if column.line else []
    if curve is None or (straight and kind == "multiclass"):
        return straight
    values = cohort.values(column, cohort.survey_rows)
    groups = curve.groups[column.bins.assign(values)]
    counts = np.bincount(groups, minlength=len(curve.weights))
    if kind == "multiclass":
        tables = [
            np.arange(len(counts)) == group for group in np.argsort(-counts, kind="stable")[1 : 1 + _MOST_INDICATORS]
        ]
    elif column.line and not _is_bent(curve, counts, np.bincount(groups, column.line.apply(values)) / counts):
        return straight
    else:
        tables = [curve.weights]
    centred = [table - np.average(table, weights=counts) for table in tables]
    return [
        CurveTerm(column.name, column.bins, (table / spread)[curve.groups])
        for table in centred
        if (spread := np.sqrt(np.average(table**2, weights=counts))) > 1e-9
    ]


def _is_bent(curve: Curve, counts: np.ndarray, centres: np.ndarray) -> bool:
    """Whether the groups' weights stray from the best line through them materially, and by more than chance."""
    x, y = centres - np.average(centres, weights=counts), curve.weights - np.average(curve.weights, weights=counts)
    explained = counts @ y**2
    missed = explained - (counts @ (x * y)) ** 2 / max(counts @ x**2, 1e-12)
    freedom = max(len(counts) - 2, 1)
    by_chance = freedom + _BENT_SIGMAS * np.sqrt(2 * freedom)
    share = _BENT_SHARE if counts.sum() >= _ROWS_FOR_CURVED_NUMBERS else _BENT_SHARE_FEW_ROWS
    return bool(missed / curve.noise > by_chance and missed > share * explained)
