"""Suggesting a selection: columns in order of what each adds to the ones before it, until little is left to add."""

from dataclasses import dataclass

import numpy as np

from vfl.data.labels import LabelKind
from vfl.features.redundancy import COPY, Redundancy
from vfl.features.survey import Tally
from vfl.features.worth import signal, trend
from vfl.federation.messages import HOST

Key = tuple[str, str]  # Party and id.

_EXACT_COPY = 0.99
_LEAST_GAIN = 0.0005  # Of what the columns before it explain.
_CHANCE = 4.0  # A gain of this over the rows is two standard errors.
_DOUBT = 2.25  # A column that tells nothing alone must add this many times more.
_RIDGE = 0.05  # The correlations are rounded, and from a sample.
_AS_GOOD = 0.8  # A copy may replace a column only if it has this share of its signal.


@dataclass(frozen=True)
class Advice:
    kept: list[Key]
    reasons: dict[Key, str]  # Why each other column is left out.


def advise(
    tallies: dict[Key, Tally], kind: LabelKind, leaks: set[Key], redundancy: Redundancy, minimums: dict[str, int]
) -> Advice:
    """`minimums` gives the fewest columns that each guest sells, unless it sells none."""
    keys = list(tallies)
    value = np.array([signal(tally, kind) for tally in tallies.values()])
    covered = _for_all(keys, redundancy, redundancy.covered())
    reasons = {key: "looks like a leak of the label" for key in keys if key in leaks}
    free = np.array([party == HOST and (party, id) not in leaks for party, id in keys], bool)
    for place, key in enumerate(keys):
        originals = np.flatnonzero(free & (covered[place] >= COPY**2) & (value >= _AS_GOOD * value[place]))
        if key[0] != HOST and len(originals):
            reasons.setdefault(key, f"a copy of your column '{keys[originals[0]][1]}'")

    correlation = _for_all(keys, redundancy, redundancy.correlation)
    eligible = np.array([key not in reasons for key in keys], bool)
    kept = _forward(list(tallies.values()), kind, value, eligible, correlation, _remainders(keys, covered))
    for guest, minimum in minimums.items():
        count = sum(keys[place][0] == guest for place in kept)
        spare = [
            place
            for place in np.lexsort((-value, ~eligible)).tolist()
            if keys[place][0] == guest and place not in kept and keys[place] not in leaks
        ]
        if 0 < count < minimum <= count + len(spare):
            kept += spare[: minimum - count]
        elif 0 < count < minimum:
            reasons |= {key: f"its owner sells no fewer than {minimum}" for key in keys if key[0] == guest}
            kept = [place for place in kept if keys[place][0] != guest]

    for place, key in enumerate(keys):
        if place in kept:
            reasons.pop(key, None)
        elif not value[place]:
            reasons.setdefault(key, "tells no more about the label than chance would")
        elif key not in reasons:
            alike = sorted((covered[place, other], keys[other][1]) for other in kept if covered[place, other] >= 0.5)
            reasons[key] = f"mostly repeats '{alike[-1][1]}'" if alike else "adds little to the others"
    return Advice([keys[place] for place in kept], reasons)


def _for_all(keys: list[Key], redundancy: Redundancy, compared: np.ndarray) -> np.ndarray:
    """A column that was not compared counts as new."""
    places = [keys.index(column) for column in redundancy.columns]
    whole = np.eye(len(keys))
    whole[np.ix_(places, places)] = compared
    return whole


def _remainders(keys: list[Key], covered: np.ndarray) -> np.ndarray:
    """Entry (i, j) is what is left of column i's spread beside column j. Nothing is left of another party's copy.

    Within a party only an exact copy goes: what sets two strong, similar columns apart often beats a weak column.
    """
    parties = np.array([party for party, _ in keys])
    copies = covered >= np.where(parties[:, None] == parties, _EXACT_COPY, COPY**2)
    return np.where(copies, 0.0, np.sqrt(1 - covered))


def _forward(
    tallies: list[Tally],
    kind: LabelKind,
    signals: np.ndarray,
    eligible: np.ndarray,
    correlation: np.ndarray,
    remainders: np.ndarray,
) -> list[int]:
    """Forward regression on the columns' ranks. What a column tells beyond its trend fades with each one like it."""
    trends = np.array([trend(tally, kind) for tally in tallies])
    bends = (signals - (trends**2).sum(axis=1)).clip(min=0)
    has_trend = trends.any(axis=1)
    gram = correlation * np.outer(has_trend, has_trend)
    np.fill_diagonal(gram, 1 + _RIDGE)
    chance, doubts = _CHANCE / tallies[0].counts.sum(), np.where(signals > 0, 1.0, _DOUBT)
    order, explained = list[int](), 0.0
    while True:
        spreads = np.diag(gram).clip(min=_RIDGE)
        gains = (trends**2).sum(axis=1) / spreads + bends
        worthwhile = eligible & (gains >= doubts * max(chance, _LEAST_GAIN * explained))
        if not worthwhile.any():
            return order
        order.append(best := int((gains * worthwhile).argmax()))
        explained += gains[best]
        slopes = gram[:, best] / spreads[best]
        trends, gram = trends - np.outer(slopes, trends[best]), gram - np.outer(slopes, gram[best])
        bends, eligible = bends * remainders[:, best], eligible & (remainders[:, best] > 0)
