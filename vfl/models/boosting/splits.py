"""A party's own splits: the candidates that it offers, and the ones that won. Neither ever leaves it."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vfl.crypto.recipes import Layout
from vfl.data.binning import NumberBins, TextBins
from vfl.records import Record


class BinnedColumn(Record, frozen=True):
    name: str
    bins: NumberBins | TextBins


class Split(Record, frozen=True):
    tree: int
    node: int  # Level by level: node j of a level with L nodes has children j (left) and j + L in the next.
    column: int
    left: np.ndarray  # For each bin, whether its rows go left.


def ways_to_split(bins: NumberBins | TextBins) -> np.ndarray:
    """Candidates × bins: a number at each edge, with missing values on either side; a category against the rest."""
    if not bins.ordered:
        return np.eye(bins.size, dtype=bool)[: bins.size if bins.size > 2 else bins.size - 1]
    below = np.tri(bins.ordered, bins.size, dtype=bool)
    if bins.size == bins.ordered:
        return below[:-1]
    return np.vstack([below, below[:-1] | (np.arange(bins.size) == bins.missing)])


def assign(columns: list[BinnedColumn], features: pd.DataFrame) -> np.ndarray:
    """Columns × rows of bin numbers."""
    codes = np.empty((len(columns), len(features)), np.uint8)
    for row, column in zip(codes, columns, strict=True):
        row[:] = column.bins.assign(features[column.name])
    return codes


def sides(splits: Iterable[Split], codes: np.ndarray, n_nodes: int, trees: range) -> np.ndarray:
    """Nodes × trees × packed rows: set where a split of this party's sends a row left, and zero for others' nodes."""
    packed = np.zeros((n_nodes, len(trees), -(-codes.shape[1] // 8)), np.uint8)
    members: dict[int, np.ndarray] = {}
    for split in splits:
        if split.column not in members:
            bins = np.arange(len(split.left), dtype=np.uint8)
            members[split.column] = np.packbits(codes[split.column] == bins[:, None], axis=1)
        packed[split.node, split.tree - trees.start] = np.bitwise_or.reduce(members[split.column][split.left])
    return packed


class Candidates:
    """The 0/1 matrix of candidates × rows that says which rows each would send left."""

    def __init__(self, columns: list[BinnedColumn], codes: np.ndarray, *, with_no_split: bool) -> None:
        self._codes = codes
        self._ways = [ways_to_split(column.bins) for column in columns]
        self._first = int(with_no_split)  # The host's first candidate sends every row left, and so sums a whole node.
        self._owners = [(column, left) for column, ways in enumerate(self._ways) for left in ways]

    def __len__(self) -> int:
        return self._first + len(self._owners)

    def split(self, candidate: int, tree: int, node: int) -> Split | None:
        return None if candidate < self._first else Split(tree, node, *self._owners[candidate - self._first])

    def block(self, rows: slice) -> np.ndarray:
        parts = [ways.take(codes[rows], axis=1) for ways, codes in zip(self._ways, self._codes, strict=True)]
        return np.vstack([np.ones((self._first, rows.stop - rows.start), bool), *parts])

    def times(self, layout: Layout, vectors: np.ndarray, *, over_rows: bool) -> np.ndarray:
        assert over_rows
        whole = vectors.sum(axis=1, dtype=vectors.dtype)[None][: self._first]
        to_bins, to_candidates = self._factors
        sums: np.ndarray = np.vstack([whole, to_candidates @ (to_bins @ vectors.T)]).T
        return sums

    @cached_property
    def _factors(self) -> tuple[Any, Any]:
        """The matrix as a product of two sparse ones, so that a sum costs one addition for each cell of the table."""
        from scipy import sparse

        n_columns, n_rows = self._codes.shape
        starts = np.cumsum([0, *(ways.shape[1] for ways in self._ways)], dtype=np.int32)
        cells = (self._codes.T + starts[:-1]).ravel()
        pointers = np.arange(n_rows + 1, dtype=np.int32) * n_columns
        to_bins = sparse.csc_array((np.ones(len(cells), np.uint32), cells, pointers), shape=(starts[-1], n_rows))
        blocks = [sparse.csr_array(ways) for ways in self._ways] or [sparse.csr_array((0, 0))]
        return to_bins, sparse.block_diag(blocks, format="csr", dtype=np.uint32)
