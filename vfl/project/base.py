"""What every step needs: the folder, the current data set, and a way to reach the other parties."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import filelock
import numpy as np

from vfl.data.tables import Table
from vfl.errors import InputError
from vfl.features.survey import Survey, Tallies, tally_own
from vfl.federation.cohort import Cohort
from vfl.federation.cross import ProtectionName
from vfl.federation.messages import HOST
from vfl.federation.relay import Federation
from vfl.progress import report
from vfl.project.parties import Parties
from vfl.project.state import Dataset, Exchange, Selection, TrainingRows, now
from vfl.store.database import Database
from vfl.store.files import Vault

HOST_TABLE = "table.parquet"
_UNFINISHED = "unfinished exchange"
_PATIENCE_SECONDS = 2
_EXTREME_ROWS = 10
_LABEL_REACH = 5.0  # Standard deviations.


@dataclass
class HostData:
    """The host's side of one data set, read from its folder on first use."""

    dataset: Dataset
    vault: Vault
    parties: Parties

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.open(Table.open(self.vault.path(HOST_TABLE)), self.vault)

    @cached_property
    def labels(self) -> np.ndarray:
        """For each aligned row: the class index, or the number in its own units."""
        labels: np.ndarray | None = self.vault.get("labels", np.ndarray)
        if labels is None:
            raise InputError("The project folder has lost its labels. Load the data again.")
        return labels

    @property
    def targets(self) -> np.ndarray:
        """The labels as models see them, with a number standardised."""
        return np.asarray((self.labels - self.dataset.label_centre) / self.dataset.label_spread)

    @property
    def tempered_targets(self) -> np.ndarray:
        """For sums that a guest hears without noise, which a few extreme numbers would dominate."""
        targets = self.targets
        if self.dataset.label.classes:
            return targets
        training = np.sort(targets[self.cohort.training_rows])
        inner = training.clip(training[_EXTREME_ROWS - 1], training[-_EXTREME_ROWS])
        reach = _LABEL_REACH * inner.std()
        return np.asarray(targets.clip(min(inner[0], inner.mean() - reach), max(inner[-1], inner.mean() + reach)))


class Workspace:
    def __init__(self, folder: str | Path, *, only_listed: bool = False) -> None:
        """With `only_listed`, it contacts no party but those in the operator's list, whatever its files say."""
        self.only_listed = only_listed
        self.folder = Path(folder).expanduser().resolve()
        if self.folder.is_file():
            raise InputError(f"{folder} is a file. A project is a folder: name a new or an existing one.")
        self._database = Database(self.folder)
        self._lock = filelock.FileLock(self.folder / ".lock", timeout=_PATIENCE_SECONDS)
        self._open: HostData | None = None

    @property
    def is_loaded(self) -> bool:
        return self._database.get("dataset", str) is not None

    @property
    def dataset(self) -> Dataset:
        return self._data().dataset

    @property
    def selection(self) -> Selection:
        """The saved selection or, until there is one, every usable feature."""
        dataset = self.dataset
        if saved := self._database.get(f"selection/{dataset.id}", Selection):
            return saved
        usable = Selection.of_usable(dataset.parties)
        # If every guest is too narrow, their columns stay selected, so that training can say what they lack.
        return usable if usable.guests else Selection({party.name: party.ids for party in dataset.parties})

    @property
    def training_rows(self) -> TrainingRows:
        """The saved sample or, until there is one, every training row."""
        data = self._data()
        return self._database.get(f"rows/{data.dataset.id}", TrainingRows) or TrainingRows(data.cohort.training_rows)

    @property
    def labels(self) -> np.ndarray:
        """For each aligned row: the class index, or the number in its own units."""
        return self._data().labels

    def transcript(self) -> list[Exchange]:
        """What has crossed between the parties, step by step."""
        with self._database.reading() as transaction:
            unfinished = transaction.get(_UNFINISHED, Exchange)
            return transaction.entries("transcript", Exchange) + ([unfinished] if unfinished else [])

    def _data(self, dataset_id: str | None = None) -> HostData:
        dataset_id = dataset_id or self._database.get("dataset", str)
        data = self._open
        if data is None or data.dataset.id != dataset_id:
            dataset = self._database.get(f"dataset/{dataset_id}", Dataset)
            if dataset is None:
                raise InputError(f"No data is loaded in the project '{self.folder.name}'. Load some first.")
            data = self._open = HostData(dataset, self._host_vault(dataset.id), self._parties(dataset.id))
        return data

    def _parties(self, dataset_id: str) -> Parties:
        return Parties(self.folder, dataset_id, only_listed=self.only_listed)

    def _host_vault(self, dataset_id: str) -> Vault:
        return Vault(self.folder / "host").sub(dataset_id)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """One job at a time in a folder, across threads and processes. A thread may nest these."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError("Another job is running in this project. Wait for it to finish, or cancel it.") from None
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _federation(self, step: str, data: HostData) -> Iterator[Federation]:
        """Links to the data set's parties. What crosses enters the project's transcript under `step`."""
        dataset = data.dataset
        with self._exclusive():
            guests = {guest.name: data.parties.guest(place) for place, guest in enumerate(dataset.guests)}
            federation = Federation(guests, data.parties.collaborator() if dataset.has_collaborator else None)

            def so_far() -> Exchange:
                return Exchange(step, dataset.id, now(), federation.transcript.traffic())

            # A killed process must still leave a record of what it had told the guests.
            federation.transcript.before_telling_guests = lambda: self._database.put(_UNFINISHED, so_far())
            if killed := self._database.get(_UNFINISHED, Exchange):
                self._enter(killed)
            try:
                yield federation
            finally:
                if (exchange := so_far()).traffic.crossings:
                    self._enter(exchange)

    def _enter(self, exchange: Exchange) -> None:
        with self._database.writing() as transaction:
            transaction.append("transcript", exchange)
            transaction.put(_UNFINISHED, None)

    def _tallies(
        self, data: HostData, federation: Federation, protection: ProtectionName, guests: list[str]
    ) -> Tallies:
        """Label counts by bin for the host and these guests. Each party is surveyed once for a data set."""
        tallies = data.vault.get("tallies", Tallies) or {}
        missing = [guest for guest in guests if guest not in tallies]
        if HOST in tallies and not missing:
            return tallies
        label, targets = data.dataset.label, data.tempered_targets
        tallies[HOST] = tally_own(data.cohort, label, targets)
        if missing:
            report("Weighing the guests' columns in secret", 0.08)
            survey = Survey(data.dataset.id, protection)
            tallies |= federation.run(survey, lambda net: survey.host(net, data.cohort, label, targets), missing)
        data.vault.put("tallies", tallies)
        return tallies
