"""Federated PCA: the directions in which the customers differ most, across all parties' columns that hold numbers."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from vfl.errors import InputError, PolicyError
from vfl.features import spectra
from vfl.features.exact_pca import Covariance, JointCovariance, PlotComponents, all_numbers, plotted_rows
from vfl.features.importance import leaking
from vfl.features.merged_pca import MergeComponents, Merged
from vfl.features.products import estimate_products
from vfl.features.spectra import Comparison
from vfl.features.vectors import numbers_among
from vfl.federation.cross import ProtectionName
from vfl.federation.history import History
from vfl.federation.joining import PartyProfile
from vfl.federation.messages import HOST
from vfl.progress import report
from vfl.project.base import HostData, Workspace
from vfl.project.features import faster_protection, remembered, strictest_policy
from vfl.project.state import Dataset
from vfl.store.files import Vault

PcaMethod = Literal["exact", "server", "peers"]

_COVARIANCE, _PLOTTED = "covariance", "plotted-components"
_WORTH_A_NOTE = 0.005


@dataclass(frozen=True)
class Pca:
    method: PcaMethod
    explained_variance_ratio: np.ndarray
    shares: dict[str, np.ndarray]  # By party: the part of each component's variance that lies in its columns.
    host_loadings: pd.DataFrame  # The host's columns × components.
    notes: list[str]


class PcaStep(Workspace):
    def pca(
        self, *, method: PcaMethod = "exact", components: int | None = None, protection: ProtectionName | None = None
    ) -> Pca:
        """Over all aligned rows. `server` and `peers` are the two modes of Cheung and Yu's approximate method.

        Unless `components` says how many, `exact` gives all of them, and the paper's method as many as cover 90% of
        the variance of the party that needs most.
        """
        data = self._data()
        dataset = data.dataset
        _check(dataset, method, components)
        if method == "exact":
            covariance = self._covariance(data, protection)
            joint = spectra.decompose(covariance.matrix)
            # Columns that repeat others leave components without variance, which count all the same.
            count = components or min(_n_numbers(dataset.parties), dataset.aligned_rows)
            missing = max(0, count - len(joint.values))
            vectors = np.pad(joint.vectors[:, :count], ((0, 0), (0, missing)))
            ratio = np.pad(joint.values[:count], (0, missing)) / joint.values.sum()
            shares = {party: (vectors[place] ** 2).sum(axis=0) for party, place in covariance.places.items()}
            loadings, notes = covariance.host_axes @ vectors[covariance.places[HOST]], _withheld_notes(covariance)
        else:
            merged = self._merged(data, method, components)
            captured = np.sum(list(merged.captured.values()), axis=0)
            ratio = captured / merged.total
            shares = {party: own / captured.clip(min=1e-12) for party, own in merged.captured.items()}
            loadings, notes = merged.host_loadings, self.component_notes()
            if merged.leaks:
                notes.append(
                    f"Kept out of your shared scores, since they give the label away: {', '.join(merged.leaks)}."
                )
            if len(ratio) < (components or 0):
                notes.append(f"This method finds only as many components as the widest party has: {len(ratio)}.")
        if others := sum(len(party.columns) for party in dataset.parties) - _n_numbers(dataset.parties):
            notes.append(f"PCA applies to numbers, so other columns are left out ({others}).")
        names = [column.id for column in dataset.host.columns if column.is_number]
        return Pca(method, ratio, shares, pd.DataFrame(loadings, names, range(1, len(ratio) + 1)), notes)

    def has_pca(self, method: PcaMethod = "exact") -> bool:
        """Whether `pca` would answer from what is saved, without contacting anyone."""
        return self._data().vault.path(_COVARIANCE if method == "exact" else _merged_name(method, None)).exists()

    def estimate_pca(self, method: PcaMethod = "exact", protection: ProtectionName | None = None) -> float:
        """Roughly the seconds that the first `pca` takes on two cores."""
        dataset = self.dataset
        widths = [_n_numbers([party]) for party in dataset.parties]
        chosen = faster_protection(dataset, protection) if method == "exact" else "shares"
        return estimate_products(dataset.aligned_rows, widths, chosen)[0]

    @property
    def has_component_scores(self) -> bool:
        """Whether the guests have already sent exact PCA's scores for the plot."""
        return self._data().vault.path(_PLOTTED).exists()

    def compare_pca(self, *, components: int | None = None, protection: ProtectionName | None = None) -> Comparison:
        """Exact PCA against the paper's method and its baselines. It follows from the covariance, and shares no row."""
        data = self._data()
        _check(data.dataset, "exact", components)
        return self._covariance(data, protection).comparison(components)

    def label_wise_pca(self, *, components: int | None = None) -> Comparison:
        """The paper's label-wise variant, tried on the host's own columns with each class as a party."""
        data = self._data()
        _check(data.dataset, "exact", components)
        if not data.dataset.label.classes:
            raise InputError("The label-wise variant gives each class to a party, so it does not apply to a number.")
        if _n_numbers([data.dataset.host]) < 2:
            raise InputError("The label-wise variant needs at least two of your own columns to hold numbers.")
        rows = data.cohort.training_rows
        matrix = all_numbers(data.cohort)[rows]
        return spectra.compare_by_label(matrix, data.labels[rows], data.dataset.label.classes, components)

    def component_scores(self, *, method: PcaMethod = "exact") -> pd.DataFrame:
        """The first two joint components and the label, for a sample of customers. Every guest must allow it."""
        data = self._data()
        _check(data.dataset, method, None)

        def compute() -> np.ndarray:
            covariance, task = self._covariance(data, None), PlotComponents(data.dataset.id)
            with self._federation("pca", data) as federation:
                return federation.run(task, lambda net: task.host(net, data.cohort, covariance))

        if method == "exact":
            scores = remembered(data, _PLOTTED, np.ndarray, compute)
        else:
            scores = self._merged(data, method, None).plotted
        labels, classes = data.labels[plotted_rows(data.cohort)], data.dataset.label.classes
        frame = pd.DataFrame(np.pad(scores, ((0, 0), (0, 2 - scores.shape[1]))), columns=["first", "second"])
        return frame.assign(label=np.array(classes)[labels.astype(np.intp)] if classes else labels)

    def component_notes(self) -> list[str]:
        """Which guests add nothing to the scores of single customers."""
        return [
            f"'{guest.name}' shares no scores: it has fewer than {guest.min_columns} columns that hold numbers."
            for guest in self.dataset.guests
            if _n_numbers([guest]) < guest.min_columns
        ]

    def _covariance(self, data: HostData, protection: ProtectionName | None) -> Covariance:
        task = JointCovariance(data.dataset.id, faster_protection(data.dataset, protection))

        def compute() -> Covariance:
            report("Computing the joint covariance in secret", 0.1)
            with self._federation("pca", data) as federation:
                self._admit_numbers(data)
                return federation.run(task, lambda net: task.host(net, data.cohort, strictest_policy(data.dataset)))

        return remembered(data, _COVARIANCE, Covariance, compute)

    def _admit_numbers(self, data: HostData) -> None:
        """Covariances from before and after correcting one customer's number differ by the guests' values for it."""
        cohort, least = data.cohort, strictest_policy(data.dataset).min_group
        rows = cohort.saved.digests.copy()
        for column in numbers_among(cohort.saved.columns):
            rows[:, 0] += pd.util.hash_array(cohort.values(column, np.arange(len(cohort))).to_numpy(np.float64))
        try:
            History(Vault(self.folder / "host").sub("pca")).admit_rows(rows, least)
        except PolicyError:
            raise PolicyError(
                f"Your numbers differ from an earlier PCA's for fewer than {least} customers, and the two results "
                "together would give away the guests' values for them. Use the earlier one, which is nearly equal."
            ) from None

    def _merged(self, data: HostData, method: PcaMethod, components: int | None) -> Merged:
        if method == "server" and not data.dataset.has_collaborator:
            raise InputError("The 'server' method needs a collaborator, and this data has none. Use 'peers'.")
        task = MergeComponents(data.dataset.id, method == "server", components)

        def compute() -> Merged:
            report("Merging each party's own components", 0.1)
            leaks = leaking(data.cohort, data.dataset.label.kind, data.targets)
            with self._federation("pca", data) as federation:
                return federation.run(task, lambda net: task.host(net, data.cohort, leaks))

        return remembered(data, _merged_name(method, components), Merged, compute)


def _merged_name(method: PcaMethod, components: int | None) -> str:
    return f"merged-{method}-{components or 'needed'}"


def _n_numbers(parties: list[PartyProfile]) -> int:
    return sum(column.is_number for party in parties for column in party.columns)


def _check(dataset: Dataset, method: str, components: int | None) -> None:
    if method not in get_args(PcaMethod):
        raise InputError(f"There is no PCA method {method!r}. Choose from {', '.join(get_args(PcaMethod))}.")
    most = _n_numbers(dataset.parties)
    if not most:
        raise InputError("PCA applies to columns that hold numbers, and no party has one.")
    if components is not None and not 1 <= components <= most:
        raise InputError(f"Ask for 1 to {most} components, one for each column that holds numbers, not {components}.")


def _withheld_notes(covariance: Covariance) -> list[str]:
    return [
        f"{share:.1%} of the variance of '{party}' counts as unrelated to the other parties' columns, because relating "
        "it could single out customers. The cause is an extreme outlier, or too few rows for so many columns."
        for party, share in covariance.withheld.items()
        if share >= _WORTH_A_NOTE
    ]
