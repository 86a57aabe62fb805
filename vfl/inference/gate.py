"""The gate: from the host's features alone, the risk that the federated answer differs from the local one.

It is a ridge regression on a fixed layer of random ramps. Ridge has a closed form for leaving one row out, so every
validation row gets a risk from a gate that did not learn from it, and none is spent on calibration alone.

Ranks, ramps and weights are all small whole numbers. Their sums are exact in float32, so a row's risk does not depend
on how the matrix library splits its batch.
"""

from dataclasses import dataclass

import numpy as np

from vfl.features.space import Space
from vfl.inference.blocks import by_blocks
from vfl.inference.customers import Customers, Known
from vfl.inference.decision import Decision
from vfl.workers import one_thread_a_product

_RAMPS = 640
_RANKS = 32
_AXES_PER_RAMP = 2
_SLOPE = 10
_CAP = 64  # A ramp is flat beyond this, on either side.
_EXACT_BELOW = 2**24
_BLOCK_ROWS = 512  # A block of ramps fits the processor's cache.
_PENALTIES = 10.0 ** np.arange(-1.5, 3.1, 0.5)
_BLENDS = (0.0, 0.5, 1.0)
_SHARPNESS = 16.0  # A federated score near the threshold teaches "nearly", which is less noisy than yes or no.
# Customers who look alike to the host share one risk. A fixed nudge for each id lets a cut-off fall among them.
# It must outweigh what leaving one row out changes, which shrinks as the rows grow.
_NUDGE_ROWS, _MOST_NUDGE = 30, 0.1


@dataclass(frozen=True)
class _Ramps:
    edges: list[np.ndarray]
    ranks: list[np.ndarray]
    slopes: np.ndarray
    centres: np.ndarray

    @classmethod
    def draw(cls, axes: list[np.ndarray], n_local: int) -> "_Ramps":
        """The last `n_local` axes come from the local model, and every ramp leans on them."""
        rng = np.random.default_rng(0)
        edges = [np.unique(np.quantile(axis, np.arange(1, _RANKS) / _RANKS, method="lower")) for axis in axes]
        counts = [np.bincount(np.searchsorted(e, a), minlength=len(e) + 1) for e, a in zip(edges, axes, strict=True)]
        ranks = [np.rint(_RANKS * ((n.cumsum() - n / 2) / n.sum() - 0.5)).astype(np.float32) for n in counts]
        slopes = rng.normal(size=(len(axes), _RAMPS)) * (rng.random((len(axes), _RAMPS)) < _AXES_PER_RAMP / len(axes))
        slopes[-n_local:] += rng.normal(size=(n_local, _RAMPS)) * 0.5 / np.sqrt(n_local)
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
    """It learns two things: which class the federated model gives, and whether that is the local answer. The first
    works better where the guests matter much, the second where they matter little, so the two are blended.
    """

    def __init__(self, space: Space, known: Known, decision: Decision) -> None:
        self._space, self._decision = space, decision
        self._nudge = min(_NUDGE_ROWS / len(known), _MOST_NUDGE)
        axes = self._axes(space.points(known.features), known.local)
        self._ramps = _Ramps.draw(axes, len(axes) - space.width)
        with one_thread_a_product():
            heights = self._ramps.heights(self._ramps.rank(axes)).astype(np.float64)
            weights, self._offsets, left_out = ridge(heights, _targets(known, decision))
        self._unit = max(np.abs(weights).sum(axis=0).max() * 2 * _CAP / _EXACT_BELOW, 1e-300)
        self._weights = np.rint(weights / self._unit).astype(np.float32)
        hits = decision.agree(decision.answers(known.local), decision.answers(known.federated))
        by_class, direct = self._opinions(known, left_out)
        self._blend = min(_BLENDS, key=lambda blend: np.square(blend * by_class + (1 - blend) * direct - hits).sum())
        self.known_risks = self._risks(known, left_out)
        """Each from a regression fitted without that row."""

    def risks(self, customers: Customers) -> np.ndarray:
        def add_up(rows: slice) -> np.ndarray:
            ranked = self._ramps.rank(
                self._axes(self._space.points(customers.features.iloc[rows]), customers.local[rows])
            )
            parts = np.array_split(ranked, len(ranked) // _BLOCK_ROWS + 1)
            return np.concatenate([self._ramps.heights(part) @ self._weights for part in parts], dtype=np.float64)

        return self._risks(customers, by_blocks(add_up, len(customers)) * self._unit + self._offsets)

    def _axes(self, points: np.ndarray, local: np.ndarray) -> list[np.ndarray]:
        """The features, the local outputs and, for classes, how clear the local answer is."""
        if self._decision.tolerance is not None:
            return [*points.T, local[:, 0]]
        ranked = np.sort(_standing(local, self._decision), axis=1)
        return [*points.T, *local.T[1 if local.shape[1] == 2 else 0 :], ranked[:, -1] / ranked[:, -2]]

    def _opinions(self, customers: Customers, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = 0 if self._decision.tolerance is not None else self._decision.answers(customers.local)
        return predicted[np.arange(len(predicted)), own], predicted[:, -1]

    def _risks(self, customers: Customers, predicted: np.ndarray) -> np.ndarray:
        by_class, direct = self._opinions(customers, predicted)
        agreement = self._blend * by_class + (1 - self._blend) * direct
        return np.asarray(1 - agreement + self._nudge * (customers.lottery(1) - 0.5))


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


def _standing(probabilities: np.ndarray, decision: Decision) -> np.ndarray:
    """Each class's probability against what it needs to be the answer."""
    if decision.threshold is None:
        return probabilities
    return np.asarray(probabilities / np.array([1 - decision.threshold, decision.threshold]).clip(min=1e-12))


def _targets(known: Known, decision: Decision) -> np.ndarray:
    """How firmly the federated model gives each class, if any; then how firmly it agrees with the local one."""
    if decision.tolerance is not None:
        gaps = np.abs(known.federated - known.local) / (decision.tolerance or 1.0)
        return np.asarray(1 / (1 + gaps**_SHARPNESS))
    firmness = _standing(known.federated, decision) ** _SHARPNESS
    firmness /= firmness.sum(axis=1, keepdims=True)
    return np.column_stack([firmness, firmness[np.arange(len(known)), decision.answers(known.local)]])
