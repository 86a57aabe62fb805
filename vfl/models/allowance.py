"""What a guest may hear of the labels for a linear model: which of its columns take part, and a curve for each.

A guest can solve for labels from sums over groups that it knows. So no group is nearly pure, curves are noised, and the
sums stay far fewer than both the rows and the rarest class: few positives take few equations to find.
"""

import hashlib
from dataclasses import dataclass

import numpy as np

from vfl import records
from vfl.crypto.randomness import Stream
from vfl.data.labels import LabelKind
from vfl.features.evidence import Evidence, minority, weigh
from vfl.features.survey import Tally
from vfl.models.fitting import Lesson, Plan
from vfl.records import Record

ROWS_FOR_CURVED_NUMBERS = 1000
MOST_INDICATORS = 8

_POSITIVES_FOR_CURVED_NUMBERS = 100
_LUMP = 1 / 3  # A bin this full leaves "the rest" as a group that a gradient describes.


class Curve(Record, frozen=True):
    groups: np.ndarray
    weights: np.ndarray
    noise: float


@dataclass(frozen=True)
class _Candidate:
    curve: Curve | None
    strength: float
    width: int  # Its encoded columns.
    told: float  # The numbers in its curve. A curve sums over all surveyed rows, so it counts in proportion.
    is_cover: bool

    @property
    def sums(self) -> float:
        """Independent ones. Gradients repeat the same sums of labels in every round, and a curve implies two."""
        return self.width + max(0.0, self.told - 2)


def curves_for_guest(
    guest: str, plan: Plan, lesson: Lesson, lumps: dict[str, Tally] | None, fewest_rounds: int
) -> tuple[dict[str, Curve | None], int]:
    """As many of the guest's strongest safe columns as it may hear of, and the numbers left for its gradients."""
    policy, n_rows, safe = lesson.guest_policies[guest], len(plan.rows), _safe_columns(guest, plan, lesson, lumps)
    numbers = float(lesson.policy.numbers_allowed(n_rows))
    sums = float(lesson.policy.sums_allowed(_telling_rows(lesson, plan.rows)))
    kept, covers, width = set[str](), set[str](), 0
    for id, column in sorted(safe.items(), key=lambda item: -item[1].strength):
        lacking = max(0, policy.min_columns - len(kept))
        wider = width + column.width
        fits = wider * plan.outputs * fewest_rounds <= numbers - column.told
        if column.is_cover and not lacking:
            covers.add(id)
        elif (
            (lacking or fits) and column.sums <= sums - max(0, lacking - 1) and wider * policy.rows_per_column <= n_rows
        ):
            kept.add(id)
            numbers, sums, width = numbers - column.told, sums - column.sums, wider
    if unused := [id for id in plan.columns[guest] if id not in safe or id in covers]:
        lesson.notes.append(
            f"Left out, since they tell nothing or would show '{guest}' the labels of a group: {', '.join(unused)}."
        )
    if len(kept) < len(safe) - len(covers):
        lesson.notes.append(
            f"To protect the labels of these {n_rows:,} rows, only the strongest {len(kept)} of the "
            f"{len(safe) - len(covers)} columns of '{guest}' were used."
        )
    return {id: safe[id].curve for id in safe if id in kept}, int(numbers)


def curve_of(tally: Tally, evidence: Evidence, kind: LabelKind) -> Curve | None:
    """None for a number that stays a line whatever its bins say."""
    n_rows, positives = tally.counts.sum(), tally.sums[:, 0].sum()
    too_few = n_rows < ROWS_FOR_CURVED_NUMBERS or len(evidence.weights) < 3
    too_few |= kind == "binary" and min(positives, n_rows - positives) < _POSITIVES_FOR_CURVED_NUMBERS
    if tally.ordered == len(tally.counts) and not is_lumpy(tally.counts) and (too_few or kind == "multiclass"):
        return None
    weights = np.zeros_like(evidence.weights) if kind == "multiclass" else evidence.weights
    return Curve(evidence.groups, weights, evidence.noise)


def is_lumpy(counts: np.ndarray) -> bool:
    return bool(counts.max() > _LUMP * counts.sum())


def _safe_columns(guest: str, plan: Plan, lesson: Lesson, lumps: dict[str, Tally] | None) -> dict[str, _Candidate]:
    kind, least, safe = plan.label_kind, lesson.policy.min_class_count, {}
    # Keyed by the labels, which no guest knows, the noise is the same in every run and load, so it cannot average out.
    secret = hashlib.sha256(lesson.labels.tobytes()).digest()
    for id in plan.columns[guest]:
        tally = lesson.tallies[guest][id]
        evidence = weigh(tally, kind, least, Stream(hashlib.sha256(secret + records.encode(tally)).digest()))
        curve = curve_of(tally, evidence, kind)
        mixed_in_sample = (
            lumps is None
            or not is_lumpy(tally.counts)
            or (id in lumps and minority(lumps[id].counts, lumps[id].sums, kind).min() >= least)
        )
        groups = len(curve.weights) if curve else 0
        if mixed_in_sample and groups != 1:
            safe[id] = _Candidate(
                curve,
                evidence.strength,
                width=min(groups - 1, MOST_INDICATORS) if curve and kind == "multiclass" and tally.ordered < 2 else 1,
                told=groups * min(1.0, len(plan.rows) / tally.counts.sum()),
                # A flag is left out when it is nearly pure, so also when it is useless: its absence says neither.
                is_cover=len(tally.counts) == 2 and evidence.is_flat,
            )
    return safe


def _telling_rows(lesson: Lesson, rows: np.ndarray) -> int:
    """The size of the rarest class. For a number it is rows over kurtosis, which comes to the same for a rare event."""
    labels = lesson.labels[rows]
    if lesson.label.classes:
        return int(np.bincount(labels.astype(np.intp), minlength=len(lesson.label.classes)).min())
    squares = (labels - labels.mean()) ** 2
    return int(squares.sum() ** 2 / max(squares @ squares, 1e-12))
