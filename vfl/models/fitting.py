"""What every model has in common: a plan, one half at each party, and the two jobs that fit and use those halves."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.data.labels import LabelKind, LabelSpec
from vfl.errors import InputError, PolicyError
from vfl.features.survey import Tallies
from vfl.federation.alignment import Overlap, align_guest, align_host
from vfl.federation.cohort import Cohort
from vfl.federation.cross import ProtectionName
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy, HostPolicy
from vfl.records import Record, Variant


class Plan(Record, frozen=True):
    """What all parties know of a run."""

    run: str
    rows: np.ndarray  # The aligned rows that train, ascending.
    columns: dict[str, list[str]]  # Anonymous ids, for each guest that takes part.
    order: tuple[str, ...]  # The parties from the narrowest table to the widest.
    label_kind: LabelKind
    outputs: int  # One score for two classes or a number; otherwise one for each class.
    protection: ProtectionName
    seed: int


@dataclass(frozen=True)
class Lesson:
    """What only the host knows of a run."""

    label: LabelSpec
    labels: np.ndarray  # For every aligned row: the class index, or the standardised number.
    weights: np.ndarray | None  # Hidden weights for the plan's rows, with a mean of 1.
    tallies: Tallies  # Empty unless the model's `needs_survey` is set.
    policy: HostPolicy
    guest_policies: dict[str, GuestPolicy]
    notes: list[str] = field(default_factory=list)  # The model appends what the user should be told.


@dataclass(frozen=True)
class Seat:
    """One party's inputs to a run. Exactly one of `lesson` (the host) and `policy` (a guest) is set."""

    cohort: Cohort
    columns: list[Column]
    lesson: Lesson | None = None
    policy: GuestPolicy | None = None


@dataclass(frozen=True)
class Scores:
    """Raw scores, rows × outputs: log-odds (until calibrated, perhaps on another scale) or the standardised number."""

    total: np.ndarray
    parts: dict[str, np.ndarray] = field(default_factory=dict)  # By party, if the model is a sum of such parts.


class Half(Variant, frozen=True):
    """One party's part of a trained model. It never leaves that party."""

    needs_calibration: ClassVar[bool] = False

    def names(self) -> list[str]:
        """The party's own columns that scoring reads."""
        raise NotImplementedError

    def epsilon(self) -> float | None:
        """At the host: the privacy loss of the run, if it added noise."""
        return None

    def importance(self) -> dict[str, float]:
        """At the host: each party's share of the model, if scores have no parts to derive it from."""
        return {}

    def refined(self, scores: Scores, labels: np.ndarray) -> tuple["Half", Scores]:
        """At the host: a last step that needs the validation rows' scores and labels, and those scores after it."""
        return self, scores

    async def score(self, net: Net, features: pd.DataFrame, policy: GuestPolicy | None) -> Scores | None:
        """Every party passes its own columns for the same rows. Only the host gets a result."""
        raise NotImplementedError

    async def coalition_losses(
        self, net: Net, features: pd.DataFrame, labels: np.ndarray | None, coalitions: list[frozenset[str]]
    ) -> np.ndarray | None:
        """The mean loss on these rows with only each coalition's guests present, for a model that is no sum of parts.

        The host passes `labels` (class indices or the standardised number), and alone gets the totals.
        """
        raise NotImplementedError


class Fit(Task, frozen=True):
    """Training. With no guests in the job, the same task fits the host's local model."""

    release: ClassVar[Release] = Release.ROWS
    needs_survey: ClassVar[bool] = False
    plan: Plan

    async def fit(self, net: Net, seat: Seat) -> Half:
        """Every party runs this, and returns its own half."""
        raise NotImplementedError

    def estimate(self, widths: dict[str, int], *, warm: bool) -> tuple[float, int]:
        """Rough seconds on two cores, and bytes, for these column counts. `warm`: an earlier run left work to reuse."""
        raise NotImplementedError

    async def guest(self, net: Net, guest: Guest) -> None:
        cohort, policy = guest.cohort(self.dataset), guest.policy
        ids = list(dict.fromkeys(self.plan.columns.get(net.me, [])))
        if len(ids) < policy.min_columns:
            raise PolicyError(f"A score over fewer than {policy.min_columns} of its columns would give them away.")
        columns = guest.admit(cohort, self.plan.rows, ids)
        guest.history.admit_columns((column.name for column in columns), policy)
        half = await self.fit(net, Seat(cohort, columns, policy=policy))
        cohort.vault.sub("models").put(self.plan.run, half.pack())


class Score(Task, frozen=True):
    """Scoring. Ids are looked up by private set intersection, so a guest never learns one that it does not hold."""

    run: str

    async def host(self, net: Net, half: Half, digests: np.ndarray, features: pd.DataFrame) -> tuple[Overlap, Scores]:
        """The scores are for `overlap.rows`."""
        overlap = await align_host(net, digests)
        scores = await half.score(net, features.take(overlap.rows), None)
        assert scores is not None
        return overlap, scores

    async def guest(self, net: Net, guest: Guest) -> None:
        half = saved_half(guest, self.dataset, self.run)
        positions = await align_guest(net, guest.table.digests)
        guest.history.admit_scoring(len(positions), guest.policy)
        await half.score(net, guest.table.features[half.names()].take(positions), guest.policy)


def saved_half(guest: Guest, dataset: str, run: str) -> Half:
    packed = guest.dataset_vault(dataset).sub("models").get(run, bytes)
    if packed is None:
        raise InputError("It no longer has its half of this model. Train again.")
    half = Half.unpack(packed)
    guest.check_offered(half.names())
    return half


def members(labels: np.ndarray, outputs: int) -> np.ndarray:
    """Outputs × rows: whether each row is of each output's class. A single output is the second class's."""
    return np.asarray(labels == (np.arange(outputs) if outputs > 1 else np.ones(1))[:, None])
