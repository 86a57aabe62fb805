"""The training rows, sorted into clusters and rings by the host's features alone, and the draw from those rings.

Guests see which rows train. No label enters a row's cluster, its ring, or its chance within that ring.
"""

import hashlib
from functools import cached_property

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.features.clusters import FIT_ROWS, find_clusters, nearest
from vfl.features.space import Space
from vfl.sampling.quality import Diversity
from vfl.sampling.rings import RINGS, in_proportion, radii, ring_of
from vfl.workers import one_thread_a_product

_FLOOR = 0.1  # Of the mean squared distance, so that even a ring of identical rows is represented.


class Atlas:
    """A cell is one ring of one cluster. Arrays over cells are clusters × rings."""

    def __init__(self, columns: list[Column], features: pd.DataFrame, k: int | None = None) -> None:
        """`features` holds the training rows, in random order. Without columns there is one cell."""
        self.space = Space(columns)
        self.head = features.iloc[:FIT_ROWS].copy()
        self.clusters = find_clusters(self.space.points(self.head), k)
        with one_thread_a_product():
            found = [nearest(points, self.clusters.centres) for points in self.space.blocks(features)]
        self.cluster_of, squared = (np.concatenate(part) for part in zip(*found, strict=True))
        cells = self.cluster_of * RINGS
        for cluster in np.unique(self.cluster_of):
            members = self.cluster_of == cluster
            cells[members] += ring_of(radii(squared[members].astype(np.float64)))
        self.cell_of = cells.astype(np.int16)
        self.sizes = self._by_cell(self.cell_of)
        self._remoteness = self._by_cell(self.cell_of, squared) / self.sizes.clip(min=1)
        self._remoteness += _FLOOR * float(squared.mean()) or 1.0
        self.diversity = Diversity(columns, features)

    def __len__(self) -> int:
        return len(self.cell_of)

    @cached_property
    def fingerprint(self) -> bytes:
        """Rates belong to the atlas with this fingerprint. Guests cannot compute it."""
        return hashlib.sha256(self.cell_of.tobytes()).digest()

    def counts(self, kept: np.ndarray) -> np.ndarray:
        return self._by_cell(self.cell_of[kept])

    def suggest(self, budget: int) -> np.ndarray:
        """Rates in proportion to each ring's mean squared distance from its centre.

        Rows near a centre repeat each other, and those far out each add something. This is the paper's advice to keep
        the boundary, in the form that k-means coresets give it.
        """
        return in_proportion(self._remoteness, self.sizes, budget)

    def draw(self, counts: np.ndarray, seed: int) -> np.ndarray:
        """Flags for exactly `counts` rows of each cell.

        Any change of the counts starts a fresh draw everywhere. Two samples that shared all but a few rows would
        single those rows out, and the parties would refuse the second.
        """
        rng, kept = _generator(seed, self.fingerprint, counts.astype(np.int64).tobytes()), np.zeros(len(self), bool)
        for members, count in zip(self._members, counts.ravel(), strict=True):
            kept[rng.choice(members, count, replace=False, shuffle=False)] = True
        return kept

    @cached_property
    def _members(self) -> list[np.ndarray]:
        return np.split(np.argsort(self.cell_of, kind="stable"), self.sizes.cumsum()[:-1])

    def _by_cell(self, cells: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(cells, weights, len(self.clusters) * RINGS).reshape(-1, RINGS)


def draw_in_proportion(outcomes: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Flags for a random sample with each outcome's share to within a row. Every row has exactly the same chance."""
    # Were the order known, the places of the picks would show labels, so it is keyed by all the labels together.
    rng = _generator(seed, outcomes.tobytes(), str(count).encode())
    shuffled = rng.permutation(len(outcomes))
    order = shuffled[np.argsort(outcomes[shuffled], kind="stable")]
    kept = np.zeros(len(outcomes), bool)
    kept[order[(np.arange(count) * len(order) + rng.integers(len(order))) // max(count, 1)]] = True
    return kept


def _generator(seed: int, *design: bytes) -> np.random.Generator:
    return np.random.default_rng([seed, int.from_bytes(hashlib.sha256(b"".join(design)).digest())])
