"""Eleven rings of equal area around a cluster's centre, and the share of each that a sample keeps."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from vfl.errors import InputError

RINGS = 11
RING_AREA = 0.5  # The paper's r: ring i ends at a radius of sqrt((i + 1)·r), and the last one is open.
PRESETS = ("boundary", "centre", "even", "all", "none")
DEFAULT_SHARE = 0.2

Rate = str | float | Sequence[float] | np.ndarray  # A preset, one rate for every ring, or a rate for each.

_CORE = 0.01
_RAMP = np.arange(1.0, RINGS + 1) ** 2
_SHAPES = {"boundary": _RAMP, "centre": _RAMP[::-1], "even": np.ones(RINGS)}


def radii(squared_distances: np.ndarray) -> np.ndarray:
    """One cluster's distances on the rings' scale.

    With many features every row lies in a thin shell, far from the centre. So the empty core is cut out, and the rest
    is stretched until the open ring holds an eleventh of the rows. Both steps keep equal areas equal.
    """
    inner, outer = np.quantile(squared_distances, [_CORE, 1 - 1 / RINGS])
    unit = max(outer - inner, 1e-4 * outer, 1e-4) / (RING_AREA * (RINGS - 1))
    scaled: np.ndarray = np.sqrt((squared_distances - inner).clip(min=0) / unit)
    return scaled


def ring_of(radius: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sqrt(RING_AREA * np.arange(1, RINGS)), radius, side="right")


def rates_for(rate: Rate, sizes: np.ndarray, share: float) -> np.ndarray:
    """A rate for each ring of a cluster. The shaped presets keep `share` of its rows."""
    if not 0 <= share <= 1:
        raise InputError(f"The share to keep must be between 0 and 1, not {share}.")
    if isinstance(rate, str):
        name = rate.strip().lower().replace("center", "centre")
        if name not in PRESETS:
            raise InputError(f"There is no preset {rate[:40]!r}. Choose from {', '.join(PRESETS)}.")
        if name in _SHAPES:
            return in_proportion(_SHAPES[name], sizes, share * sizes.sum())
        rate = float(name == "all")
    given = list(rate) if isinstance(rate, Sequence | np.ndarray) else [rate] * RINGS
    if len(given) != RINGS or not all(isinstance(one, Real) and 0 <= float(one) <= 1 for one in given):
        raise InputError(f"Give a cluster one rate, or {RINGS} from its centre outwards, each between 0 and 1.")
    return np.array(given, np.float64)


def in_proportion(weights: np.ndarray, sizes: np.ndarray, total: float) -> np.ndarray:
    """Rates that follow the positive `weights` as far as a cap of 1 allows, and keep `total` rows."""
    full = np.zeros(weights.shape, bool)
    while rest := (weights * sizes)[~full].sum():
        rates: np.ndarray = weights * (total - sizes[full].sum()) / rest
        if (rates[~full] <= 1).all():
            return np.where(full, 1.0, rates)
        full |= rates > 1
    return np.ones(weights.shape)


def whole_rows(rates: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each ring's count, within one row of its rate, so that the counts add up to the rounded total."""
    exact = (rates * sizes).ravel()
    counts: np.ndarray = np.floor(exact + 1e-9).astype(np.int64)
    counts[np.argsort(counts - exact, kind="stable")[: round(exact.sum()) - counts.sum()]] += 1
    return counts.reshape(sizes.shape)
