"""Every run on this data, and the choice of the one to score with."""

import pandas as pd
import streamlit as st

from vfl.models.metrics import HEADLINE
from vfl.models.settings import MODEL_TITLES
from vfl.project import Project
from vfl.project.state import Run
from vfl.ui import frame, jobs, text
from vfl.ui.training.results import protection


def show(project: Project, runs: list[Run], chosen: Run) -> None:
    name = HEADLINE[project.dataset.label.kind]
    title = text.METRIC_TITLES[name]
    newest_first = {run.number: run for run in reversed(runs)}

    def score(run: Run) -> str:
        return text.metric(name, (run.federated or run.local)[name])

    def choose() -> None:
        project.choose(st.session_state["chosen_run"])

    def describe(number: int) -> str:
        run = newest_first[number]
        return f"Run {number} · {MODEL_TITLES[run.settings.model]} · {title} {score(run)}"

    with st.container(horizontal=True, vertical_alignment="bottom"):
        frame.section("All runs", "The chosen run is shown above, and scores new customers.")
        if len(runs) > 1:
            st.session_state["chosen_run"] = chosen.number
            st.selectbox(
                "Chosen run",
                newest_first,
                format_func=describe,
                key="chosen_run",
                on_change=choose,
                label_visibility="collapsed",
                disabled=jobs.busy(),
                width=360,
            )
    rows = [
        {
            "Run": f"{run.number} ✓" if run.number == chosen.number else str(run.number),
            "Model": MODEL_TITLES[run.settings.model],
            "Protection": protection(run),
            title: score(run),
            "Gain": text.metric(name, run.lift.value, signed=True) if run.lift else "–",
            "Time": text.duration(run.seconds),
            "Sent": text.size(run.traffic.bytes) if run.federated else "–",
            "When": text.ago(run.created),
            "What changed": ", ".join(run.changes),
        }
        for run in newest_first.values()
    ]
    st.dataframe(pd.DataFrame(rows), hide_index=True, key="history")
