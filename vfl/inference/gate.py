"""The gate: from the host's features alone, the risk that the federated answer differs from the local one.

It is a ridge regression on a fixed layer of random ramps. Ridge has a closed form for leaving one row out, so every
validation row gets a risk from a gate that did not learn from it, and none is spent on calibration alone.

Ranks, ramps and weights are all small whole numbers. Their sums are exact in float32, so a row's risk does not depend
on how the matrix library splits its batch.
"""

from dataclasses import dataclass

import numpy as np

from vfl.features.space import Space
from vfl.inference.customers import Customers, Known
from vfl.inference.decision import Decision

_RAMPS = 640
_RANKS = 32
_AXES_PER_RAMP = 3
_SLOPE = 10
_CAP = 64  # A ramp is flat beyond this, on either side.
_EXACT_BELOW = 2**24
_BLOCK_ROWS = 512  # A block of ramps fits the processor's cache.
_PENALTIES = 10.0 ** np.arange(-1.5, 3.1, 0.5)
_SHARPNESS = 4.0  # A federated score near the threshold teaches "nearly", which is less noisy than yes or no.
# Customers who look alike to the host share one risk. A fixed nudge for each id lets a cut-off fall among them.
_NUDGE = 0.03


@dataclass(frozen=True)
class _Ramps:
    edges: list[np.ndarray]
    ranks: list[np.ndarray]
    slopes: np.ndarray
    centres: np.ndarray

    @classmethod
    def draw(cls, axes: list[np.ndarray], n_outputs: int) -> "_Ramps":
        """The last `n_outputs` axes are the local model's outputs, which every ramp leans on."""
        rng = np.random.default_rng(0)
        edges = [np.unique(np.quantile(axis, np.arange(1, _RANKS) / _RANKS, method="lower")) for axis in axes]
        counts = [np.bincount(np.searchsorted(e, a), minlength=len(e) + 1) for e, a in zip(edges, axes, strict=True)]
        ranks = [np.rint(_RANKS * ((n.cumsum() - n / 2) / n.sum() - 0.5)).astype(np.float32) for n in counts]
        slopes = rng.normal(size=(len(axes), _RAMPS)) * (rng.random((len(axes), _RAMPS)) < _AXES_PER_RAMP / len(axes))
        slopes[-n_outputs:] += rng.normal(size=(n_outputs, _RAMPS)) * 0.5 / np.sqrt(n_outputs)
        slopes = np.rint(_SLOPE * slopes / np.linalg.norm(slopes, axis=0)).astype(np.float32)
        through = cls(edges, ranks, slopes, np.empty(0)).rank(axes)[rng.integers(len(axes[0]), size=_RAMPS)]
        return cls(edges, ranks, slopes, (through * slopes.T).sum(axis=1))

    def rank(self, axes: list[np.ndarray]) -> np.ndarray:
        return np.array([r[np.searchsorted(e, a)] for r, e, a in zip(self.ranks, self.edges, axes, strict=True)]).T

    def heights(self, ranked: np.ndarray) -> np.ndarray:
        heights: np.ndarray = ranked @ self.slopes
        heights -= self.centres
        return heights.clip(-_CAP, _CAP, out=heights)


class Gate:
    def __init__(self, space: Space, known: Known, decision: Decision) -> None:
        self._space, self._decision = space, decision
        axes = _axes(space.points(known.features), known.local)
        self._ramps = _Ramps.draw(axes, len(axes) - space.width)
        heights = self._ramps.heights(self._ramps.rank(axes)).astype(np.float64)
        weights, self._offsets, left_out = ridge(heights, _targets(known, decision))
        self._unit = max(np.abs(weights).sum(axis=0).max() * 2 * _CAP / _EXACT_BELOW, 1e-300)
        self._weights = np.rint(weights / self._unit).astype(np.float32)
        self.known_risks = self._risks(known, left_out)
        """Each from a gate fitted without that row."""

    def risks(self, customers: Customers) -> np.ndarray:
        sums, done = np.empty((len(customers), len(self._offsets))), 0
        for points in self._space.blocks(customers.features):
            ranked = self._ramps.rank(_axes(points, customers.local[done : done + len(points)]))
            for start in range(0, len(ranked), _BLOCK_ROWS):
                block = ranked[start : start + _BLOCK_ROWS]
                sums[done : done + len(block)] = self._ramps.heights(block) @ self._weights
                done += len(block)
        return self._risks(customers, sums * self._unit + self._offsets)

    def _risks(self, customers: Customers, support: np.ndarray) -> np.ndarray:
        own = 0 if self._decision.tolerance is not None else self._decision.answers(customers.local)
        return np.asarray(1 - support[np.arange(len(support)), own] + _NUDGE * (customers.lottery(1) - 0.5))


def ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, offsets, and each row's prediction from the fit without it, at the penalty where those are best."""
    centre, mean = inputs.mean(axis=0), targets.mean(axis=0)
    centred = inputs - centre
    spectrum, directions = np.linalg.eigh(centred.T @ centred)
    rotated = centred @ directions
    shrinkages = 1 / (spectrum[:, None] + _PENALTIES * max(spectrum.mean(), 1.0))
    leverages = np.square(rotated) @ shrinkages + 1 / len(inputs)
    along = shrinkages.T[:, :, None] * (rotated.T @ (targets - mean))
    misses = (targets - mean - rotated @ along) / (1 - leverages.T[:, :, None])
    best = np.square(misses).sum(axis=(1, 2)).argmin()
    weights = directions @ along[best]
    return weights, mean - centre @ weights, targets - misses[best]


def _axes(points: np.ndarray, local: np.ndarray) -> list[np.ndarray]:
    return [*points.T, *local.T[1 if local.shape[1] == 2 else 0 :]]


def _targets(known: Known, decision: Decision) -> np.ndarray:
    """How firmly the federated model gives each class or, for a number, how firmly it agrees with the local one."""
    if decision.tolerance is not None:
        gaps = np.abs(known.federated - known.local) / (decision.tolerance or 1.0)
        return np.asarray(1 / (1 + gaps**_SHARPNESS))
    bars = 1 if decision.threshold is None else np.array([1 - decision.threshold, decision.threshold]).clip(min=1e-12)
    firmness = (known.federated / bars) ** _SHARPNESS
    return np.asarray(firmness / firmness.sum(axis=1, keepdims=True))
