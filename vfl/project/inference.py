"""The inference step: scores for new customers."""

import numpy as np
import pandas as pd

from vfl.data.demos import load_demo
from vfl.data.tables import Source, load_rows
from vfl.errors import InputError
from vfl.models.fitting import Score
from vfl.project.runs import RunName, Runs, score_jointly, score_locally
from vfl.project.state import Scoring


class InferenceStep(Runs):
    def scorings(self, *, everything: bool = False) -> list[Scoring]:
        """The batches scored on the current data, oldest first; with `everything`, also on data loaded earlier."""
        current = self._database.get("dataset", str)
        return [one for one in self._database.entries("scorings", Scoring) if everything or one.dataset == current]

    def predict(self, rows: Source | None = None, *, run: RunName = None) -> pd.DataFrame:
        """One row for each of `rows` (by default the demo's pool), in order."""
        chosen = self.run(run)
        data, models = self._data(chosen.dataset), self._models(chosen)
        if rows is None:
            if data.dataset.demo is None:
                raise InputError("Give a file with the customers to score.")
            rows = load_demo(data.dataset.demo).pool
        table = load_rows(rows, data.cohort.table.schema, needed=chosen.selection.host)
        local = models.local.predictor
        outputs = local.outputs(score_locally(local.half, table.features).total)
        reason = np.full(len(table), "" if models.federated else "local model only", object)
        if models.federated:
            joint = models.federated.predictor
            _, first = np.unique(table.digests[:, 0], return_index=True)
            with self._federation("predict", data) as federation:
                task = Score(chosen.dataset, chosen.token)
                overlap, scores = score_jointly(
                    federation, task, chosen.guests, joint.half, table.digests[first], table.features.take(first)
                )
            outputs[first[overlap.rows]] = joint.outputs(scores.total)
            for guest, held in overlap.held.items():
                reason[first[~held]] = f"{guest} lacks the id"
        classes = data.dataset.label.classes
        result = pd.DataFrame({table.schema.id_column: table.ids})
        result["prediction"] = np.array(classes)[outputs.argmax(axis=1)] if classes else outputs[:, 0]
        if classes:
            result["probability"] = outputs[:, 1] if len(classes) == 2 else outputs.max(axis=1)
        result["source"] = np.where(reason == "", "federated", "local")
        result["reason"] = reason
        return result
