"""The inference step: scores for new customers, paying the guests only for those that the route picks."""

import time
from typing import Unpack

import numpy as np
import pandas as pd
from msgspec.structs import replace

from vfl.data.tables import Source
from vfl.inference.answers import Answers, Reply, all_local, combine
from vfl.inference.decision import Decision, DecisionOptions
from vfl.inference.rates import Rate
from vfl.inference.routing import Request, Route
from vfl.models.fitting import Score
from vfl.progress import report
from vfl.project.batches import Batches
from vfl.project.pools import Pool, Pools, check_price
from vfl.project.runs import RunName, score_jointly
from vfl.project.state import Scoring, now


class InferenceStep(Pools, Batches):
    def predict(
        self,
        rows: Source | Pool | None = None,
        *,
        run: RunName = None,
        route: Route | None = None,
        hit_rate: float | None = None,
        max_calls: int | None = None,
        spot_check: float = 0.0,
        price: float = 0.0,
        **options: Unpack[DecisionOptions],
    ) -> pd.DataFrame:
        """One row for each of `rows` (by default the demo's pool), in order. `scoring()` then has the summary.

        The route is `all`, or `gate` if a `hit_rate` or `max_calls` is given. `spot_check` is the share of the skipped
        customers to ask about anyway. A call is one customer scored by the guests, at `price`.
        """
        start = time.perf_counter()
        request = Request.checked(route, hit_rate, max_calls, spot_check)
        check_price(price)
        decision = self.decision(rows.run.number if isinstance(rows, Pool) else run, **options)
        pool = self.pool(rows, run=run)
        with self._exclusive():
            scoring = Scoring(
                number=len(self.scorings(everything=True)) + 1,
                run=pool.run.number,
                dataset=pool.run.dataset,
                created=now(),
                route="local",
                rows=len(pool.table),
                federated_rows=0,
                calls={},
                price=float(price),
                threshold=decision.threshold,
                tolerance=decision.tolerance,
                drift=pool.drift,
                pool=pool.name,
                warnings=[pool.drift_warning] if pool.drift_warning else [],
                notes=pool.notes,
            )
            if pool.scene:
                scoring, answers = self._score_routed(scoring, pool, request, decision)
            else:
                scoring, answers = self._score_alone(scoring, pool, request, decision)
            classes = self._data(scoring.dataset).dataset.label.classes
            counts = np.bincount(decision.answers(answers.outputs), minlength=len(classes)).tolist() if classes else []
            scoring = replace(
                scoring, predicted=dict(zip(classes, counts, strict=True)), seconds=time.perf_counter() - start
            )
            try:
                self._keep(scoring, pool.table, answers)
            except BaseException:
                self._log_unfinished(scoring)
                raise
            self._database.append("scorings", scoring)
        return self._frame(scoring, pool.table.ids, answers)

    def _score_alone(
        self, scoring: Scoring, pool: Pool, request: Request, decision: Decision
    ) -> tuple[Scoring, Answers]:
        data, local = self._data(pool.run.dataset), self._models(pool.run).local
        cautions = decision.cautions(data.labels[data.cohort.validation_rows], local.outputs)
        notes = ["This run used no guest, so nothing was routed."] if request.route in ("nearest", "gate") else []
        return replace(scoring, warnings=scoring.warnings + cautions, notes=pool.notes + notes), all_local(pool.local)

    def _score_routed(
        self, scoring: Scoring, pool: Pool, request: Request, decision: Decision
    ) -> tuple[Scoring, Answers]:
        report("Choosing whom to ask the guests about", 0.4)
        router = pool.router(decision)
        routing = router.route(request)
        sent, scoring = routing.asked | routing.checked, replace(scoring, route=request.route)
        replies = self._ask(scoring, pool, sent)
        joint = self._models(pool.run).federated
        assert joint is not None
        outputs = [joint.predictor.outputs(reply.scores.total) for reply in replies]
        answers = combine(pool.local, pool.distinct, replies, outputs)

        checked = pool.distinct.rows[routing.checked]
        checked = checked[answers.is_federated[checked]]
        hits = decision.agree(decision.answers(answers.outputs[checked]), decision.answers(pool.local[checked]))
        observed = Rate(int(hits.sum()), len(hits)) if len(hits) else None
        expected = routing.forecast.hit_rate if routing.forecast.hit_rate.rows and not routing.asked.all() else None
        warnings = scoring.warnings + (router.cautions(request, routing.forecast) if len(sent) else [])
        if observed and expected and observed.high < expected.low:
            warnings.append(f"The spot check found a hit rate of {observed}, well below the {expected.value:.1%} due.")
        if sent.any() and not answers.is_federated.any():
            warnings.append("None of these ids is held by all the guests. Check how they are written.")
        return replace(
            _charged(scoring, pool, replies),
            federated_rows=int(answers.is_federated.sum()),
            customers=len(sent),
            skipped=int((~sent).sum()),
            hit_rate=expected,
            spot_check=observed,
            warnings=warnings,
        ), answers

    def _ask(self, scoring: Scoring, pool: Pool, sent: np.ndarray) -> list[Reply]:
        """Only the `sent` customers' ids enter the lookup. An id's second version needs a second one, and so on."""
        run, turns, replies = pool.run, pool.distinct.turns, list[Reply]()
        joint = self._models(run).federated
        assert joint is not None
        if not sent.any():
            return replies
        report("Asking the guests", 0.6)
        task, half = Score(run.dataset, run.token), joint.predictor.half
        try:
            with self._federation("predict", self._data(run.dataset)) as federation:
                for turn in np.unique(turns[sent]):
                    asked = np.flatnonzero(sent & (turns == turn))
                    rows = pool.distinct.rows[asked]
                    digests, features = pool.table.digests[rows], pool.table.features.take(rows)
                    overlap, scores = score_jointly(federation, task, run.guests, half, digests, features)
                    replies.append(Reply(asked, overlap.held, asked[overlap.rows], scores))
        except BaseException:
            self._log_unfinished(_charged(scoring, pool, replies))
            raise
        return replies

    def _log_unfinished(self, scoring: Scoring) -> None:
        """Calls that were answered are owed, whatever went wrong afterwards."""
        if scoring.paid_calls:
            self._database.append("scorings", replace(scoring, finished=False, rows=0, federated_rows=0))


def _charged(scoring: Scoring, pool: Pool, replies: list[Reply]) -> Scoring:
    """A guest scores only the ids that every guest holds."""
    return replace(scoring, calls=dict.fromkeys(pool.run.guests, sum(len(reply.answered) for reply in replies)))
