"""What a column tells about the label, from its tally alone, which is all that the host has of a guest's."""

import numpy as np

from vfl.data.labels import LabelKind
from vfl.features.evidence import weigh
from vfl.features.importance import looks_like_leak
from vfl.features.survey import Tally
from vfl.records import Record

_CHANCE_SIGMAS = 2.0


class GuestFeature(Record, frozen=True):
    guest: str
    id: str
    iv: float  # Information value for two classes; otherwise the share of the label's variance that it explains.
    leak: bool


def rate_guest(guest: str, tallies: dict[str, Tally], kind: LabelKind) -> list[GuestFeature]:
    """Best first."""
    rated = [
        GuestFeature(guest, id, weigh(tally, kind, 0).strength, looks_like_leak(signal(tally, kind), kind))
        for id, tally in tallies.items()
    ]
    return sorted(rated, key=lambda feature: -feature.iv)


def signal(tally: Tally, kind: LabelKind) -> float:
    """The share of the label's variance that the bins explain beyond chance; 0 if chance could well explain it all."""
    counts, n_rows = tally.counts, tally.counts.sum()
    overall = tally.sums.sum(axis=0) / n_rows
    variance = 1.0 if kind == "regression" else float((overall * (1 - overall)).sum())
    explained = (counts @ (tally.sums / counts[:, None] - overall) ** 2).sum() / n_rows / variance
    freedom, outputs = len(counts) - 1, max(len(overall) - 1, 1)
    beyond_chance = explained - freedom / n_rows
    return float(beyond_chance) if beyond_chance > _CHANCE_SIGMAS * np.sqrt(2 * freedom / outputs) / n_rows else 0.0
