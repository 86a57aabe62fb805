"""What a party learns about each of its own columns from the training rows, without any label."""

import numpy as np
import pandas as pd

from vfl.data.binning import NumberBins, TextBins, fit_bins
from vfl.records import Record

_MOST_NUMBER_BINS = 12
_MOST_TEXT_BINS = 32
_ROWS_PER_BIN = 150
_REACH = 5.0  # Standard deviations. No outlier may dominate a sum that another party sees.


class Line(Record, frozen=True):
    """A number on a standard scale: outliers pulled in, missing values at the mean."""

    low: float
    high: float
    mean: float
    spread: float

    def apply(self, values: pd.Series) -> np.ndarray:
        scaled: np.ndarray = (np.clip(values.to_numpy(np.float64), self.low, self.high) - self.mean) / self.spread
        scaled[np.isnan(scaled)] = 0.0
        return scaled


class Column(Record, frozen=True):
    id: str  # The host's ids are its column names. A guest's are anonymous, and all that crosses.
    name: str
    bins: NumberBins | TextBins
    line: Line | None  # None for text, and for a number whose only information is whether it is missing.


class SetAside(Record, frozen=True):
    id: str
    reason: str


def fit_column(id: str, name: str, values: pd.Series, min_group: int) -> Column | SetAside:
    is_text = isinstance(values.dtype, pd.CategoricalDtype)
    most_bins = _MOST_TEXT_BINS if is_text else int(np.clip(len(values) // _ROWS_PER_BIN, 4, _MOST_NUMBER_BINS))
    bins = fit_bins(values, most_bins, min_group)
    if bins.size < 2:
        return SetAside(id, _why_useless(values, min_group))
    line = _fit_line(values.to_numpy(np.float64)) if bins.ordered > 1 else None
    return Column(id, name, bins, line)


def _fit_line(numbers: np.ndarray) -> Line:
    numbers = numbers[~np.isnan(numbers)]
    # Start from the values that are not wild, so that one 1e12 cannot set the scale for the rest.
    first, last = np.quantile(numbers, [0.01, 0.99])
    inner = np.clip(numbers, first, last) if first < last else numbers
    unit = np.abs(inner).max()  # Squares of very large amounts would overflow.
    reach = _REACH * (inner / unit).std() * unit
    low, high = min(first, inner.mean() - reach), max(last, inner.mean() + reach)
    if first == last:
        low, high = numbers.min(), numbers.max()
    kept = np.clip(numbers, low, high) / unit
    return Line(float(low), float(high), float(kept.mean() * unit), float(kept.std() * unit))


def _why_useless(values: pd.Series, min_group: int) -> str:
    distinct = values.nunique()
    if distinct == 0:
        return "every value is missing"
    if distinct == 1 and values.notna().all():
        return "every row has the same value"
    if isinstance(values.dtype, pd.CategoricalDtype) and values.value_counts().max() < min_group:
        return f"no value is shared by {min_group} rows, like a name or a reference"
    return f"fewer than {min_group} rows differ from the rest, which could single them out"
