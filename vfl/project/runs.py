"""Finished runs: their history, their saved models, and scoring with them."""

import numpy as np
import pandas as pd

from vfl.errors import InputError
from vfl.federation.alignment import Overlap
from vfl.federation.messages import HOST
from vfl.federation.relay import Federation
from vfl.models.fitting import Half, Score, Scores
from vfl.models.predictor import TrainedModels
from vfl.models.settings import MODEL_TITLES, PROTECTION_TITLES, Settings
from vfl.project.base import Workspace
from vfl.project.state import Run, Selection

RunName = Run | int | str | None


class Runs(Workspace):
    def runs(self, *, everything: bool = False) -> list[Run]:
        """The runs on the current data, oldest first; with `everything`, also those on data loaded earlier."""
        current = self._database.get("dataset", str)
        return [run for run in self._database.entries("runs", Run) if everything or run.dataset == current]

    def run(self, number: RunName = None) -> Run:
        """The run with that number; by default the latest, or the one picked with `choose` since."""
        runs = self.runs(everything=True)
        if isinstance(number, Run):
            number = number.number
        elif number is None:
            number = self._database.get(f"chosen/{self.dataset.id}", int)
            if number is None:
                raise InputError("No model has been trained on this data yet. Train one first.")
        for run in runs:
            if str(run.number) == str(number):
                return run
        known = f"The runs are 1 to {len(runs)}." if runs else "Train a model first."
        raise InputError(f"There is no run {str(number)[:40]!r}. {known}")

    def choose(self, number: RunName) -> Run:
        """Score with this run by default, until the next one is trained."""
        run = self.run(number)
        self._database.put(f"chosen/{run.dataset}", run.number)
        return run

    def validation_scores(self, run: RunName = None) -> pd.DataFrame:
        """Each validation row's id, label and both models' outputs, from which every metric can be recomputed."""
        chosen = self.run(run)
        data, models = self._data(chosen.dataset), self._models(chosen)
        rows, classes = data.cohort.validation_rows, data.dataset.label.classes
        labels = data.labels[rows]
        columns = {
            "id": data.cohort.table.ids.to_numpy()[data.cohort.positions[rows]],
            "label": np.array(classes)[labels.astype(np.intp)] if classes else labels,
        }
        for name, judged in (("local", models.local), ("federated", models.federated)):
            if judged and len(classes) > 2:
                columns |= {f"{name}: {one}": output for one, output in zip(classes, judged.outputs.T, strict=True)}
            elif judged:
                columns[name] = judged.outputs[:, -1]
        return pd.DataFrame(columns)

    def _models(self, run: Run) -> TrainedModels:
        models = self._host_vault(run.dataset).sub("models").get(run.token, TrainedModels)
        if models is None:
            raise InputError(f"The model of run {run.number} is missing from the project folder. Train again.")
        return models


def score_locally(half: Half, features: pd.DataFrame) -> Scores:
    scores = Federation({}, None).run(Score("", ""), lambda net: half.score(net, features, None))
    assert scores is not None
    return scores


def score_jointly(
    federation: Federation, task: Score, guests: list[str], half: Half, digests: np.ndarray, features: pd.DataFrame
) -> tuple[Overlap, Scores]:
    """`digests` must be distinct. The scores are for `overlap.rows`, the ones that all `guests` hold."""
    return federation.run(task, lambda net: task.host(net, half, digests, features), guests)


def what_changed(previous: Run | None, settings: Settings, selection: Selection, rows: int, digest: str) -> list[str]:
    if previous is None:
        return ["First run"]
    before = previous.settings
    changes = []
    if settings.local_only != before.local_only:
        changes.append("Local only" if settings.local_only else "With the guests")
    if settings.model != before.model:
        changes.append(MODEL_TITLES[settings.model])
    if settings.protection != before.protection:
        changes.append(PROTECTION_TITLES[settings.protection])
    for party in selection.columns:
        old, new = set(previous.selection.columns.get(party, [])), set(selection.columns[party])
        if old != new:
            changes.append(f"{'Own' if party == HOST else party} features {len(old)} → {len(new)}")
    if selection.components != previous.selection.components:
        changes.append(f"{selection.components} joint components" if selection.components else "Plain columns")
    if digest != previous.rows_digest:
        changes.append(f"Rows {previous.rows:,} → {rows:,}" if rows != previous.rows else "Other rows")
    for name in ("seed", "learning_rate", "iterations", "depth", "bins", "epsilon"):
        value, title = getattr(settings, name), name.replace("_", " ").capitalize()
        if value != getattr(before, name):
            changes.append(f"{title} {'automatic' if value is None else value}")
    if settings.noise != before.noise:
        changes.append("Noise on" if settings.noise else "Noise off")
    return changes or ["Same settings"]
