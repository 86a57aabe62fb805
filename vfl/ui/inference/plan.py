"""Planning a batch: the choices, what they are expected to cost and deliver, and the button that pays."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from vfl.data.labels import LabelSpec
from vfl.display import findings
from vfl.inference.decision import DecisionOptions
from vfl.inference.flows import Flows
from vfl.inference.routing import Forecast, Request, Router
from vfl.progress import report
from vfl.project import Project
from vfl.project.pools import Pool
from vfl.project.state import Run
from vfl.ui import frame, jobs, text
from vfl.ui.inference import choices, sankey, tradeoff

JOB = "score"


@dataclass(frozen=True)
class _Outlook:
    router: Router
    curve: pd.DataFrame
    flows: Flows


def show(project: Project, headline: DeltaGenerator | None) -> None:
    """`headline` is the place for the page's finding, when there is no scored batch to report instead."""
    run, request, price = project.run(), Request("local"), 0.0
    with st.container(border=headline is not None):
        whom, asking, deciding = st.columns([10, 11, 9], gap="medium")
        with whom:
            rows = choices.rows(project.dataset, run)
        with deciding:
            options = choices.decision(project, run)
            if run.federated:
                price = choices.price()
        with asking:
            if run.federated:
                request = choices.request()
            else:
                st.markdown("**Ask the partners about**")
                st.caption(f"Nobody: run {run.number} learned from your data alone, so scoring is free.")
        action = st.container()

    ready = None
    if rows:
        inputs = run.number, rows.turn, project.decision(run.number, **options)
        ready = jobs.ensure(
            "outlook", "Working out the plan", lambda: _prepare(project, run, rows, options), inputs=inputs
        )
    pool, outlook = ready or (None, None)
    forecast = outlook.router.route(request).forecast if outlook else None
    with action:
        _button(project, pool, request, forecast, price, options)
    if headline:
        with headline:
            _finding(pool, forecast, has_rows=rows is not None)
    if pool is None:
        return
    cautions = outlook.router.cautions(request, forecast) if outlook and forecast else []
    warn([*filter(None, [pool.drift_warning]), *cautions], project.dataset.label)
    if outlook and forecast:
        tradeoff.figures(project.dataset.label, outlook.router, forecast, price)
        tradeoff.curves(project.dataset.label, outlook.curve, forecast, price)
        sankey.show(outlook.flows, project.dataset.label)
    frame.notes(pool.notes)


def warn(warnings: list[str], label: LabelSpec) -> None:
    for warning in warnings:
        st.warning(text.literal(findings.caution(warning, label)), icon=":material/warning:")


def _prepare(project: Project, run: Run, rows: choices.Rows, options: DecisionOptions) -> tuple[Pool, _Outlook | None]:
    pool = rows.pool(project, run)
    if pool.scene is None or not len(pool.scene.pool):
        return pool, None
    report("Weighing what calls would buy, without making any", 0.5)
    curve, router = project.tradeoff(pool, **options), pool.router(project.decision(run.number, **options))
    return pool, _Outlook(router, curve, router.flows(project.dataset.label.classes))


def _button(
    project: Project,
    pool: Pool | None,
    request: Request,
    forecast: Forecast | None,
    price: float,
    options: DecisionOptions,
) -> None:
    def score() -> None:
        project.predict(
            pool,
            route=request.route,
            hit_rate=request.hit_rate,
            max_calls=request.max_calls,
            spot_check=request.spot_check,
            price=price,
            **options,
        )

    label, note, seconds = "Score customers", "", None
    if pool:
        calls = forecast.calls if forecast else 0
        cost = f"Makes up to {text.count(calls, 'paid call')}, costing {calls * price:,.2f}" if calls else "Is free"
        label, note = f"Score {text.count(len(pool.table), 'customer')}", f"{cost}, with run {pool.run.number}."
        seconds = _seconds(pool.run, len(pool.table), calls)
    disabled, icon = pool is None or not len(pool.table), ":material/play_arrow:"
    jobs.button(label, JOB, "Scoring customers", score, seconds=seconds, note=note, icon=icon, disabled=disabled)


def _seconds(run: Run, rows: int, calls: int) -> float:
    a_call = {"boosting": 6e-5, "neural": 2e-5}.get(run.settings.model, 3e-6)
    return 0.3 + 2e-6 * rows + a_call * calls


def _finding(pool: Pool | None, forecast: Forecast | None, *, has_rows: bool) -> None:
    free = "Nothing is paid until you press Score."
    if pool is None or not len(pool.table):
        title = "Score new customers" if has_rows else "Upload the customers that you want to score"
        frame.finding(title, f"You will see what asking the partners would cost and gain. {free}", tone="plain")
        return
    customers = len(pool.distinct.rows)
    if forecast is None or not forecast.calls:
        title = f"Ready to score {text.count(len(pool.table), 'customer')} from your own data"
        frame.finding(title, "No partner is contacted, so nothing is paid.", tone="plain")
    elif forecast.calls == customers or not forecast.hit_rate.rows:
        frame.finding(f"Ready to ask the partners about {text.count(forecast.calls, 'customer')}", free, tone="plain")
    else:
        frame.finding(
            f"Ask the partners about {forecast.calls:,} of {customers:,} customers, and save "
            f"{text.percent(1 - forecast.calls / customers)} of the cost",
            f"Your own model answers for the rest, and for {text.percent(forecast.hit_rate.value)} of those the "
            f"partners would not have changed its answer. {free}",
        )
