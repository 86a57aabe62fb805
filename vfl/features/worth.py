"""What a column tells about the label, from its tally alone, which is all that the host has of a guest's."""

import numpy as np

from vfl.data.labels import LabelKind
from vfl.features.evidence import weigh
from vfl.features.importance import looks_like_leak
from vfl.features.survey import Tally
from vfl.records import Record

_CHANCE_SIGMAS = 2.5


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
    """The share of the label's variance that the bins explain beyond chance; 0 if chance could well explain it all.

    A steady trend across ordered bins is tested too, since it shows in fewer rows than any other shape does.
    """
    counts, n_rows = tally.counts, tally.counts.sum()
    overall = tally.sums.sum(axis=0) / n_rows
    variance = 1.0 if kind == "regression" else float((overall * (1 - overall)).sum())
    excess = tally.sums - counts[:, None] * overall

    def beyond_chance(squares: float, freedom: int) -> float:
        surplus = squares / variance - freedom
        return (
            float(surplus / n_rows)
            if surplus > _CHANCE_SIGMAS * np.sqrt(2 * freedom / max(len(overall) - 1, 1))
            else 0.0
        )

    any_shape = beyond_chance((excess**2 / counts[:, None]).sum(), len(counts) - 1)
    if tally.ordered < 3:
        return any_shape
    ordered = counts[: tally.ordered]
    ranks = ordered.cumsum() - ordered / 2 - ordered.sum() / 2
    return max(any_shape, beyond_chance(((ranks @ excess[: tally.ordered]) ** 2).sum() / (ordered @ ranks**2), 1))
