"""The algebra of PCA, with no parties in it. No function here forms a rows × rows matrix.

A `matrix` has centred columns of length 1, so its total variance is its number of columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vfl.records import Record

COVERAGE = 0.9  # The share of the variance that the components should cover, unless the user says how many.
_NEGLIGIBLE = 1e-10


class Eigenpairs(Record, frozen=True):
    """Eigenvalues, largest first, and a unit eigenvector for each in the columns of `vectors`."""

    values: np.ndarray
    vectors: np.ndarray

    def leading(self, count: int) -> "Eigenpairs":
        return Eigenpairs(self.values[:count], self.vectors[:, :count])


def decompose(covariance: np.ndarray) -> Eigenpairs:
    """Directions without variance, such as the difference of two equal columns, are left out."""
    values, vectors = np.linalg.eigh(covariance)
    kept = np.flatnonzero(values > _NEGLIGIBLE * values.max(initial=0))[::-1]
    return Eigenpairs(values[kept], _with_fixed_signs(vectors[:, kept]))


def principal_axes(matrix: np.ndarray) -> Eigenpairs:
    """Of XᵀX: a loading for each column."""
    return decompose(matrix.T @ matrix)


def row_vectors(matrix: np.ndarray, axes: Eigenpairs) -> Eigenpairs:
    """Of X·Xᵀ: a score for each row. The two have the same eigenvalues."""
    return Eigenpairs(axes.values, matrix @ (axes.vectors / np.sqrt(axes.values)))


def components_needed(variances: np.ndarray) -> int:
    return int(np.searchsorted(variances.cumsum(), COVERAGE * variances.sum())) + 1 if len(variances) else 0


def merge(parties: Sequence[Eigenpairs], *, weighted: bool = True) -> np.ndarray:
    """Cheung and Yu's joint vectors: the parties' k-th eigenvectors, weighted by their k-th eigenvalues, or equally.

    An eigenvector's sign is arbitrary, so each is first turned to agree with the sum so far.
    """
    joint = np.zeros((len(parties[0].vectors), max(len(party.values) for party in parties)))
    for party in parties:
        so_far = joint[:, : len(party.values)]
        signs = np.where(np.einsum("ij,ij->j", so_far, party.vectors) < 0, -1.0, 1.0)
        so_far += party.vectors * (signs * party.values if weighted else signs)
    return _with_fixed_signs(joint / np.linalg.norm(joint, axis=0))


def orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Each vector less what the ones before it hold. Merged vectors overlap, and would count some variance twice."""
    basis, triangle = np.linalg.qr(vectors)
    return np.asarray(basis * np.where(np.abs(triangle.diagonal()) > 1e-7, np.sign(triangle.diagonal()), 0.0))


def captured(matrix: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """How much of the matrix's variance lies along each of the orthonormal vectors."""
    return np.asarray(((basis.T @ matrix) ** 2).sum(axis=1))


@dataclass(frozen=True)
class Comparison:
    """For each way of finding components, the share of everyone's variance that its first 1, 2, ... of them hold."""

    unsplit: np.ndarray
    merged: np.ndarray
    averaged: np.ndarray
    isolated: dict[str, np.ndarray]

    @property
    def curves(self) -> dict[str, np.ndarray]:
        alone = {f"{party} alone": curve for party, curve in self.isolated.items()}
        return {"Exact": self.unsplit, "Weighted merge": self.merged, "Plain average": self.averaged} | alone

    def bias(self, curve: np.ndarray) -> float:
        """How far short of unsplit PCA a curve ends, as a share of it."""
        return max(0.0, float(1 - curve[-1] / self.unsplit[-1]))


def compare(blocks: dict[str, np.ndarray], count: int | None = None) -> Comparison:
    """`blocks` are the parties' matrices, with the same rows. By default, as many components as any party needs."""
    pooled = np.column_stack(list(blocks.values()))
    own = {party: left_vectors(block) for party, block in blocks.items() if block.any()}
    count = count or max(components_needed(pairs.values) for pairs in own.values())
    unsplit = left_vectors(pooled).leading(count).vectors
    count = unsplit.shape[1]
    shared = [pairs.leading(count) for pairs in own.values()]

    def curve(vectors: np.ndarray) -> np.ndarray:
        held = captured(pooled, orthonormal(vectors)).cumsum() / (pooled**2).sum()
        return np.pad(held, (0, count - len(held)), "edge")

    isolated = {party: curve(pairs.vectors) for party, pairs in zip(own, shared, strict=True)}
    return Comparison(curve(unsplit), curve(merge(shared)), curve(merge(shared, weighted=False)), isolated)


def left_vectors(matrix: np.ndarray) -> Eigenpairs:
    """The eigenpairs of X·Xᵀ, by way of the matrix's shorter side."""
    if len(matrix) < matrix.shape[1]:
        return principal_axes(matrix.T)
    return row_vectors(matrix, principal_axes(matrix))


def compare_by_label(matrix: np.ndarray, labels: np.ndarray, names: Sequence[str], count: int | None) -> Comparison:
    """The paper's label-wise variant: each class is a party, and they merge eigenvectors over the same columns."""
    return compare({name: matrix[labels == index].T for index, name in enumerate(names)}, count)


def _with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    if not vectors.size:
        return vectors
    return np.asarray(vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])]))
