"""Batches that have been scored: their records, their saved answers, and why each score is what it is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vfl.data.cells import quoted
from vfl.data.features import Feature
from vfl.data.ids import digest_ids
from vfl.data.tables import Schema, Table
from vfl.errors import InputError
from vfl.inference.answers import Answers
from vfl.inference.decision import Decision, check_share
from vfl.inference.effects import Effects, LinearEffects, ProbedEffects
from vfl.inference.explanation import Contrast, Contribution, Explanation, scorecard
from vfl.inference.ranges import profile, spell
from vfl.models.predictor import Judged
from vfl.models.terms import LinearHalf
from vfl.project.runs import RunName, Runs, score_locally
from vfl.project.state import Run, Scoring
from vfl.store.files import Vault

_BATCHES_WITH_FEATURES = 5  # Answers were paid for and stay. The rows' features are a copy of the user's own file.
_ANSWERS, _IDS, _FEATURES = "answers", "ids.parquet", "features.parquet"
_TYPICAL_ROWS = 5_000
_NO_SUM = (
    "This model is no sum of parts, so what the guests add cannot be split by guest or by feature. Your features' "
    "contributions are those of the local model."
)


@dataclass(frozen=True)
class _Batch:
    scoring: Scoring
    table: Table  # Without features, once the batch is no longer among the latest.
    answers: Answers
    has_features: bool


class Batches(Runs):
    _recent: _Batch | None = None

    def scorings(self, *, everything: bool = False) -> list[Scoring]:
        """The batches scored on the current data, oldest first; with `everything`, also on data loaded earlier."""
        current = self._database.get("dataset", str)
        return [one for one in self._database.entries("scorings", Scoring) if everything or one.dataset == current]

    def scoring(self, batch: int | None = None) -> Scoring:
        """The record of that batch; by default the latest that was finished."""
        finished = [one for one in self.scorings(everything=True) if one.finished]
        for one in reversed(finished):
            if batch in (None, one.number):
                return one
        known = f"The latest is {finished[-1].number}." if finished else "Score some customers first."
        raise InputError(f"There is no scored batch{'' if batch is None else f' {batch}'}. {known}")

    def scores(self, batch: int | None = None) -> pd.DataFrame:
        """What `predict` returned for that batch, at no cost."""
        saved = self._batch(batch)
        return self._frame(saved.scoring, saved.table.ids, saved.answers)

    def explain(self, id: object, batch: int | None = None) -> Explanation:
        """Why this customer of the batch got their score; for a repeated id, its first row. No guest is contacted."""
        saved = self._batch(batch, with_features=True)
        found = np.flatnonzero((saved.table.digests == digest_ids([id])).all(axis=1))
        if not len(found):
            raise InputError(f"Batch {saved.scoring.number} has no customer {quoted([str(id)])}. Check the id.")
        run, table, answers = self.run(saved.scoring.run), saved.table.take(found[:1]), saved.answers.take(found[:1])
        models, classes = self._models(run), self._data(run.dataset).dataset.label.classes
        is_federated = bool(answers.is_federated[0])
        model = self._readable_model(run) if is_federated else models.local
        effects, predictor, contrast = self._effects(run, model), model.predictor, Contrast.of(answers.outputs[0])
        schema, base, own = self._schema(run), effects.base(), effects.of_row(table.features)
        contributions = [
            Contribution(name, "feature", contrast.change(predictor, raw), spell(table.features[name][0], schema[name]))
            for name, raw in own.items()
        ]
        score, note = contrast.level(answers.outputs[0]), None
        if is_federated and model.parts.keys() >= set(run.guests):
            for guest in run.guests:
                typical = model.parts[guest].mean(axis=0)
                change = contrast.change(predictor, answers.parts[guest][0] - typical)
                base, contributions = base + typical, [*contributions, Contribution(guest, "guest", change)]
        elif is_federated:
            alone = predictor.outputs(score_locally(predictor.half, table.features).total)[0]
            contributions.append(Contribution("The guests together", "joint", score - contrast.level(alone)))
            note = _NO_SUM
        shown = self._frame(saved.scoring, table.ids, answers).iloc[0]
        return Explanation(
            id=table.ids[0],
            prediction=str(shown["prediction"]) if classes else float(shown["prediction"]),
            probability=float(shown["probability"]) if classes else None,
            source=shown["source"],
            reason=shown["reason"],
            target=classes[contrast.target] if classes else None,
            rival=None if contrast.rival is None else classes[contrast.rival],
            score=score,
            base=contrast.level(predictor.outputs(base[None])[0]),
            contributions=sorted(contributions, key=lambda one: -abs(one.amount)),
            note=note,
        )

    def scorecard(self, run: RunName = None) -> pd.DataFrame:
        """What each range of each of your features adds to the log-odds, or to the number, against the average.

        `attrs["model"]` is "federated" or, if that model cannot be read without the guests, "local".
        """
        chosen = self.run(run)
        data, model = self._data(chosen.dataset), self._readable_model(chosen)
        used = model.predictor.half.names()
        columns = [column for column in data.cohort.select(chosen.selection.host) if column.name in used]
        effects, classes = self._effects(chosen, model), data.dataset.label.classes
        card = scorecard(effects, model.predictor, columns, self._schema(chosen), classes)
        card.attrs["model"] = "federated" if chosen.federated and isinstance(effects, LinearEffects) else "local"
        return card

    def profile(self, batch: int | None = None, *, top: float = 0.1, of: str | None = None) -> pd.DataFrame:
        """How the `top` share of a batch differs from all of it. Rows rank by the class `of`, by default the last."""
        saved = self._batch(batch, with_features=True)
        run = self.run(saved.scoring.run)
        data = self._data(run.dataset)
        classes = data.dataset.label.classes
        if of is not None and of not in classes:
            raise InputError(f"There is no class {quoted([of])}. The label has {quoted(list(classes), 12) or 'none'}.")
        ranking = saved.answers.outputs[:, -1 if of is None else classes.index(of)]
        n_top = int(np.ceil(check_share("The share of top customers", top) * len(ranking)))
        columns = data.cohort.select(run.selection.host) if n_top else []
        return profile(columns, self._schema(run), saved.table.features, np.argsort(-ranking, kind="stable")[:n_top])

    def _frame(self, scoring: Scoring, ids: pd.Series, answers: Answers) -> pd.DataFrame:
        classes = self._data(scoring.dataset).dataset.label.classes
        return answers.frame(ids, classes, Decision(scoring.threshold, scoring.tolerance))

    def _keep(self, scoring: Scoring, table: Table, answers: Answers) -> None:
        vault = self._batch_vault(scoring)
        vault.put(_ANSWERS, answers)
        bare = Schema(table.schema.id_column, features=())
        Table(bare, table.ids, table.digests, table.features[[]]).save(vault.path(_IDS))
        table.save(vault.path(_FEATURES))
        self._recent = _Batch(scoring, table, answers, has_features=True)
        for old in self.scorings(everything=True)[: 1 - _BATCHES_WITH_FEATURES]:
            self._batch_vault(old).remove(_FEATURES)

    def _batch(self, number: int | None, *, with_features: bool = False) -> _Batch:
        scoring, batch = self.scoring(number), self._recent
        if batch is None or batch.scoring.created != scoring.created or with_features > batch.has_features:
            vault = self._batch_vault(scoring)
            answers = vault.get(_ANSWERS, Answers)
            if answers is None:
                raise InputError(f"The scores of batch {scoring.number} are missing from the project folder.")
            if with_features and not vault.path(_FEATURES).exists():
                raise InputError(
                    f"Only the latest {_BATCHES_WITH_FEATURES} batches keep their rows' features, and batch "
                    f"{scoring.number} is older. Score those rows again."
                )
            table = Table.open(vault.path(_FEATURES if with_features else _IDS))
            batch = self._recent = _Batch(scoring, table, answers, with_features)
        return batch

    def _batch_vault(self, scoring: Scoring) -> Vault:
        return self._host_vault(scoring.dataset).sub("batches").sub(str(scoring.number))

    def _readable_model(self, run: Run) -> Judged:
        """The federated model if the host's half stands on its own, and otherwise the local one."""
        models = self._models(run)
        joint = models.federated
        return joint if joint and isinstance(joint.predictor.half, LinearHalf) else models.local

    def _effects(self, run: Run, model: Judged) -> Effects:
        cohort, half = self._data(run.dataset).cohort, model.predictor.half
        typical = cohort.frame(cohort.training_rows[:_TYPICAL_ROWS])[run.selection.host]
        if isinstance(half, LinearHalf):
            return LinearEffects(half, typical)
        return ProbedEffects(lambda rows: score_locally(half, rows).total, typical)

    def _schema(self, run: Run) -> dict[str, Feature]:
        return {feature.name: feature for feature in self._data(run.dataset).cohort.table.schema.features}
