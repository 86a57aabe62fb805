"""One run: the finding, the metrics beside the local model's, and where the signal comes from."""

from html import escape

import streamlit as st

from vfl.display import findings
from vfl.models.metrics import HEADLINE, LOWER_IS_BETTER, Lift
from vfl.models.settings import MODEL_TITLES, PROTECTION_TITLES
from vfl.progress import Progress
from vfl.project import Project
from vfl.project.state import Run
from vfl.ui import charts, frame, palette, text
from vfl.ui.training import validation

_HEIGHT = 130
_LOSS_POINTS = 300


def finding(project: Project, run: Run) -> None:
    name = HEADLINE[project.dataset.label.kind]
    meaning = text.METRIC_MEANINGS[name]
    detail = (
        f"{text.METRIC_TITLES[name]} is {meaning[0].lower()}{meaning[1:]} "
        f"Checked on {project.dataset.validation_rows:,} customers that the model did not learn from."
    )
    headline, tone = findings.lift(run, name)
    frame.finding(headline, detail if run.federated else f"{detail} No partner took part.", tone=tone)


def show(project: Project, run: Run) -> None:
    headline_first = dict.fromkeys([HEADLINE[project.dataset.label.kind], *text.METRIC_TITLES])
    cards = "".join(_metric_card(name, run) for name in headline_first if name in run.local)
    st.html(f'<div class="vfl-figures">{cards}</div>')
    validation.show(project, run)
    if run.lift:
        lift, signal, loss = st.columns(3, border=True)
        with lift:
            _lift(run.lift)
        with signal:
            _signal(project, run)
        with loss:
            frame.section("How it learned", "The error while training. Lower is better.")
            _loss(run.losses)
    frame.notes(run.notes)
    st.caption(_summary(run))


def live_loss(progress: Progress) -> None:
    if len(losses := list(progress.losses)) > 1:
        st.caption("The model's error so far. Lower is better.")
        _loss(losses)


def _metric_card(name: str, run: Run) -> str:
    value, comparison = (run.federated or run.local)[name], ""
    if run.federated:
        change = value - run.local[name]
        tone = "better" if change and (change < 0) == (name in LOWER_IS_BETTER) else "worse"
        comparison = (
            f'<p><em class="vfl-{tone}">{text.metric(name, change, signed=True)}</em> '
            f"vs {text.metric(name, run.local[name])} alone</p>"
        )
    title, meaning = text.METRIC_TITLES[name], escape(text.METRIC_MEANINGS[name])
    return f"<div><span>{title}</span><b>{text.metric(name, value)}</b>{comparison}<small>{meaning}</small></div>"


def _lift(lift: Lift) -> None:
    low, value, high = (text.metric(lift.metric, one, signed=True) for one in (lift.low, lift.value, lift.high))
    frame.section("How sure is the gain?", f"95% sure it is {low} to {high}.")
    margin = 0.15 * (max(lift.high, 0) - min(lift.low, 0)) or 0.01
    scale = {"domain": [min(lift.low, 0) - margin, max(lift.high, 0) + margin], "nice": False}
    axis = {"format": ".1~%" if lift.metric == "accuracy" else ".3~f", "grid": False, "tickCount": 4}
    title = f"{text.METRIC_TITLES[lift.metric]} gained"
    at_value = {"x": charts.amount("value", scale=scale, axis=axis, title=title)}
    label = {"type": "text", "fontSize": 13, "color": charts.ink()}
    layers = [
        {"mark": charts.REFERENCE, "encoding": {"x": {"datum": 0}}},
        {
            "mark": {"type": "rule", "color": palette.FEDERATED, "size": 10, "opacity": 0.35, "strokeCap": "round"},
            "encoding": {"x": charts.amount("low"), "x2": {"field": "high"}},
        },
        {"mark": {"type": "circle", "color": palette.FEDERATED, "size": 160, "opacity": 1}, "encoding": at_value},
        {"mark": label | {"dy": -18, "text": value, "fontWeight": 600}, "encoding": at_value},
    ]
    values = [{"low": lift.low, "value": lift.value, "high": lift.high}]
    charts.show({"data": {"values": values}, "layer": layers}, height=_HEIGHT)


def _signal(project: Project, run: Run) -> None:
    measure = "the trees' gain" if run.settings.model == "boosting" else "what moves the score"
    frame.section("Whose data matters", f"Each party's share of {measure}.")
    charts.party_shares(project.dataset, run.importance)


def _loss(losses: list[float]) -> None:
    if not losses:
        st.caption("This run reported no loss along the way.")
        return
    rounds = sorted({*range(0, len(losses), 1 + len(losses) // _LOSS_POINTS), len(losses) - 1})
    point = {"color": palette.FEDERATED, "size": 30} if len(losses) < 25 else False
    spec = {
        "data": {"values": [{"Round": at + 1, "Loss": losses[at]} for at in rounds]},
        "mark": {"type": "line", "color": palette.FEDERATED, "point": point, "tooltip": True},
        "encoding": {
            "x": charts.amount("Round", axis={"tickMinStep": 1, "format": "d"}, scale={"zero": False, "nice": False}),
            "y": charts.amount("Loss", title=None, axis={"tickCount": 3}, scale={"zero": False}),
        },
    }
    charts.show(spec, height=_HEIGHT)


def _summary(run: Run) -> str:
    parts = [f"Run {run.number}", MODEL_TITLES[run.settings.model]]
    if run.federated:
        parts += [protection(run), f"{text.size(run.traffic.bytes)} exchanged"]
    return " · ".join([*parts, text.count(run.rows, "customer"), text.duration(run.seconds)])


def protection(run: Run) -> str:
    if run.federated is None:
        return "Your data alone"
    if run.settings.model != "neural":
        return PROTECTION_TITLES[run.settings.protection]
    return "No noise" if run.epsilon is None else f"Noise, ε = {run.epsilon:.2g}"
