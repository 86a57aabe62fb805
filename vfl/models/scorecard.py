"""Agreeing on a linear model's encoded columns, like a credit scorecard.

The host turns each column's tally into a curve, a weight for each group of bins, and sends each guest its own. A number
that follows the label in a straight line stays a line; any other column becomes its curve.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.data.encoding import Column
from vfl.data.labels import LabelKind
from vfl.errors import InputError
from vfl.features.evidence import weigh
from vfl.features.products import MOST_LEVERAGE
from vfl.features.survey import Tally, tally_guest, tally_host
from vfl.federation.cohort import Cohort
from vfl.federation.cross import Protection
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy, strictest
from vfl.models.allowance import MOST_INDICATORS, ROWS_FOR_CURVED_NUMBERS, Curve, curve_of, curves_for_guest, is_lumpy
from vfl.models.exposure import exposing_columns, narrowed
from vfl.models.fitting import Lesson, Plan, Seat
from vfl.models.terms import CurveTerm, LineTerm, Term

_FEWEST_ROUNDS = 6
_MOST_GUEST_LEVERAGE = 0.45  # A label has few values, so even the sum of two rows' residuals could show them.
# A curve replaces a line that clearly misses this share of what the bins explain. Few rows make few, coarse bins.
_BENT_SHARE, _BENT_SHARE_FEW_ROWS = 0.03, 0.3
_BENT_SIGMAS = 5.0


class Curves(Message, frozen=True):
    """The columns to use, by id. One without a curve stays a line."""

    release: ClassVar[Release] = Release.GROUP_SUMS
    columns: dict[str, Curve | None]


class Width(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    terms: int
    withheld: int  # Terms that would have singled out a row.
    directions: int  # How many independent scores it gives for a customer, at most.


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
        return encoded(self.terms, cohort, rows)

    def for_scoring(self, seat: Seat, weights: np.ndarray) -> np.ndarray:
        """A guest with few columns for the number of classes gives fewer independent scores than it fitted."""
        if not seat.policy or not 0 < (most := _directions(self.terms, seat.policy)) < weights.shape[1] - 1:
            return weights
        return narrowed(weights, self.matrix(seat.cohort, seat.cohort.survey_rows), most)


async def agree_on_design(net: Net, protection: Protection, plan: Plan, seat: Seat, *, shows_gradients: bool) -> Design:
    """With `shows_gradients` every party sees its gradient in each round; without, only its final weights."""
    if seat.lesson:
        return await _design_host(net, protection, plan, seat, seat.lesson, shows_gradients)
    policy, cohort, row_sets = seat.policy, seat.cohort, [plan.rows]
    assert policy
    if _is_sample(plan, cohort):
        await tally_guest(net, protection, plan.rows, _lumps(seat, plan.rows, policy.min_group))
        # A run on all rows, less this one, sums over the rows that the sample leaves out.
        row_sets.append(np.setdiff1d(cohort.training_rows, plan.rows, assume_unique=True))
    terms = offered = _terms(seat, (await net.receive(HOST, Curves)).columns, plan.label_kind)
    for rows in row_sets:
        terms = _without_exposing(terms, cohort, rows, _MOST_GUEST_LEVERAGE)
    withheld, directions = len(offered) - len(terms), _directions(terms, policy)
    terms = terms if directions > 0 else []
    policy.check_width(len(plan.rows), len(terms))
    net.send(HOST, Width(len(terms), withheld, directions))
    agreed = await net.receive(HOST, Agreed)
    return Design(terms, agreed.widths, agreed.rounds, agreed.ridge)


async def _design_host(
    net: Net, protection: Protection, plan: Plan, seat: Seat, lesson: Lesson, shows_gradients: bool
) -> Design:
    kind, n_rows = plan.label_kind, len(plan.rows)
    lumps = {}
    if _is_sample(plan, seat.cohort):
        lumps = await tally_host(net, protection, plan.rows, lesson.label, lesson.labels[plan.rows])
    allowances, fewest_rounds = {}, _FEWEST_ROUNDS if shows_gradients else 1
    for guest in net.roster.guests:
        curves, allowances[guest] = curves_for_guest(guest, plan, lesson, lumps.get(guest), fewest_rounds)
        net.send(guest, Curves(curves))
    terms = own_terms(seat, lesson.tallies[HOST], kind)
    if net.roster.guests and shows_gradients:
        terms = _safe_for_guests(terms, plan, seat, lesson)
    answers = await net.gather(Width)
    widths = {guest: answer.terms for guest, answer in answers.items()}
    if widths and not any(widths.values()):
        raise InputError(
            "No guest has enough columns that are safe to use on these rows. Use more rows, above all with the rarest "
            "label, or more of the guests' columns."
        )
    lesson.notes.extend(note for guest, answer in answers.items() for note in _notes_on(guest, answer, plan.outputs))
    rounds = min(
        (allowances[guest] // (width * plan.outputs) for guest, width in widths.items() if width), default=10**6
    )
    if rounds < 1 + shows_gradients:
        other = "secret sharing, which tells the guests less" if rounds else "boosted trees"
        raise InputError(
            f"{n_rows:,} training rows are too few to keep labels like these private. Use more rows, or {other}."
        )
    widths[HOST] = len(terms)
    # Parties that see their gradients tune the penalty from there, and on a sample the heavier one does better.
    is_light = not shows_gradients and not _is_sample(plan, seat.cohort)
    agreed = Agreed(widths, rounds, _ridge(sum(widths.values()), n_rows, kind, is_light=is_light))
    net.broadcast(agreed)
    return Design(terms, widths, agreed.rounds, agreed.ridge)


def own_terms(seat: Seat, tallies: dict[str, Tally], kind: LabelKind) -> list[Term]:
    """The host's terms. No guest hears of them, so its groups may be pure."""
    curves = {one.id: curve_of(tallies[one.id], weigh(tallies[one.id], kind, 0), kind) for one in seat.columns}
    return _terms(seat, curves, kind)


def _safe_for_guests(terms: list[Term], plan: Plan, seat: Seat, lesson: Lesson) -> list[Term]:
    """The host's gradient sums the guests' row scores, so its own terms must be few and single out no row."""
    most = len(plan.rows) // strictest(lesson.guest_policies[guest] for guest in plan.columns).rows_per_column
    kept = terms
    if len(terms) > most:
        strengths = {one.name: weigh(lesson.tallies[HOST][one.id], plan.label_kind, 0).strength for one in seat.columns}
        kept = sorted(terms, key=lambda term: -strengths[term.name])[:most]
    kept = _without_exposing(kept, seat.cohort, plan.rows, MOST_LEVERAGE)
    if len(kept) < len(terms):
        lesson.notes.append(
            f"To protect the guests' scores on these {len(plan.rows):,} rows, the joint model uses {len(kept)} of your "
            f"{len(terms)} encoded columns."
        )
    return kept


def _without_exposing(terms: list[Term], cohort: Cohort, rows: np.ndarray, most_leverage: float) -> list[Term]:
    exposing = exposing_columns(encoded(terms, cohort, rows), most_leverage)
    return [term for index, term in enumerate(terms) if index not in exposing]


def _directions(terms: list[Term], policy: GuestPolicy) -> int:
    """Scores hide as much of a guest's columns as one score over its minimum number does."""
    return len({term.name for term in terms}) - policy.min_columns + 1


def _notes_on(guest: str, answer: Width, outputs: int) -> list[str]:
    if not answer.terms:
        return [f"'{guest}' sat out: too few of its columns are safe to use on these rows."]
    notes = []
    if answer.withheld:
        notes.append(f"'{guest}' left out {answer.withheld} of its encoded columns, which could single out a customer.")
    if answer.directions < outputs - 1:
        notes.append(
            f"'{guest}' has too few columns to score {outputs} classes apart without giving the columns away, so its "
            "scores are simplified. Boosted trees have no such limit."
        )
    return notes


def encoded(terms: list[Term], cohort: Cohort, rows: np.ndarray) -> np.ndarray:
    matrix = np.empty((len(rows), len(terms)), order="F")
    positions = cohort.positions[rows]
    for index, term in enumerate(terms):
        matrix[:, index] = term.apply(cohort.table.features[term.name].take(positions))
    return matrix


def _ridge(n_terms: int, n_rows: int, kind: LabelKind, *, is_light: bool) -> float:
    """Terms over rows is best if all terms share a modest signal. A strong signal needs less."""
    if kind != "binary":
        return 0.1 * max(n_terms, 1) / n_rows
    return 2 * (math.sqrt(max(n_terms, 1)) if is_light else max(n_terms, 1)) / n_rows


def _is_sample(plan: Plan, cohort: Cohort) -> bool:
    return len(plan.rows) < len(cohort.training_rows)


def _lumps(seat: Seat, rows: np.ndarray, min_group: int) -> dict[str, tuple[np.ndarray, int, int]]:
    """Each lumpy column as two bins, its fullest and the rest. A mixed group can be pure within a sample."""
    cohort, lumps = seat.cohort, {}
    for column in seat.columns:
        counts = np.bincount(column.bins.assign(cohort.values(column, cohort.survey_rows)))
        rest = column.bins.assign(cohort.values(column, rows)) != counts.argmax()
        if is_lumpy(counts) and min_group <= rest.sum() <= len(rest) - min_group:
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
            np.arange(len(counts)) == group for group in np.argsort(-counts, kind="stable")[1 : 1 + MOST_INDICATORS]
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
    share = _BENT_SHARE if counts.sum() >= ROWS_FOR_CURVED_NUMBERS else _BENT_SHARE_FEW_ROWS
    return bool(missed / curve.noise > by_chance and missed > share * explained)
