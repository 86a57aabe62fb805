"""k-means++ clusters, with their number chosen by the elbow.

Written on NumPy because importing scikit-learn takes longer than the whole search does.
"""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from vfl.errors import InputError
from vfl.workers import one_thread_a_product

MOST_CLUSTERS = 24
FIT_ROWS = 20_000  # `find_clusters` reads no more points than this.
_ELBOW_ROWS = 3_000
_ROWS_PER_CLUSTER = 20
_CANDIDATES = 4
_ELBOW_ROUNDS, _FIT_ROUNDS = 12, 40
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Clusters:
    centres: np.ndarray  # Clusters × axes, the largest cluster first.
    spread: np.ndarray  # For 1, 2, 3... clusters: the share of the points' variance that is left inside them.
    elbow: int

    def __len__(self) -> int:
        return len(self.centres)

    def assign(self, points: np.ndarray) -> np.ndarray:
        return nearest(points, self.centres)[0]


def find_clusters(points: np.ndarray, k: int | None = None) -> Clusters:
    """`k` clusters (by default, the elbow's number), or fewer if the points do not divide that far.

    Only the first points are read, so they must be in random order, as aligned rows are. The result is repeatable.
    """
    check_cluster_count(k)
    points = np.ascontiguousarray(points[:FIT_ROWS], np.float32)
    most = int(np.clip(len(points) // _ROWS_PER_CLUSTER, 1, MOST_CLUSTERS))
    # On matrices this small, threads mostly wait for each other.
    with one_thread_a_product():
        solutions, errors = _grow(points[:_ELBOW_ROWS], most)
        spread = errors / (errors[0] or 1.0)
        elbow = _elbow(spread)
        centres = _settle(points, solutions[min(k or elbow, len(solutions)) - 1], _FIT_ROUNDS)
        sizes = np.bincount(nearest(points, centres)[0], minlength=len(centres))
    return Clusters(centres[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]], spread, elbow)


def check_cluster_count(k: int | None) -> None:
    if k is not None and not (isinstance(k, Integral) and 1 <= k <= MOST_CLUSTERS):
        raise InputError(f"The number of clusters must be a whole number from 1 to {MOST_CLUSTERS}, not {k}.")


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its squared distance from it."""
    gaps = points @ (-2 * centres.T)
    gaps += np.square(centres).sum(axis=1)
    chosen = gaps.argmin(axis=1)
    squared = gaps[np.arange(len(points)), chosen] + np.einsum("ij,ij->i", points, points)
    return chosen, squared.clip(min=0)


def _grow(points: np.ndarray, most: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Each solution is the last one with one more k-means++ centre, so the error can only fall."""
    rng = np.random.default_rng(0)
    solutions, errors = [points.mean(axis=0, keepdims=True)], []
    while True:
        squared = nearest(points, solutions[-1])[1].astype(np.float64)
        errors.append(squared.sum())
        if len(solutions) == most or errors[-1] <= _TOLERANCE * len(points):
            return solutions, np.array(errors)
        candidates = points[rng.choice(len(points), _CANDIDATES, p=squared / errors[-1])]
        best = min(candidates, key=lambda centre: np.minimum(squared, nearest(points, centre[None])[1]).sum())
        solutions.append(_settle(points, np.vstack([solutions[-1], best]), _ELBOW_ROUNDS))


def _settle(points: np.ndarray, centres: np.ndarray, rounds: int) -> np.ndarray:
    """Lloyd's rounds. A centre that loses all of its points stays where it is."""
    error = np.inf
    for _ in range(rounds):
        chosen, squared = nearest(points, centres)
        members = np.eye(len(centres), dtype=np.float32).take(chosen, axis=0)
        sizes = np.bincount(chosen, minlength=len(centres)).astype(np.float32)[:, None]
        centres = np.where(sizes > 0, members.T @ points / sizes.clip(min=1), centres)
        error, before = float(squared.sum()), error
        if before - error <= _TOLERANCE * error:
            break
    return centres


def _elbow(spread: np.ndarray) -> int:
    """Where the curve lies farthest below the straight line between its ends."""
    if spread[-1] <= _TOLERANCE:
        return len(spread)
    return int((np.linspace(spread[0], spread[-1], len(spread)) - spread).argmax()) + 1
