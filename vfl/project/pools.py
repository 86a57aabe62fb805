"""Rows to score, and everything about them that is known before a guest is paid."""

from dataclasses import dataclass, field
from typing import Unpack

import numpy as np
import pandas as pd

from vfl.data.cells import counted, quoted
from vfl.data.demos import load_demo
from vfl.data.files import source_name
from vfl.data.tables import Source, Table, load_rows
from vfl.errors import InputError
from vfl.features.space import Space
from vfl.inference.answers import id_heading
from vfl.inference.customers import Customers, Distinct, Known
from vfl.inference.decision import Decision, DecisionOptions, decide
from vfl.inference.drift import drift_warning, new_categories, stability
from vfl.inference.nearest import Scene
from vfl.inference.routing import Router
from vfl.progress import report
from vfl.project.runs import RunName, Runs, score_locally
from vfl.project.state import Run

DEMO_POOL = "the demo's pool"
_KNOWN_ROWS = 20_000  # Enough to measure a hit rate to within half a point.
_MOST_VERSIONS = 100


@dataclass(eq=False)
class Pool:
    """A file of rows, read for one run. Pass it to `tradeoff` and `predict` to do that work only once."""

    run: Run
    name: str
    table: Table
    local: np.ndarray  # The local model's outputs.
    distinct: Distinct
    scene: Scene | None  # None for a local-only run, which has nothing to route.
    drift: dict[str, float]
    drift_warning: str | None
    notes: list[str]
    _router: Router | None = field(default=None, init=False)

    def router(self, decision: Decision) -> Router:
        if self.scene is None:
            raise InputError(f"Run {self.run.number} used no guest, so there are no calls to save. Train with them.")
        router = self._router
        if router is None or router.decision != decision:
            router = self._router = Router(self.scene, decision)
        return router


class Pools(Runs):
    def pool(self, rows: Source | Pool | None = None, *, run: RunName = None) -> Pool:
        """Read the rows (by default the demo's pool) and score them locally. No guest is contacted."""
        if isinstance(rows, Pool):
            if run is not None and (other := self.run(run).number) != rows.run.number:
                raise InputError(f"These rows were read for run {rows.run.number}. Read them again for run {other}.")
            return rows
        chosen = self.run(run)
        data, models = self._data(chosen.dataset), self._models(chosen)
        name = DEMO_POOL if rows is None else source_name(rows)
        if rows is None:
            if data.dataset.demo is None:
                raise InputError("Give a file with the customers to score: their ids and your own columns.")
            rows = load_demo(data.dataset.demo).pool
        report("Reading the rows to score", 0.0)
        cohort, predictor = data.cohort, models.local.predictor
        table = load_rows(rows, cohort.table.schema, needed=chosen.selection.host)
        report("Scoring with your own model", 0.3)
        local = predictor.outputs(score_locally(predictor.half, table.features).total)
        columns, distinct, scene = cohort.select(chosen.selection.host), Distinct.of(table), None
        if models.federated:
            _refuse_many_versions(table, distinct)
            first = slice(_KNOWN_ROWS)
            seen, own = cohort.validation_rows[first], distinct.rows
            known = Known(
                cohort.saved.digests[seen],
                cohort.frame(seen),
                models.local.outputs[first],
                models.federated.outputs[first],
                data.labels[seen],
            )
            features = table.features if len(own) == len(table) else table.features.take(own)
            scene = Scene(Space(columns), known, Customers(table.digests[own], features, local[own]))
        drift = stability(columns, cohort.frame(cohort.survey_rows), table.features)
        warning = drift_warning(drift, columns, len(cohort.survey_rows), len(table))
        notes = _notes(table, distinct, chosen) + new_categories(cohort.table.features, table.features)
        return Pool(chosen, name, table, local, distinct, scene, drift, warning, notes)

    def decision(self, run: RunName = None, **options: Unpack[DecisionOptions]) -> Decision:
        """The threshold, or the tolerance, that these options come to."""
        chosen = self.run(run)
        data, models = self._data(chosen.dataset), self._models(chosen)
        outputs = (models.federated or models.local).outputs
        return decide(data.dataset.label.kind, data.labels[data.cohort.validation_rows], outputs, options)

    def tradeoff(
        self,
        rows: Source | Pool | None = None,
        *,
        run: RunName = None,
        price: float = 0.0,
        **options: Unpack[DecisionOptions],
    ) -> pd.DataFrame:
        """What calls buy, before any is made: a row for each fixed route, then the gate from no calls to all."""
        check_price(price)
        pool = self.pool(rows, run=run)
        router = pool.router(self.decision(pool.run.number, **options))
        forecasts = [(route, router.forecast(route)) for route in ("local", "nearest", "all")]
        return pd.DataFrame(
            {
                "route": route,
                "calls": one.calls,
                "cost": one.calls * price,
                "hit_rate": one.hit_rate.value,
                "hit_rate_low": one.hit_rate.low if one.hit_rate.rows else np.nan,
                "hit_rate_high": one.hit_rate.high if one.hit_rate.rows else np.nan,
                "accuracy": one.accuracy,
                "positives_found": np.nan if one.found is None else one.found,
            }
            for route, one in [*forecasts, *(("gate", one) for one in router.curve())]
        )


def check_price(price: float) -> None:
    if not 0 <= price < np.inf:
        raise InputError(f"The price of a call must be a number, 0 or more, not {price}.")


def _refuse_many_versions(table: Table, distinct: Distinct) -> None:
    """Each version of an id takes a lookup of its own."""
    if distinct.turns.max(initial=0) >= _MOST_VERSIONS:
        example = table.ids.iloc[distinct.rows[distinct.turns.argmax()]]
        raise InputError(
            f"The id {quoted([example])} is on {distinct.turns.max() + 1:,} different rows, and the limit is "
            f"{_MOST_VERSIONS}. Check that {quoted([table.schema.id_column])} identifies a customer."
        )


def _notes(table: Table, distinct: Distinct, run: Run) -> list[str]:
    notes, name = list(table.notes), table.schema.id_column
    if not len(table):
        notes.append("The file has column names but no rows, so there was nothing to score.")
    if id_heading(name) != name:
        notes.append(f"The scores have a column {quoted([name])}, so the ids are under {quoted([id_heading(name)])}.")
    if not run.federated:
        return notes
    if blank := np.count_nonzero(distinct.of_row < 0):
        notes.append(f"No guest can look up {counted(int(blank), 'row')} without an id, so the local model answers.")
    if versions := np.count_nonzero(distinct.turns):
        notes.append(
            f"An id is repeated with other values on {counted(int(versions), 'row')}; each takes its own call."
        )
    return notes
