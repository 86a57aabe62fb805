"""The sigmoid and its integral as short Fourier series, which shares can evaluate in one round.

A phase is a uint32, with 2**32 for one period. The series holds only for |x| ≤ REACH + 1, so callers clamp x first.
"""

from functools import cache

import numpy as np

FRACTION = 24  # Bits after the point in scores, probabilities and losses.
REACH = 14  # Beyond this the sigmoid is within 1e-6 of 0 or 1.
HARMONICS = 20  # Odd ones, which mirror the curve at a quarter of the period, where it is flat.
PHASE_PER_UNIT = 2**40 // 58  # Multiplies a score into a 64-bit phase, for a period of 58.
DEALT_BITS = 26
SERIES_BITS = 56

_ODD = np.arange(1, 2 * HARMONICS, 2)
_FREQUENCIES = _ODD * 2 * np.pi * PHASE_PER_UNIT / 2.0 ** (64 - FRACTION)
_CACHED_ROWS = 2048


def dealt_waves(phases: np.ndarray) -> np.ndarray:
    """The sine and cosine of every harmonic, in fixed point: 2 × harmonics × phases."""
    waves = np.empty((2, HARMONICS, len(phases)), np.int64)
    for start in range(0, len(phases), _CACHED_ROWS):
        run = slice(start, start + _CACHED_ROWS)
        waves[..., run] = _waves(phases[run]) * np.float32(2**DEALT_BITS)
    return waves.view(np.uint64)


def series(opened: np.ndarray, dealt: np.ndarray) -> np.ndarray:
    """Shares of sigmoid(x) − 1/2 and softplus(x) − x/2 − `softplus_offset()`, with SERIES_BITS after the point.

    `opened` is the phase of x + r, and `dealt` a share of the waves of r:
    sin(x) = sin(x + r)·cos(r) − cos(x + r)·sin(r), and cos(x) = cos(x + r)·cos(r) + sin(x + r)·sin(r).
    """
    heights = _heights()[:, None] * 2.0 ** (SERIES_BITS - DEALT_BITS)
    for_sigmoid = np.array([-heights, heights], np.float32)
    for_softplus = (-heights / _FREQUENCIES[:, None]).astype(np.float32)
    result = np.empty((2, len(opened)), np.uint64)
    for start in range(0, len(opened), _CACHED_ROWS):
        run = slice(start, start + _CACHED_ROWS)
        waves = _waves(opened[run])
        for row, public in enumerate((waves[::-1] * for_sigmoid, waves * for_softplus)):
            result[row, run] = np.einsum("whn,whn->n", public.astype(np.int64).view(np.uint64), dealt[..., run])
    return result


def softplus_offset() -> float:
    return float(np.log(2) + (_heights() / _FREQUENCIES).sum())


def _waves(phases: np.ndarray) -> np.ndarray:
    # Multiples of a phase wrap exactly, so single precision loses nothing at the high harmonics.
    angles = (_ODD.astype(np.uint32)[:, None] * phases).view(np.int32).astype(np.float32)
    angles *= np.float32(2 * np.pi / 2**32)
    waves = np.empty((2, *angles.shape), np.float32)
    np.sin(angles, out=waves[0])
    np.cos(angles, out=waves[1])
    return waves


@cache
def _heights() -> np.ndarray:
    x = np.linspace(0, REACH + 1, 400)
    return np.linalg.lstsq(np.sin(np.outer(x, _FREQUENCIES)), np.tanh(x / 2) / 2, rcond=None)[0]
