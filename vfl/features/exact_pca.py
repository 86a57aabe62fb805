"""Exact PCA of all parties' columns, from a covariance matrix that is computed securely.

Each party first turns its columns to its own principal axes, and keeps those axes to itself. Turning changes neither
the joint components nor any party's share of them, and the host cannot tell how they mix a guest's columns.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.errors import InputError, MessageError
from vfl.features.products import (
    MOST_LEVERAGE,
    Precision,
    assemble,
    exposed_rows,
    leave_out,
    places_of,
    products_at_host,
)
from vfl.features.spectra import Comparison, Eigenpairs, compare, decompose, principal_axes, row_vectors
from vfl.features.vectors import numbers_among, standardised
from vfl.federation.cohort import Cohort
from vfl.federation.cross import Protection, ProtectionName
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.protections import protection_for
from vfl.records import Record

_VALUE_BITS = 10
_MINOR = 0.1  # A component with less variance than this; one column has 1.
_AXES = "principal-axes"
_PLOTTED_ROWS = 2000


class Spectrum(Message, frozen=True):
    """The variance along each of a party's own axes, and which of them it multiplies with the other parties'."""

    release: ClassVar[Release] = Release.GROUP_SUMS
    variances: np.ndarray
    crossed: np.ndarray
    withheld: float  # The share of its variance that stays out of the products.


class Loadings(Message, frozen=True):
    """The receiver's own part of each joint component."""

    release: ClassVar[Release] = Release.GROUP_SUMS
    values: np.ndarray


class ComponentParts(Message, frozen=True):
    """Rows × components: what the sender's columns add to each customer's scores."""

    release: ClassVar[Release] = Release.COMPONENTS
    values: np.ndarray


class Covariance(Record, frozen=True):
    """Of all parties' own principal components, one party after the other."""

    matrix: np.ndarray
    widths: dict[str, int]
    withheld: dict[str, float]
    host_axes: np.ndarray

    @property
    def places(self) -> dict[str, slice]:
        return places_of(self.widths)

    def comparison(self, count: int | None) -> Comparison:
        """Every method depends on the rows only through their covariance, so its square root can stand in for them."""
        joint = decompose(self.matrix)
        root = (joint.vectors * np.sqrt(joint.values)).T
        return compare({party: root[:, place] for party, place in self.places.items()}, count)


@dataclass(frozen=True)
class Turned:
    """One party's side of the joint covariance. Only the host has `covariance`."""

    axes: np.ndarray
    covariance: Covariance | None


async def joint_covariance(
    net: Net, protection: Protection, rows: np.ndarray, matrix: np.ndarray, policy: GuestPolicy
) -> Turned:
    """Every party passes its standardised columns; the host passes the strictest of the guests' policies."""
    axes = principal_axes(matrix)
    spectrum, vectors = _safe_to_cross(row_vectors(matrix, axes), len(rows) // policy.rows_per_column)
    del matrix
    precision = Precision(_VALUE_BITS, result_bits=min(len(rows).bit_length() + 6, 24))
    products = await products_at_host(net, protection, rows, vectors, precision)
    if not net.is_host:
        net.send(HOST, spectrum)
        return Turned(axes.vectors, None)
    spectra = {HOST: spectrum} | await net.gather(Spectrum)
    variances = np.concatenate([sent.variances for sent in spectra.values()])
    if not len(variances):
        raise InputError("PCA needs columns that hold numbers, and no party has one that varies.")
    crossed = np.concatenate([sent.crossed for sent in spectra.values()])
    correlation = np.eye(len(variances))
    own = {party: np.eye(sent.crossed.sum()) for party, sent in spectra.items()}
    correlation[np.ix_(crossed, crossed)] = assemble(own, products)
    covariance = Covariance(
        correlation * np.sqrt(np.outer(variances, variances)),
        {party: len(sent.variances) for party, sent in spectra.items()},
        {party: sent.withheld for party, sent in spectra.items()},
        axes.vectors,
    )
    return Turned(axes.vectors, covariance)


async def receive_loadings(net: Net, axes: np.ndarray) -> np.ndarray:
    """At a guest: columns × components, turned back from its own axes."""
    values = (await net.receive(HOST, Loadings)).values
    if values.ndim != 2 or len(values) != axes.shape[1]:
        raise MessageError("The loadings do not match its components.")
    return np.asarray(axes @ values)


def send_loadings(net: Net, covariance: Covariance, count: int) -> np.ndarray:
    """At the host: give each guest its own part of the first joint components, and return the host's."""
    vectors, places = decompose(covariance.matrix).leading(count).vectors, covariance.places
    for guest in net.roster.guests:
        net.send(guest, Loadings(vectors[places[guest]]))
    return np.asarray(covariance.host_axes @ vectors[places[HOST]])


class JointCovariance(Task, frozen=True):
    """Over all aligned rows and all columns that hold numbers. Guests learn nothing."""

    protection: ProtectionName

    async def host(self, net: Net, cohort: Cohort, policy: GuestPolicy) -> Covariance:
        covariance = (await self._turn(net, cohort, policy)).covariance
        assert covariance
        return covariance

    async def guest(self, net: Net, guest: Guest) -> None:
        cohort = admitted_whole(guest, self.dataset)
        guest.history.admit_covariance(cohort.saved.digests, guest.policy)
        cohort.vault.put(_AXES, (await self._turn(net, cohort, guest.policy)).axes)

    async def _turn(self, net: Net, cohort: Cohort, policy: GuestPolicy) -> Turned:
        protection = protection_for(self.protection, net, cohort.vault)
        return await joint_covariance(net, protection, np.arange(len(cohort)), all_numbers(cohort), policy)


class PlotComponents(Task, frozen=True):
    """The first two joint components of a sample of the customers. Needs every guest's permission."""

    async def host(self, net: Net, cohort: Cohort, covariance: Covariance) -> np.ndarray:
        scores = _plotted(cohort) @ send_loadings(net, covariance, 2)
        return np.asarray(scores + sum(part.values for part in (await net.gather(ComponentParts)).values()))

    async def guest(self, net: Net, guest: Guest) -> None:
        guest.permit(Release.COMPONENTS)
        cohort = admitted_whole(guest, self.dataset)
        axes = cohort.vault.get(_AXES, np.ndarray)
        if axes is None:
            raise InputError("It has no record of this PCA. Load the data again.")
        scores = _plotted(cohort) @ await receive_loadings(net, axes)
        net.send(HOST, ComponentParts(scores if len(axes) >= guest.policy.min_columns else np.zeros_like(scores)))


def admitted_whole(guest: Guest, dataset: str) -> Cohort:
    cohort = guest.cohort(dataset)
    guest.admit(cohort, np.arange(len(cohort)), [column.id for column in numbers_among(cohort.saved.columns)])
    return cohort


def all_numbers(cohort: Cohort) -> np.ndarray:
    return standardised(cohort, numbers_among(cohort.saved.columns), np.arange(len(cohort)))


def plotted_rows(cohort: Cohort) -> np.ndarray:
    return cohort.training_rows[:_PLOTTED_ROWS]


def _plotted(cohort: Cohort) -> np.ndarray:
    return np.asarray(all_numbers(cohort)[plotted_rows(cohort)] * np.sqrt(len(cohort)))


def _safe_to_cross(own: Eigenpairs, most: int) -> tuple[Spectrum, np.ndarray]:
    """At most `most` of the party's components, of which no combination singles out a row.

    If minor components expose a row, as the difference of two near copies does, they are withheld; if not, the row.
    What is withheld still counts as the party's variance, as if unrelated to the other parties' columns.
    """
    kept, vectors = np.arange(len(own.values))[:most], own.vectors[:, :most]
    absent = np.zeros(len(vectors), bool)
    while len(exposed := exposed_rows(vectors)):
        variances, squares = own.values[kept], vectors[exposed] ** 2
        minor = variances < _MINOR
        by_row = squares[:, ~minor].sum(axis=1) > MOST_LEVERAGE
        if by_row.any() or not minor.any():
            absent[exposed[by_row] if by_row.any() else exposed] = True
            leave_out(vectors, absent)
        else:
            culprits = (squares / variances * minor).argmax(axis=1)
            kept, vectors = np.delete(kept, culprits), np.delete(vectors, culprits, axis=1)
    crossed = np.einsum("ij,ij->j", vectors, vectors) @ own.values[kept]
    withheld = round(abs(float(1 - crossed / own.values.sum())), 3) if len(own.values) else 0.0
    return Spectrum(own.values, np.isin(np.arange(len(own.values)), kept), withheld), vectors
