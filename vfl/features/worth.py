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

    def beyond_chance(explained: float, freedom: int) -> float:
        surplus = explained * n_rows - freedom
        spread = np.sqrt(2 * freedom / max(tally.sums.shape[1] - 1, 1))
        return float(surplus / n_rows) if surplus > _CHANCE_SIGMAS * spread else 0.0

    any_shape = beyond_chance((_excess(tally, kind) ** 2 / counts[:, None]).sum(), len(counts) - 1)
    return max(any_shape, beyond_chance((trend(tally, kind) ** 2).sum(), 1))


def trend(tally: Tally, kind: LabelKind) -> np.ndarray:
    """The correlation of a number's rank with the label, or with each class. Zeros for a text."""
    if tally.ordered < 2:
        return np.zeros(tally.sums.shape[1])
    counts = tally.counts[: tally.ordered]
    ranks = counts.cumsum() - counts / 2 - counts.sum() / 2
    return np.asarray(ranks @ _excess(tally, kind)[: tally.ordered] / np.sqrt(counts @ ranks**2))


def _excess(tally: Tally, kind: LabelKind) -> np.ndarray:
    """How far each bin's sums are from their share, for labels scaled to a total sum of squares of 1."""
    n_rows = tally.counts.sum()
    overall = tally.sums.sum(axis=0) / n_rows
    variance = 1.0 if kind == "regression" else float((overall * (1 - overall)).sum())
    return np.asarray((tally.sums - tally.counts[:, None] * overall) / np.sqrt(variance * n_rows))
