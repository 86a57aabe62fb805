"""One palette, after Okabe and Ito's colour-blind-safe set, in tones that read on light and on dark."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vfl.data.labels import LabelSpec
    from vfl.project.state import Dataset

HOST = "#2F86C8"
GUESTS = ("#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#A89F2B", "#8C6D5B")
ACCENT = FEDERATED = "#6C68E4"
MUTED = LOCAL = "#8B93A7"
# The outcome is the host's, so it is drawn in the host's blue. The first partners' colours are the last to be borrowed.
_CLASSES = ("#B4BAC8", HOST, *GUESTS[3:1:-1], *GUESTS[:3:-1], *GUESTS[:2])
_LOW_TO_HIGH = ("#C9CED9", "#9CC6E8", HOST, "#1D5A8C")


def parties(dataset: Dataset) -> dict[str, str]:
    """Each party's colour by its name in the project, the host first."""
    return {dataset.host.name: HOST} | dict(zip((guest.name for guest in dataset.guests), cycle(GUESTS), strict=False))


def outcomes(label: LabelSpec, count: int) -> list[str]:
    """A colour for each class, or for each of `count` bands of a number."""
    if label.classes:
        return [_CLASSES[place % len(_CLASSES)] for place in range(count)]
    return [_LOW_TO_HIGH[round(place * (len(_LOW_TO_HIGH) - 1) / max(1, count - 1))] for place in range(count)]
