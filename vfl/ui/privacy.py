"""Differential privacy on the training page: the ε spent, what it promises, and what accuracy each ε buys."""

import math

import streamlit as st

from vfl.project import Project
from vfl.project.privacy import PrivacySpent, Sweep
from vfl.project.state import Run
from vfl.ui import charts, frame, jobs, palette, text

_LINES = {False: "Selected features", True: "Partners' own picks (PCA)"}
_GUARANTEE = """
**The promise.** Swap any one training customer for any other, outcome and all. Whatever a partner concludes from its
updates, or anyone from the joint network's raw scores, becomes at most {factor} times as likely, apart from a chance
of one in a million (δ).

**Against whom.** The partners, and the people who use the model. **Not against you:** you are trusted to add the noise,
and you see each partner's summary of every customer without noise, which tells you who shares that partner's values.

**It does not cover:**
- which customers are shared, sampled or held back for checking, or the weights that a sample gives them;
- the ranges and categories that each party groups its own features into, or a numeric outcome's average and spread;
- the held-back customers, whose outcomes set the final probabilities, the figures on this page and the payments;
- a choice of features or settings that was made by looking at outcomes;
- your own model, which has no noise. It answers when the partners are not asked, and helps to decide when they are.
"""


def show(project: Project, run: Run) -> None:
    if run.settings.model != "neural" or run.federated is None:
        return
    spent = project.privacy(run.number)
    with st.container(border=True, key="privacy"):
        frame.section(
            "Privacy spent",
            "ε (epsilon) limits what partners can learn about any one customer. Smaller is more private: "
            "about 1 is strong, and 10 is weak.",
        )
        frame.figures([_run_figure(run), _project_figure(spent)])
        with st.expander("What this guarantees, and against whom", icon=":material/shield:", type="compact"):
            if run.epsilon is None:
                st.markdown("**This run guarantees nothing**, because it added no noise. A run with noise gives this:")
            known = run.epsilon is not None and run.epsilon < 20
            st.markdown(_GUARANTEE.format(factor=text.number(math.exp(run.epsilon or 0)) if known else "exp(ε)"))
        with frame.explained():
            _sweep(project)


def _run_figure(run: Run) -> tuple[str, str, str]:
    if run.epsilon is None:
        return "This run", "Unbounded", "It added no noise, so partners could work out your customers' outcomes."
    return "This run", f"ε = {text.number(run.epsilon)}", "For all of its steps together."


def _project_figure(spent: PrivacySpent) -> tuple[str, str, str]:
    trainings = text.count(spent.trainings, "training")
    if not spent.unbounded_by:
        return "This project", f"ε = {text.number(spent.project)}", f"For {trainings} with noise. Each new one adds."
    first, *others = spent.unbounded_by
    note = f"Partners were sent figures without noise in {first}{f' and {len(others)} more' if others else ''}."
    if spent.trainings:
        note += f" Counting only the {trainings} with noise, ε = {text.number(spent.noised)}."
    return "This project", "Unbounded", note


def _sweep(project: Project) -> None:
    sweep = project.last_sweep()
    frame.section("What does more privacy cost?", _finding(sweep) if sweep else "")
    if sweep:
        _chart(sweep)
    epsilons = project.sweep_epsilons()
    st.caption(
        f"A comparison trains the network at ε from {text.number(epsilons[0])} to {text.number(epsilons[-1])}, on your "
        "selected features and on those that each partner picks without seeing outcomes (by PCA). "
        f"**It spends privacy too:** up to ε = {text.number(project.sweep_cost())}, which counts toward the project."
    )
    label = "Compare again" if sweep else "Compare privacy levels"
    seconds = project.sweep_seconds()
    jobs.button(label, "sweep", "Comparing privacy levels", project.sweep, seconds=seconds, type="secondary")


def _finding(sweep: Sweep) -> str:
    points = [point for point in sweep.points if not point.offered]
    ends = points if len(points) == 1 else [points[-1], points[0]]
    levels = " and ".join(f"{text.metric(sweep.metric, one.value)} at ε = {text.number(one.epsilon)}" for one in ends)
    same = " The partners' own picks are the features that you selected." * (len(points) == len(sweep.points))
    return f"{text.METRIC_TITLES[sweep.metric]} is {levels}. Each point is one training, so it varies a little.{same}"


def _chart(sweep: Sweep) -> None:
    title = text.METRIC_TITLES[sweep.metric]
    table = {
        "epsilon": [point.epsilon for point in sweep.points],
        "value": [point.value for point in sweep.points],
        "line": [f"{_LINES[point.offered]}: {point.features}" for point in sweep.points],
        "label": [text.metric(sweep.metric, point.value) for point in sweep.points],
    }
    ticks = {"values": sorted({point.epsilon for point in sweep.points}), "format": "~g", "grid": False}
    encoding = {
        "x": charts.amount(
            "epsilon",
            scale={"type": "log", "nice": False, "padding": 24},
            axis=ticks,
            title="ε (more private on the left)",
        ),
        "y": charts.amount(
            "value",
            scale={"zero": False, "padding": 12},
            axis={"format": ".1~%" if sweep.metric == "accuracy" else ".2f"},
            title=title,
        ),
        "color": {"field": "line", "sort": None, "scale": {"range": [palette.FEDERATED, palette.MUTED]}},
        "tooltip": [
            {"field": "line", "title": "Features"},
            {"field": "epsilon", "title": "ε"},
            {"field": "label", "title": title},
        ],
    }
    mark = {"type": "line", "point": {"size": 70, "filled": True}}
    charts.show({"data": {"values": table}, "mark": mark, "encoding": encoding}, height=280)
