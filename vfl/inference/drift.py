"""Whether the rows to score still look like the rows that the model learned from."""

import numpy as np
import pandas as pd

from vfl.data.binning import TextBins
from vfl.data.cells import counted, quoted
from vfl.data.encoding import Column

FEWEST_ROWS = 50
DRIFTED = 0.1  # The customary limit of "stable"; 0.25 is that of "shifted".
_CHANCE_SIGMAS = 4


def stability(columns: list[Column], training: pd.DataFrame, pool: pd.DataFrame) -> dict[str, float]:
    """Each column's population stability index, the largest first; nothing for a pool too small to tell."""
    if len(pool) < FEWEST_ROWS:
        return {}
    indices = {}
    for column in columns:
        before, now = _counts(column, training[column.name]), _counts(column, pool[column.name])
        # Half a row of the smaller table in each bin keeps the logarithm finite.
        least = 0.5 / min(len(training), len(pool))
        p, q = (before / before.sum()).clip(min=least), (now / now.sum()).clip(min=least)
        indices[column.name] = float((q - p) @ np.log(q / p))
    return dict(sorted(indices.items(), key=lambda item: -item[1]))


def drift_warning(indices: dict[str, float], columns: list[Column], n_training: int, n_pool: int) -> str | None:
    """Between two samples of one population the index is about χ² × (1/n + 1/m), which is allowed for."""
    bins = {column.name: column.bins.size for column in columns}
    drifted = [
        name
        for name, index in indices.items()
        if index > DRIFTED + (bins[name] + _CHANCE_SIGMAS * np.sqrt(2 * bins[name])) * (1 / n_training + 1 / n_pool)
    ]
    if not drifted:
        return None
    return (
        f"These customers have drifted from the training rows in {quoted(drifted)} (population stability index up to "
        f"{indices[drifted[0]]:.2f}; under {DRIFTED} is stable). The scores and the hit rate may not hold. Check the "
        "file's units, run a spot check, or train on newer data."
    )


def new_categories(loaded: pd.DataFrame, pool: pd.DataFrame) -> list[str]:
    """A note for each column with values that the loaded table lacks: a typing slip would pass unseen otherwise."""
    notes = []
    for name, values in pool.select_dtypes("category").items():
        counts = values.value_counts()
        new = counts[(counts > 0) & ~counts.index.isin(loaded[name].cat.categories)]
        if len(new):
            notes.append(
                f"Column {quoted([str(name)])} has values that the model never saw on {counted(new.sum(), 'row')} "
                f"({quoted(new.index.tolist())}). They are scored all the same; check their spelling."
            )
    return notes


def _counts(column: Column, values: pd.Series) -> np.ndarray:
    """The model files missing values and new categories under some common bin, which would hide them."""
    bins = column.bins
    codes = bins.assign(values)
    if isinstance(bins, TextBins):
        codes[~values.isin(bins.categories).to_numpy()] = bins.size
    codes[values.isna().to_numpy()] = bins.size + 1
    return np.bincount(codes, minlength=bins.size + 2)
