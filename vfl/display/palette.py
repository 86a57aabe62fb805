"""One palette, after Okabe and Ito's colour-blind-safe set, in tones that read on light and on dark."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vfl.project.state import Dataset

HOST = "#2F86C8"
GUESTS = ("#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#A89F2B", "#8C6D5B")
ACCENT = FEDERATED = "#6C68E4"
MUTED = LOCAL = "#8B93A7"


def parties(dataset: Dataset) -> dict[str, str]:
    """Each party's colour by its name in the project, the host first."""
    return {dataset.host.name: HOST} | dict(zip((guest.name for guest in dataset.guests), cycle(GUESTS), strict=False))
