"""Suggesting a selection: columns in order of what each adds to the ones before it, until little is left to add."""

from dataclasses import dataclass

import numpy as np

from vfl.features.redundancy import COPY, Redundancy
from vfl.federation.messages import HOST

Key = tuple[str, str]  # Party and id.

_EXACT_COPY = 0.99
_ENOUGH = 0.96  # Of all that the columns add.
_AS_GOOD = 0.8  # A copy may replace a column only if it has this share of its signal.


@dataclass(frozen=True)
class Advice:
    kept: list[Key]
    reasons: dict[Key, str]  # Why each other column is left out.


def advise(signals: dict[Key, float], leaks: set[Key], redundancy: Redundancy, minimums: dict[str, int]) -> Advice:
    """`minimums` gives the fewest columns that each guest sells, unless it sells none."""
    keys = list(signals)
    value, covered = np.array(list(signals.values())), _covered(keys, redundancy)
    reasons = {key: "looks like a leak of the label" for key in keys if key in leaks}
    free = np.array([party == HOST and (party, id) not in leaks for party, id in keys], bool)
    for place, key in enumerate(keys):
        originals = np.flatnonzero(free & (covered[place] >= COPY**2) & (value >= _AS_GOOD * value[place]))
        if key[0] != HOST and len(originals):
            reasons.setdefault(key, f"a copy of your column '{keys[originals[0]][1]}'")
        if not value[place]:
            reasons.setdefault(key, "tells no more about the label than chance would")

    order, gains = _by_gain(value * [key not in reasons for key in keys], _remainders(keys, covered))
    needed = int(np.searchsorted(np.cumsum(gains), _ENOUGH * sum(gains))) + 1
    kept = order[:needed]
    for guest, minimum in minimums.items():
        count = sum(keys[place][0] == guest for place in kept)
        spare = [
            place
            for place in dict.fromkeys([*order, *np.argsort(-value, kind="stable").tolist()])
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
        elif key not in reasons:
            alike = sorted((covered[place, other], keys[other][1]) for other in kept if covered[place, other] >= 0.5)
            reasons[key] = f"mostly repeats '{alike[-1][1]}'" if alike else "adds little to the others"
    return Advice([keys[place] for place in kept], reasons)


def _covered(keys: list[Key], redundancy: Redundancy) -> np.ndarray:
    """A column that was not compared counts as new."""
    places = [keys.index(column) for column in redundancy.columns]
    covered = np.eye(len(keys))
    covered[np.ix_(places, places)] = redundancy.covered()
    return covered


def _remainders(keys: list[Key], covered: np.ndarray) -> np.ndarray:
    """Entry (i, j) is what is left of column i's spread beside column j. Nothing is left of another party's copy.

    Within a party only an exact copy goes: what sets two strong, similar columns apart often beats a weak column.
    """
    parties = np.array([party for party, _ in keys])
    copies = covered >= np.where(parties[:, None] == parties, _EXACT_COPY, COPY**2)
    return np.where(copies, 0.0, np.sqrt(1 - covered))


def _by_gain(value: np.ndarray, remainders: np.ndarray) -> tuple[list[int], list[float]]:
    """A column's gain is on the scale of a correlation: the root of the signal that the chosen columns leave it."""
    order: list[int] = []
    gains: list[float] = []
    left = value.copy()
    while left.max(initial=0) > 0:
        best = int(left.argmax())
        order.append(best)
        gains.append(float(np.sqrt(left[best])))
        left *= remainders[:, best]
    return order, gains
