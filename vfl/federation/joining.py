"""Forming a data set: align the ids, split the rows, and let each guest describe what it offers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from msgspec.structs import replace

from vfl.data.encoding import SetAside
from vfl.data.ids import IdShape, explain_mismatch, id_shape
from vfl.data.labels import LabelSpec
from vfl.data.split import training_mask
from vfl.data.tables import Table
from vfl.errors import InputError, MessageError
from vfl.federation.alignment import align_guest, align_host
from vfl.federation.cohort import Cohort
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy, HostPolicy
from vfl.records import Record
from vfl.store.files import Vault

_TINY_OVERLAP = 0.1
_MIN_CLASS_ROWS = 10


class Introduction(Message, frozen=True):
    release: ClassVar[Release] = Release.GROUP_SUMS
    rows: int
    fill_rate: float
    id_shape: IdShape


class Split(Message, frozen=True):
    release: ClassVar[Release] = Release.ROWS
    training: np.ndarray


class OfferedColumn(Record, frozen=True):
    id: str
    is_number: bool


class Offer(Message, frozen=True):
    """A guest's columns, by anonymous id, and the terms on which it offers them."""

    release: ClassVar[Release] = Release.SETTINGS
    columns: list[OfferedColumn]
    set_aside: list[SetAside]
    policy: GuestPolicy


class PartyProfile(Record, frozen=True):
    """What the host knows of one party. For the host itself, ids are column names."""

    name: str
    rows: int
    fill_rate: float
    common_rows: int  # Labelled host rows that this party holds.
    columns: list[OfferedColumn]
    set_aside: list[SetAside]
    policy: GuestPolicy | None = None

    @property
    def ids(self) -> list[str]:
        return [column.id for column in self.columns]

    @property
    def min_columns(self) -> int:
        """The fewest of its columns that a model may use, unless it uses none."""
        return self.policy.min_columns if self.policy else 0

    @property
    def is_too_narrow(self) -> bool:
        return len(self.columns) < self.min_columns


@dataclass(frozen=True)
class Joined:
    cohort: Cohort
    profiles: list[PartyProfile]
    notes: list[str]


class Join(Task, frozen=True):
    async def host(
        self, net: Net, table: Table, label: LabelSpec, labels: np.ndarray, validation_share: float, vault: Vault
    ) -> Joined:
        labelled = np.flatnonzero(~np.isnan(labels))
        introductions = await net.gather(Introduction)
        overlap = await align_host(net, table.digests[labelled])
        positions = labelled[overlap.rows]
        common = {guest: int(held.sum()) for guest, held in overlap.held.items()}
        notes = [
            f"Only {common[guest]:,} ids match with '{guest}'. "
            + explain_mismatch("the host", id_shape(table.ids), f"'{guest}'", introduction.id_shape)
            for guest, introduction in introductions.items()
            if common[guest] <= _TINY_OVERLAP * min(len(labelled), introduction.rows)
        ]
        _check_enough(labels[positions], label, validation_share, notes)
        training = training_mask(
            table.digests[positions], labels[positions], validation_share, classes=bool(label.classes)
        )
        net.broadcast(Split(training))
        names = {name: name for name in table.features.columns}
        cohort = Cohort.create(table, positions, training, names, GuestPolicy().min_group, vault)
        profiles = [
            PartyProfile(HOST, len(table), _fill_rate(table), len(labelled), _offered(cohort), cohort.saved.set_aside)
        ]
        for guest, offer in (await net.gather(Offer)).items():
            rows, fill_rate = introductions[guest].rows, introductions[guest].fill_rate
            profiles.append(
                PartyProfile(guest, rows, fill_rate, common[guest], offer.columns, offer.set_aside, offer.policy)
            )
        return Joined(cohort, profiles, notes)

    async def guest(self, net: Net, guest: Guest) -> None:
        table, policy = guest.table, guest.policy
        net.send(HOST, Introduction(len(table), round(_fill_rate(table), 3), id_shape(table.ids)))
        positions = await align_guest(net, table.digests)
        training = (await net.receive(HOST, Split)).training
        if training.dtype != bool or training.shape != positions.shape:
            raise MessageError("The split does not match the aligned rows.")
        guest.history.admit_rows(table.digests[positions[training]], policy.min_group)
        ids = {name: f"{net.me}-{number:02d}" for number, name in enumerate(guest.offered(), start=1)}
        cohort = Cohort.create(table, positions, training, ids, policy.min_group, guest.dataset_vault(self.dataset))
        guest.remember(cohort)
        net.send(HOST, Offer(_offered(cohort), cohort.saved.set_aside, replace(policy, columns=None)))


def _offered(cohort: Cohort) -> list[OfferedColumn]:
    return [OfferedColumn(column.id, column.line is not None) for column in cohort.saved.columns]


def _fill_rate(table: Table) -> float:
    return float(table.features.count().sum() / table.features.size) if table.features.size else 1.0


def _check_enough(labels: np.ndarray, label: LabelSpec, validation_share: float, notes: list[str]) -> None:
    needed = int(np.ceil(HostPolicy().min_training_rows / (1 - validation_share)))
    if len(labels) < needed:
        advice = " ".join(notes) or "Add rows, or check that the id columns match."
        raise InputError(f"{len(labels):,} labelled rows are held by every party; the minimum is {needed}. {advice}")
    if not label.classes and np.ptp(labels) == 0:
        raise InputError(f"'{label.column}' has the same value in every common row, so there is nothing to predict.")
    is_numbered = len(label.classes) > 2 and pd.to_numeric(pd.Series(label.classes), errors="coerce").notna().all()
    for index, name in enumerate(label.classes):
        if (count := int((labels == index).sum())) < _MIN_CLASS_ROWS:
            raise InputError(
                f"Only {count} common rows have '{label.column}' = '{name}', and each class needs {_MIN_CLASS_ROWS}: "
                "sums over fewer would single those customers out. Merge that class with another, or remove its rows."
                + (" If the values are amounts, load them as a number (--kind regression)." if is_numbered else "")
            )
