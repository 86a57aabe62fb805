"""The training step: a local and a federated model, judged on the same validation rows."""

import secrets
import time
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from vfl.errors import InputError
from vfl.federation.cohort import SURVEY_ROWS
from vfl.federation.cross import ProtectionName
from vfl.federation.history import History
from vfl.federation.messages import HOST
from vfl.federation.policy import HostPolicy
from vfl.federation.relay import Federation
from vfl.models import metrics
from vfl.models.catalogue import fit_task
from vfl.models.fitting import Fit, Half, Lesson, Plan, Score, Scores, Seat
from vfl.models.predictor import Judged, Predictor, TrainedModels
from vfl.models.settings import ModelName, Settings, check, models_for, protections_for
from vfl.progress import Progress, current, report, watching
from vfl.project.base import HostData
from vfl.project.runs import Runs, score_jointly, score_locally, what_changed
from vfl.project.state import Run, Selection, now


class TrainingOptions(TypedDict, total=False):
    model: ModelName | None
    protection: ProtectionName | None
    local_only: bool
    seed: int
    learning_rate: float | None
    iterations: int | None
    depth: int | None
    bins: int | None
    epsilon: float | Literal["none"] | None  # "none" is the host's consent to train the network without noise.


@dataclass(frozen=True)
class Estimate:
    seconds: float
    bytes: int


class TrainingStep(Runs):
    def train(self, **options: Unpack[TrainingOptions]) -> Run:
        """Train on the saved selection and sample. Nothing is saved until the run is complete."""
        start = time.perf_counter()
        data, settings = self._data(), self._settings(options)
        selection, sample, token = self.selection, self.training_rows, secrets.token_hex(8)
        _check_selection(data, selection, settings)
        guests = [] if settings.local_only else list(selection.guests)
        task = fit_task(
            data.dataset.id, _plan(data, settings, token, sample.rows, selection.guests), settings, selection.components
        )

        with watching(current() or Progress()) as progress, self._federation("train", data) as federation:
            first_loss = len(progress.losses)
            if guests:
                _admit_rows(data, selection, sample.rows)
            tallies = self._tallies(data, federation, settings.protection, guests) if task.needs_survey else {}
            policies = {guest.name: guest.policy for guest in data.dataset.guests if guest.policy}
            targets = data.tempered_targets if task.needs_survey else data.targets
            lesson = Lesson(data.dataset.label, targets, sample.weights, tallies, HostPolicy(), policies)
            # The joint model goes first, so that a job that is refused or too large ends at once.
            report("Preparing the columns", 0.3 if tallies else 0.02)
            federated = _train_federated(data, federation, task, selection, lesson) if guests else None
            report("Training on your own columns", 0.97 if guests else 0.3)
            local = _train_local(data, settings, selection, lesson)

            kind, labels = data.dataset.label.kind, data.labels[data.cohort.validation_rows]
            data.vault.sub("models").put(token, TrainedModels(local, federated))
            lift = metrics.lift(kind, labels, local.outputs, federated.outputs) if federated else None
            if lift and lift.high < 0:
                lesson.notes.append("This joint model is worse than your own. Try another model, or score locally.")
            digest = sample.digest
            previous = next(reversed(self.runs()), None)
            with self._database.writing() as transaction:
                run = Run(
                    number=transaction.next_number("runs"),
                    dataset=data.dataset.id,
                    token=token,
                    created=now(),
                    settings=settings,
                    selection=selection,
                    rows=len(sample.rows) if guests else data.dataset.training_rows,
                    rows_digest=digest,
                    seconds=time.perf_counter() - start,
                    traffic=federation.transcript.traffic(),
                    losses=progress.losses[first_loss:],
                    local=metrics.measure(kind, labels, local.outputs),
                    federated=metrics.measure(kind, labels, federated.outputs) if federated else None,
                    lift=lift,
                    importance=_importance(federated) if federated else {HOST: 1.0},
                    epsilon=federated.predictor.half.epsilon() if federated else None,
                    changes=what_changed(previous, settings, selection, len(sample.rows), digest),
                    notes=lesson.notes,
                )
                transaction.append("runs", run)
                transaction.put(f"chosen/{run.dataset}", run.number)
        return run

    def estimate(
        self, selection: Selection | None = None, rows: int | None = None, **options: Unpack[TrainingOptions]
    ) -> Estimate:
        """Roughly what `train` would take on two cores; with `selection` or `rows`, if those were saved instead."""
        data, settings, selection = self._data(), self._settings(options), selection or self.selection
        n_rows = len(self.training_rows.rows) if rows is None else rows
        guests = {} if settings.local_only else selection.guests
        task = fit_task(
            data.dataset.id, _plan(data, settings, "", np.arange(n_rows), guests), settings, selection.components
        )
        warm = any(run.federated and run.settings.protection == settings.protection for run in self.runs())
        widths = {HOST: len(selection.host)} | {guest: len(ids) for guest, ids in guests.items()}
        seconds, sent = task.estimate(widths, warm=warm)
        if guests and task.needs_survey and settings.protection == "paillier" and not warm:
            surveyed = min(data.dataset.training_rows, SURVEY_ROWS)
            seconds += 0.8 + surveyed * (4e-5 + 1.5e-6 * sum(len(guest.columns) for guest in data.dataset.guests))
            sent += 200 * surveyed * len(guests)
        return Estimate(seconds, sent)

    def _trial(self, step: str, selection: Selection, options: TrainingOptions) -> dict[str, float]:
        """The validation metrics of a federated model that needs no survey. It is not kept as a run."""
        data, settings, sample = self._data(), self._settings(options), self.training_rows
        _check_selection(data, selection, settings)
        plan = _plan(data, settings, secrets.token_hex(8), sample.rows, selection.guests)
        task = fit_task(data.dataset.id, plan, settings, selection.components)
        with self._federation(step, data) as federation:
            _admit_rows(data, selection, sample.rows)
            lesson = Lesson(data.dataset.label, data.targets, sample.weights, {}, HostPolicy(), {})
            judged = _train_federated(data, federation, task, selection, lesson)
        return metrics.measure(data.dataset.label.kind, data.labels[data.cohort.validation_rows], judged.outputs)

    def _settings(self, options: TrainingOptions) -> Settings:
        kind = self.dataset.label.kind
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        if given.get("epsilon") == "none":
            given |= {"epsilon": None, "noise": False}
        model = given.setdefault("model", models_for(kind)[0])
        given.setdefault("protection", protections_for(model)[0])
        settings = Settings(**given)
        check(settings, kind)
        return settings


def _plan(data: HostData, settings: Settings, token: str, rows: np.ndarray, columns: dict[str, list[str]]) -> Plan:
    label = data.dataset.label
    outputs = len(label.classes) if label.kind == "multiclass" else 1
    order = data.dataset.narrowest_first
    return Plan(token, rows, columns, order, label.kind, outputs, settings.protection, settings.seed)


def _check_selection(data: HostData, selection: Selection, settings: Settings) -> None:
    if settings.local_only:
        return
    if not selection.guests:
        raise InputError("No guest has a usable, selected feature. Select some, or train the local model only.")
    if selection.components and settings.model not in ("logistic", "linear"):
        raise InputError("Joint components feed the logistic and linear models. Choose one, or select plain columns.")
    for guest in data.dataset.guests:
        count = len(selection.guests.get(guest.name, []))
        if 0 < count < guest.min_columns:
            raise InputError(
                f"Guest '{guest.name}' has {count} of its usable features selected, and its minimum is "
                f"{guest.min_columns}: a score over fewer would give them away. Select more of them, or "
                "none. If it has no more, it can lower its minimum (--guest-min-columns, for a file)."
            )


def _admit_rows(data: HostData, selection: Selection, rows: np.ndarray) -> None:
    policy, cohort = HostPolicy(), data.cohort
    if len(rows) < policy.min_training_rows:
        raise InputError(f"{len(rows)} training rows are too few; the minimum is {policy.min_training_rows}.")
    least = policy.min_row_change(max(map(len, selection.guests.values())))
    # Every sample is also compared with all training rows, whose sums the guests hear through their encodings.
    for compared in (cohort.training_rows, rows):
        History(data.vault).admit_rows(cohort.saved.digests[compared], least)


def _train_local(data: HostData, settings: Settings, selection: Selection, lesson: Lesson) -> Judged:
    """It costs nothing, so it learns from every training row."""
    cohort = data.cohort
    task = fit_task(data.dataset.id, _plan(data, settings, "", cohort.training_rows, {}), settings)
    seat = Seat(cohort, cohort.select(selection.host), replace(lesson, weights=None, notes=[]))
    half = Federation({}, None).run(task, lambda net: task.fit(net, seat))
    return _judge(data, half, score_locally(half, cohort.frame(cohort.validation_rows)))


def _train_federated(data: HostData, federation: Federation, task: Fit, selection: Selection, lesson: Lesson) -> Judged:
    cohort, guests, rows = data.cohort, list(selection.guests), data.cohort.validation_rows
    seat = Seat(cohort, cohort.select(selection.host), lesson)
    half = federation.run(task, lambda net: task.fit(net, seat), guests)
    report("Checking on customers that the model has not seen", 0.96)
    scoring = Score(data.dataset.id, task.plan.run)
    overlap, scores = score_jointly(federation, scoring, guests, half, cohort.saved.digests[rows], cohort.frame(rows))
    # Aligned rows and looked-up rows are both in digest order.
    if not np.array_equal(overlap.rows, np.arange(len(rows))):
        raise InputError("A guest's table has lost rows since it was aligned. Load the data again.")
    return _judge(data, half, scores)


def _judge(data: HostData, half: Half, scores: Scores) -> Judged:
    dataset, labels = data.dataset, data.targets[data.cohort.validation_rows]
    half, scores = half.refined(scores, labels)
    if dataset.label.classes:
        predictor = Predictor.for_classes(half, scores.total, labels)
    else:
        predictor = Predictor(half.pack(), None, dataset.label_centre, dataset.label_spread)
    return Judged(predictor, scores.total, scores.parts)


def _importance(model: Judged) -> dict[str, float]:
    """Each party's share of the variance of the score, unless the model keeps its own account."""
    if own := model.predictor.half.importance():
        return own
    centred = model.scores - model.scores.mean(axis=0)
    shares = {party: max(0.0, float(np.vdot(part, centred))) for party, part in model.parts.items()}
    return {party: share / (sum(shares.values()) or 1.0) for party, share in shares.items()}
