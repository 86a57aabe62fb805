"""Label-free views of a party's own columns, as centred vectors of length 1, whose dot products are correlations."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.federation.cohort import Cohort

_MOST_INDICATORS = 4


def numbers_among(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if column.line]


def standardised(cohort: Cohort, columns: Sequence[Column], rows: np.ndarray) -> np.ndarray:
    """Numbers as they are, outliers included, with missing values at the mean."""
    matrix = np.empty((len(rows), len(columns)), order="F")
    for place, column in enumerate(columns):
        matrix[:, place] = unit_vector(cohort.values(column, rows).to_numpy(np.float64))
    return matrix


def unit_vector(values: np.ndarray) -> np.ndarray:
    """All zeros, if the values do not vary."""
    present = ~np.isnan(values)
    if not present.any() or np.ptp(values[present]) == 0:
        return np.zeros(len(values))
    scaled = values / np.abs(values[present]).max()  # Squares of very large amounts would overflow.
    centred = np.where(present, scaled - scaled[present].mean(), 0.0)
    return centred / float(np.linalg.norm(centred))


def pattern(column: Column, values: pd.Series, min_group: int) -> np.ndarray:
    """Orthonormal vectors for a number's ranks, or for a text's commonest categories.

    Ranks are indifferent to outliers and units. A distinction that fewer than `min_group` rows make is left out, so
    the result may have no vector at all.
    """
    if column.line:
        ranks = values.rank().to_numpy(np.float64)
        varied = values.count() - values.value_counts().to_numpy().max(initial=0) >= min_group
        return unit_vector(ranks)[:, None] if varied else np.empty((len(values), 0))
    codes = column.bins.assign(values)
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[:_MOST_INDICATORS]
    common = common[(counts[common] >= min_group) & (len(codes) - counts[common].cumsum() >= min_group)]
    indicators = (codes[:, None] == common).astype(np.float64)
    return np.linalg.qr(indicators - indicators.mean(axis=0)).Q


def side_by_side(blocks: Sequence[np.ndarray], n_rows: int) -> np.ndarray:
    return np.column_stack([np.empty((n_rows, 0)), *blocks])
