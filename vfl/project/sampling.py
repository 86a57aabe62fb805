"""The sampling step: which training rows the guests work on, as a history of steps that can be undone."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral

import msgspec
import numpy as np

from vfl.errors import InputError
from vfl.features.clusters import check_cluster_count
from vfl.federation.policy import GuestPolicy
from vfl.project.base import HostData, Workspace
from vfl.project.state import TrainingRows
from vfl.records import Record
from vfl.sampling.atlas import Atlas, draw_in_proportion
from vfl.sampling.learning import LearningCurve, learning_curve
from vfl.sampling.limits import Limits, label_problem
from vfl.sampling.overview import Overview
from vfl.sampling.quality import Outcomes, balancing_weights, homogeneity
from vfl.sampling.rings import DEFAULT_SHARE, Rate, rates_for, whole_rows
from vfl.store.database import Transaction

_ALL_ROWS = "All rows"


class Sample(Record, frozen=True):
    """The sample after one step. Step 0 is all the training rows."""

    step: int
    action: str
    rows: int
    homogeneity: float | None  # None without rows.
    diversity: float | None  # None without host features, or with under two rows.
    outcomes: list[int]  # Rows of each class or, for a number, each quartile.
    rates: np.ndarray  # Clusters × rings.
    atlas: bytes  # The fingerprint of those clusters and rings.
    seed: int = 0
    problem: str | None = None  # Why this draft cannot train.


class _Steps(Record, frozen=True):
    samples: list[Sample] = []


@dataclass
class _Memo:
    """Slow results, for one data set and one choice of host features."""

    key: tuple[str, list[str]]
    overview: tuple[int | None, Overview] | None = None
    curve: LearningCurve | None = None


class SamplingStep(Workspace):
    _sampling_memo: _Memo | None = None

    def sample(
        self,
        rows: int | None = None,
        *,
        all: bool = False,  # noqa: A002 - as the command line spells it.
        rates: Mapping[int, Rate] | None = None,
        share: float = DEFAULT_SHARE,
        random: bool = False,
        seed: int = 0,
        draft: bool = False,
    ) -> Sample:
        """Choose the rows that train: a suggested (or `random`) sample of `rows`, `all` of them, or by `rates`.

        `rates` gives clusters, counted from 1, a preset that keeps `share` of their rows, one rate, or a rate for each
        ring; other clusters keep theirs. A sample that cannot train is refused, unless it is a `draft`: that enters the
        history with its `problem`, and training keeps to the last sample without one.
        """
        if (rows is not None) + bool(all) + (rates is not None) != 1:
            raise InputError("Give exactly one of: a number of rows, all rows, or rates for clusters.")
        if not isinstance(seed, Integral) or not 0 <= seed < 2**32:
            raise InputError(f"The seed must be a whole number between 0 and {2**32 - 1:,}, not {seed}.")
        data, limits = self._data(), self.sample_limits()
        if rows is not None:
            if not isinstance(rows, Integral) or rows < 0:
                raise InputError(f"The number of rows must be a whole number above 0, not {rows}.")
            if problem := limits.size_problem(rows):
                raise InputError(problem)
        overview = self.clusters()
        atlas, seed = overview.atlas, int(seed)
        if rates is not None:
            action, chosen = self._with_rates(overview, rates, share)
            # Rounded cluster by cluster, so that a change in one leaves the others' counts alone.
            kept = atlas.draw(np.array([*map(whole_rows, chosen, atlas.sizes)]), seed)
        elif rows is None or rows == limits.total:
            action, chosen, kept = _ALL_ROWS, np.ones(atlas.sizes.shape), np.ones(len(atlas), bool)
        elif random or not overview.has_features:
            kept = draw_in_proportion(overview.outcomes.codes, int(rows), seed)
            action, chosen = f"{rows:,} random rows", _observed_rates(atlas, kept)
        else:
            kept = atlas.draw(whole_rows(atlas.suggest(rows), atlas.sizes), seed)
            action, chosen = f"{rows:,} suggested rows", _observed_rates(atlas, kept)

        counts, labels = overview.outcomes.counts(kept), data.labels[data.cohort.training_rows[kept]]
        problem = limits.size_problem(len(labels))
        if not problem and not kept.all():
            problem = label_problem(labels, data.dataset.label.classes)
        if problem and not draft:
            raise InputError(problem)
        measures = len(labels), homogeneity(counts), atlas.diversity.of(kept), counts.tolist()
        with self._database.writing() as transaction:
            steps = _steps(transaction, data)
            sample = Sample(len(steps) + 1, action, *measures, chosen, atlas.fingerprint, seed, problem)
            transaction.put(_name(data, sample.step), np.packbits(kept))
            _keep(transaction, data, [*steps, sample])
        return sample

    def undo_sample(self) -> Sample:
        """Go back one step, to exactly the rows that it had."""
        data = self._data()
        with self._database.writing() as transaction:
            steps = _steps(transaction, data)
            if not steps:
                raise InputError("There is no sampling step to undo.")
            transaction.put(_name(data, len(steps)), None)
            _keep(transaction, data, steps[:-1])
        return self.samples()[-1]

    def samples(self) -> list[Sample]:
        """Every step so far, from all rows to the present sample, whose rates are for the present clusters."""
        overview, data = self.clusters(), self._data()
        atlas, counts = overview.atlas, overview.mix.sum(axis=0)
        measures = len(atlas), homogeneity(counts), overview.diversity, counts.tolist()
        history = [Sample(0, _ALL_ROWS, *measures, np.ones(atlas.sizes.shape), atlas.fingerprint)]
        history += (self._database.get(_name(data), _Steps) or _Steps()).samples
        if history[-1].atlas != atlas.fingerprint or history[-1].rates.shape != atlas.sizes.shape:
            kept = self.sampled(history[-1])
            history[-1] = msgspec.structs.replace(
                history[-1],
                rates=_observed_rates(atlas, kept),
                diversity=atlas.diversity.of(kept),
                atlas=atlas.fingerprint,
            )
        return history

    def sampled(self, sample: Sample) -> np.ndarray:
        """For each training row, whether that step's sample has it."""
        data = self._data()
        return _flags(self._database.get(_name(data, sample.step), np.ndarray), data)

    def sample_limits(self) -> Limits:
        dataset, selected = self.dataset, self.selection.guests
        guests = [guest for guest in dataset.guests if guest.name in selected]
        return Limits.of(
            dataset.training_rows, [(one.policy or GuestPolicy(), len(selected[one.name])) for one in guests]
        )

    def clusters(self) -> Overview:
        """The training rows' clusters, on the selected host features."""
        memo, k = self._memo(), self.cluster_count
        if memo.overview is None or memo.overview[0] != k:
            data = self._data()
            cohort, columns = data.cohort, data.cohort.select(self.selection.host)
            own = cohort.table.features[[column.name for column in columns]]
            atlas = Atlas(columns, own.take(cohort.positions[cohort.training_rows]), k)
            outcomes = Outcomes.of(data.dataset.label, data.labels[cohort.training_rows])
            dates = {feature.name for feature in cohort.table.schema.features if feature.kind == "date"}
            memo.overview = k, Overview(atlas, outcomes, dates)
        return memo.overview[1]

    @property
    def cluster_count(self) -> int | None:
        """The number of clusters asked for, or None for the elbow's."""
        return self._database.get(f"clusters/{self.dataset.id}", int)

    def regroup(self, clusters: int | None) -> None:
        """Use that many clusters from now on, or with None the elbow's number. The sample stays as it is."""
        check_cluster_count(clusters)
        self._database.put(f"clusters/{self.dataset.id}", clusters)

    def learning_curve(self) -> LearningCurve:
        data, memo = self._data(), self._memo()
        if not self.selection.host:
            raise InputError("The learning curve needs features of your own, and none is selected.")
        if memo.curve is None:
            columns = data.cohort.select(self.selection.host)
            memo.curve = learning_curve(data.cohort, columns, data.dataset.label, data.targets)
        return memo.curve

    def _memo(self) -> _Memo:
        key = self.dataset.id, self.selection.host
        if self._sampling_memo is None or self._sampling_memo.key != key:
            self._sampling_memo = _Memo(key)
        return self._sampling_memo

    def _with_rates(self, overview: Overview, rates: Mapping[int, Rate], share: float) -> tuple[str, np.ndarray]:
        if not overview.has_features:
            raise InputError("Clusters need features of your own, and none is selected. Give a number of rows instead.")
        sizes, chosen = overview.atlas.sizes, self.samples()[-1].rates.copy()
        if not rates:
            raise InputError("Give a rate for at least one cluster.")
        for number, rate in rates.items():
            if number not in range(1, len(sizes) + 1):
                raise InputError(f"There is no cluster {number!r}. The clusters are 1 to {len(sizes)}.")
            chosen[int(number) - 1] = rates_for(rate, sizes[int(number) - 1], share)
        kinds = {rate.strip().lower() if isinstance(rate, str) else "own rates" for rate in rates.values()}
        which = f"Cluster{'s' * (len(rates) > 1)} {', '.join(map(str, sorted(rates)))}"
        return f"{'All clusters' if len(rates) == len(sizes) else which}: {', '.join(sorted(kinds))}", chosen


def _name(data: HostData, step: int | None = None) -> str:
    return f"sampling/{data.dataset.id}" + ("" if step is None else f"/{step}")


def _steps(transaction: Transaction, data: HostData) -> list[Sample]:
    return (transaction.get(_name(data), _Steps) or _Steps()).samples


def _flags(packed: np.ndarray | None, data: HostData) -> np.ndarray:
    total = data.dataset.training_rows
    return np.ones(total, bool) if packed is None else np.unpackbits(packed, count=total).astype(bool)


def _keep(transaction: Transaction, data: HostData, steps: list[Sample]) -> None:
    """Save the history, and make its last usable sample the one that trains."""
    usable = max((sample.step for sample in steps if not sample.problem), default=0)
    kept = _flags(transaction.get(_name(data, usable), np.ndarray), data)
    rows = data.cohort.training_rows[kept]
    weights = balancing_weights(data.labels[rows].astype(np.intp)) if data.dataset.label.classes else None
    transaction.put(_name(data), _Steps(steps))
    transaction.put(f"rows/{data.dataset.id}", None if kept.all() else TrainingRows(rows, weights))


def _observed_rates(atlas: Atlas, kept: np.ndarray) -> np.ndarray:
    rates: np.ndarray = atlas.counts(kept) / atlas.sizes.clip(min=1)
    return rates
