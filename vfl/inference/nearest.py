"""The routing rule of VFLens (Tian et al. 2022, section 4.4.1).

A customer keeps the local answer if the most similar known customer's label, local answer and federated answer all
equal it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vfl.features.clusters import FIT_ROWS, find_clusters
from vfl.features.space import Space
from vfl.federation.cohort import locate
from vfl.inference.blocks import by_blocks
from vfl.inference.customers import Customers, Known
from vfl.inference.decision import Decision
from vfl.workers import one_thread_a_product

SEARCHED_ROWS = 10_000
_GRID = 2.0**-12  # On a grid, distances are exact, so ties fall the same way in any batch.
_BLOCK_CELLS = 1 << 19
_MOST_CLUSTERS = 6  # More make the Sankey diagram unreadable on a laptop.


@dataclass(frozen=True)
class Scene:
    """The known customers and the pool in the space of the host's features. No threshold changes any of this."""

    space: Space
    known: Known
    pool: Customers

    @cached_property
    def nearest(self) -> np.ndarray:
        return neighbours(self.space, self.known, self.pool)

    @cached_property
    def nearest_of_known(self) -> np.ndarray:
        return neighbours(self.space, self.known, self.known)

    @cached_property
    def clusters(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the known customers, and of the pool."""
        with one_thread_a_product():
            return _clusters(self.space, self.known), _clusters(self.space, self.pool)


def neighbours(space: Space, known: Known, customers: Customers) -> np.ndarray:
    """Each customer's nearest known row, the first of equals.

    Never the customer's own row: whether the guests are asked would then tell them that customer's label.
    """
    reference = _on_grid(space.points(known.features.iloc[:SEARCHED_ROWS]))
    # A last axis of ones lets one product give |r|² − 2·p·r, which orders the rows r as their distance from p does.
    against = np.vstack([-2 * reference.T, np.square(reference).sum(axis=1)])
    own = locate(customers.digests, known.digests[:SEARCHED_ROWS])
    step = _BLOCK_CELLS // len(reference)

    def search(rows: slice) -> np.ndarray:
        points = _on_grid(space.points(customers.features.iloc[rows]))
        extended, found = np.column_stack([points, np.ones(len(points))]), np.empty(len(points), np.intp)
        for start in range(0, len(points), step):
            gaps, selves = extended[start : start + step] @ against, own[rows][start : start + step]
            gaps[selves >= 0, selves[selves >= 0]] = np.inf
            found[start : start + step] = gaps.argmin(axis=1)
        return found

    return by_blocks(search, len(customers))


def needs_guests(known: Known, customers: Customers, nearest: np.ndarray, decision: Decision) -> np.ndarray:
    own = decision.answers(customers.local)
    theirs = known.labels, decision.answers(known.local), decision.answers(known.federated)
    return np.asarray(~np.all([decision.agree(own, answers[nearest]) for answers in theirs], axis=0))


def _on_grid(points: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(points.astype(np.float64) / _GRID) * _GRID)


def _clusters(space: Space, customers: Customers) -> np.ndarray:
    if not space.width or not len(customers):
        return np.zeros(len(customers), np.intp)
    # A file may be sorted; the order of digests is random.
    sample = space.points(customers.features.take(np.argsort(customers.digests[:, 0])[:FIT_ROWS]))
    clusters = find_clusters(sample)
    if len(clusters) > _MOST_CLUSTERS:
        clusters = find_clusters(sample, _MOST_CLUSTERS)
    return np.concatenate([clusters.assign(points) for points in space.blocks(customers.features)])
