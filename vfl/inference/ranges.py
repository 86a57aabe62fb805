"""The host's values and bins in their own units."""

from itertools import pairwise

import numpy as np
import pandas as pd

from vfl.data.binning import NumberBins
from vfl.data.encoding import Column
from vfl.data.features import Feature


def spell(value: object, feature: Feature) -> str:
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return "missing"
    if feature.kind == "date":
        return str(np.datetime64(int(np.floor(value)), "D"))
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def below(edge: float, feature: Feature) -> str:
    return "no (0)" if feature.flag else f"{'before' if feature.kind == 'date' else 'under'} {spell(edge, feature)}"


def at_least(edge: float, feature: Feature) -> str:
    return "yes (1)" if feature.flag else f"{spell(edge, feature)} or {'later' if feature.kind == 'date' else 'more'}"


def bin_names(column: Column, feature: Feature) -> list[str]:
    bins = column.bins
    if not isinstance(bins, NumberBins) or not len(bins.edges):
        return bins.labels()
    edges = bins.edges.tolist()
    middle = [f"{spell(low, feature)} to {below(high, feature)}" for low, high in pairwise(edges)]
    return [below(edges[0], feature), *middle, at_least(edges[-1], feature), "missing"][: bins.size]


def profile(columns: list[Column], schema: dict[str, Feature], pool: pd.DataFrame, top: np.ndarray) -> pd.DataFrame:
    """For each feature, the trait in which the `top` rows stand out most from the whole pool; the sharpest first."""
    traits = []
    for column in columns:
        values, feature, bins = pool[column.name], schema[column.name], column.bins
        members = {"missing": values.isna().to_numpy()}
        if isinstance(bins, NumberBins):
            numbers = values.to_numpy()
            members |= {below(edge, feature): numbers < edge for edge in bins.edges.tolist()}
            members |= {at_least(edge, feature): numbers >= edge for edge in bins.edges.tolist()}
        else:
            members |= {category: (values == category).to_numpy() for category in bins.categories}
        shares = {
            trait: (np.count_nonzero(has[top]) / len(top), np.count_nonzero(has) / len(has))
            for trait, has in members.items()
        }
        trait, (among_top, among_all) = max(shares.items(), key=lambda item: item[1][0] - item[1][1])
        if among_top > among_all:
            traits.append((column.name, trait, among_top, among_all, among_top / among_all))
    traits.sort(key=lambda row: row[3] - row[2])
    return pd.DataFrame(traits, columns=["feature", "trait", "top", "all", "lift"])
