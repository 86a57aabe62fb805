"""Cheung and Yu's federated PCA: each party shares the leading eigenpairs of X·Xᵀ, and they are merged.

Those eigenvectors are each customer's component scores, so every guest must give its `components` permission. In the
paper's first mode the collaborator merges them; in its second, every party sends them to every other.
"""

from typing import ClassVar

import numpy as np

from vfl.errors import InputError, MessageError
from vfl.features import spectra
from vfl.features.exact_pca import admitted_whole, all_numbers, plotted_rows
from vfl.features.spectra import Eigenpairs
from vfl.features.vectors import numbers_among
from vfl.federation.cohort import Cohort
from vfl.federation.collaborator import Service
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import COLLABORATOR, HOST, Message, Release
from vfl.federation.net import Net
from vfl.records import Record
from vfl.store.files import Vault


class ComponentCount(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    count: int


class OwnEigenpairs(Service, frozen=True):
    release: ClassVar[Release] = Release.COMPONENTS
    pairs: Eigenpairs

    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        received = net.memory.setdefault("eigenpairs", {})
        received[sender] = self.pairs
        if received.keys() == set(net.roster.parties):
            net.broadcast(JointVectors(_merge(net, received)))


class JointVectors(Message, frozen=True):
    release: ClassVar[Release] = Release.COMPONENTS
    vectors: np.ndarray


class CapturedVariance(Message, frozen=True):
    release: ClassVar[Release] = Release.GROUP_SUMS
    along: np.ndarray
    total: float


class Merged(Record, frozen=True):
    captured: dict[str, np.ndarray]  # By party: its variance along each joint component.
    total: float
    host_loadings: np.ndarray
    plotted: np.ndarray
    leaks: list[str]


class MergeComponents(Task, frozen=True):
    at_collaborator: bool
    count: int | None  # None: as many as the party that needs most.

    async def host(self, net: Net, cohort: Cohort, leaks: list[str]) -> Merged:
        """Scores that drew on the columns in `leaks` would show the guests each customer's label."""
        matrix = all_numbers(cohort)
        safe = np.array([column.name not in leaks for column in numbers_among(cohort.saved.columns)], bool)
        axes = spectra.decompose(matrix.T @ matrix * np.outer(safe, safe))
        needs = [sent.count for sent in (await net.gather(ComponentCount)).values()]
        needed = max(spectra.components_needed(axes.values), *needs)
        if not needed:
            raise InputError("PCA needs columns that hold numbers, and no party has enough of them.")
        count = self.count or needed
        net.broadcast(ComponentCount(count))
        basis = await self._joint_basis(net, spectra.row_vectors(matrix, axes.leading(count)))
        parts = {HOST: _captured(matrix, basis)} | await net.gather(CapturedVariance)
        spreads = np.sqrt(sum(part.along for part in parts.values())).clip(min=1e-12)
        return Merged(
            {party: part.along for party, part in parts.items()},
            sum(part.total for part in parts.values()),
            matrix.T @ basis / spreads,
            basis[plotted_rows(cohort), :2] * spreads[:2] * np.sqrt(len(cohort)),
            leaks,
        )

    async def guest(self, net: Net, guest: Guest) -> None:
        guest.permit(Release.COMPONENTS)
        matrix = all_numbers(admitted_whole(guest, self.dataset))
        axes = spectra.principal_axes(matrix)
        if matrix.shape[1] < guest.policy.min_columns:
            axes = axes.leading(0)
        net.send(HOST, ComponentCount(spectra.components_needed(axes.values)))
        count = (await net.receive(HOST, ComponentCount)).count
        basis = await self._joint_basis(net, spectra.row_vectors(matrix, axes.leading(count)))
        net.send(HOST, _captured(matrix, basis))

    async def _joint_basis(self, net: Net, own: Eigenpairs) -> np.ndarray:
        if self.at_collaborator:
            net.send(COLLABORATOR, OwnEigenpairs(own))
            return spectra.orthonormal((await net.receive(COLLABORATOR, JointVectors)).vectors)
        net.broadcast(OwnEigenpairs(own))
        theirs = {party: sent.pairs for party, sent in (await net.gather(OwnEigenpairs)).items()}
        return spectra.orthonormal(_merge(net, theirs | {net.me: own}))


def _merge(net: Net, pairs: dict[str, Eigenpairs]) -> np.ndarray:
    """In the roster's order, so that everyone who merges gets the same vectors."""
    n_rows = len(pairs[HOST].vectors)
    if any(sent.values.ndim != 1 or sent.vectors.shape != (n_rows, len(sent.values)) for sent in pairs.values()):
        raise MessageError("The parties' eigenvectors do not describe the same rows.")
    return spectra.merge([pairs[party] for party in net.roster.parties])


def _captured(matrix: np.ndarray, basis: np.ndarray) -> CapturedVariance:
    return CapturedVariance(spectra.captured(matrix, basis), float(np.einsum("ij,ij->", matrix, matrix)))
