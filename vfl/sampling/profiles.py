"""What sets each cluster apart from the whole set: a distance and a distribution for each feature, and a sentence."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.sampling.atlas import Atlas
from vfl.sampling.quality import amount

_BARS = 16
_NOTABLE = 0.25  # Standard deviations.
_CATEGORY_GAP = 2**0.5  # How far apart two categories are in the feature space.


@dataclass(frozen=True)
class Contrast:
    """One feature in every cluster."""

    name: str
    distances: np.ndarray  # For each cluster: the Wasserstein distance from the whole set, in standard deviations.
    bars: list[str]
    counts: np.ndarray  # Clusters × bars.
    ends: tuple[str, str] | None  # Of the axis, if the bars are equal ranges of a number.
    traits: list[str]  # For each cluster, a phrase that follows "have".


def contrasts(atlas: Atlas, dates: Collection[str] = ()) -> list[Contrast]:
    """Measured on the rows that the clusters were fitted on. `dates` names the columns that hold days."""
    cluster_of = atlas.cluster_of[: len(atlas.head)]
    members = cluster_of == np.arange(len(atlas.clusters))[:, None]
    return [
        _number(column, atlas.head[column.name], members, _day if column.name in dates else amount)
        if column.line
        else _category(column, atlas.head[column.name], members)
        for column in atlas.space.columns
    ]


def describe(features: list[Contrast], cluster: int) -> str:
    ranked = sorted(features, key=lambda feature: -feature.distances[cluster])
    traits = [feature.traits[cluster] for feature in ranked[:2] if feature.distances[cluster] >= _NOTABLE]
    return f"These customers have {' and '.join(traits)}." if traits else "These customers are much like the rest."


def wasserstein(values: np.ndarray, members: np.ndarray) -> np.ndarray:
    """For each row of flags: the area between its members' distribution function and that of all the values."""
    order = np.argsort(values)
    reached = members[:, order].cumsum(axis=1, dtype=np.int32)
    gaps = reached[:, :-1] / reached[:, -1:].clip(min=1) - np.arange(1, len(values)) / len(values)
    distances: np.ndarray = np.einsum("ij,j->i", np.abs(gaps), np.diff(values[order]))
    return distances


def _number(column: Column, values: pd.Series, members: np.ndarray, spell: Callable[[float], str]) -> Contrast:
    assert column.line
    numbers = values.to_numpy(np.float64)
    missing = np.isnan(numbers)
    scaled = column.line.apply(values)
    shifts, absent = wasserstein(scaled, members), (members & missing).sum(axis=1) / members.sum(axis=1).clip(min=1)

    def trait(flags: np.ndarray, shift: float, share: float) -> str:
        own = numbers[flags & ~missing]
        if abs(share - missing.mean()) > shift or not len(own):
            return _share_trait(f"a missing {column.name}", share, missing.mean())
        # The distance is at least the gap between the means; what is left of it comes from the spread.
        moved = abs(scaled[flags].mean() - scaled.mean()) > shift / 2
        return (_level_trait if moved else _spread_trait)(column.name, own, numbers[~missing], spell)

    traits = [*map(trait, members, shifts, absent)]
    distinct = np.unique(numbers[~missing])
    if len(distinct) <= _BARS:
        codes, bars = np.searchsorted(distinct, numbers), [spell(value) for value in distinct]
        ends = (bars[0], bars[-1]) if bars else ("", "")
    else:
        low, high = np.quantile(numbers[~missing], [0.01, 0.99])
        edges = _edges(low, high) if low < high else _edges(distinct[0], distinct[-1])
        codes = np.searchsorted(edges[1:-1], numbers, side="right")
        bars = [f"under {spell(edges[1])}", *(f"from {spell(edge)}" for edge in edges[1:-1])]
        ends = spell(edges[0]), spell(edges[-1])
    if missing.any():
        codes, bars, ends = np.where(missing, len(bars), codes), [*bars, "missing"], (ends[0], f"{ends[1]}, missing")
    distances = shifts + np.abs(absent - missing.mean())
    return Contrast(column.name, distances, bars, _tally(codes, len(bars), members), ends, traits)


def _category(column: Column, values: pd.Series, members: np.ndarray) -> Contrast:
    bars = ["present", "missing"] if column.bins.ordered else column.bins.labels()
    counts = _tally(column.bins.assign(values), len(bars), members)
    shares, overall = counts / counts.sum(axis=1, keepdims=True).clip(min=1), counts.sum(axis=0) / counts.sum()
    traits = [
        _share_trait(f"{column.name} “{bars[top]}”", row[top], overall[top])
        for row, top in zip(shares, (shares - overall).argmax(axis=1), strict=True)
    ]
    # With every two categories equally far apart, the Wasserstein distance is that gap times the share that must move.
    return Contrast(column.name, _CATEGORY_GAP * np.abs(shares - overall).sum(axis=1) / 2, bars, counts, None, traits)


def _edges(low: float, high: float) -> np.ndarray:
    """Up to `_BARS` equal ranges with round edges. The first and the last also take what lies beyond."""
    unit = 10 ** np.floor(np.log10((high - low) / _BARS))
    step = np.ceil((high - low) / _BARS / unit) * unit
    edges: np.ndarray = round(low / unit) * unit + step * np.arange(np.ceil((high - low) / step) + 1)
    return edges


def _tally(codes: np.ndarray, size: int, members: np.ndarray) -> np.ndarray:
    return np.array([np.bincount(codes[flags], minlength=size) for flags in members])


def _level_trait(name: str, own: np.ndarray, everyone: np.ndarray, spell: Callable[[float], str]) -> str:
    here, overall, how = float(np.median(own)), float(np.median(everyone)), "typically"
    if spell(here) == spell(overall):
        here, overall, how = float(own.mean()), float(everyone.mean()), "on average"
    more, less = ("later", "earlier") if spell is _day else ("higher", "lower")
    return f"{more if here > overall else less} {name} ({how} {spell(here)}, against {spell(overall)} overall)"


def _spread_trait(name: str, own: np.ndarray, everyone: np.ndarray, spell: Callable[[float], str]) -> str:
    low, high = np.quantile(own, [0.1, 0.9])
    narrower = high - low < np.ptp(np.quantile(everyone, [0.1, 0.9]))
    return f"a {'narrower' if narrower else 'wider'} range of {name} (mostly {spell(low)} to {spell(high)})"


def _share_trait(what: str, share: float, overall: float) -> str:
    return f"{what} {'more' if share > overall else 'less'} often ({share:.0%}, against {overall:.0%} overall)"


def _day(days: float) -> str:
    return str(np.datetime64(round(days), "D"))
