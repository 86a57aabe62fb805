"""The inference page: the latest scores and why they are so, and the plan for the next batch."""

import streamlit as st

from vfl.project import Project
from vfl.ui import frame, jobs, status
from vfl.ui.inference import plan, results


def show(project: Project) -> None:
    batches = [one for one in project.scorings() if one.finished]
    if not batches:
        plan.show(project, headline=st.container())
        return
    latest = batches[-1]
    results.finding(project, latest)
    # A new key folds the form away once its batch is scored.
    more = st.expander(
        "Score more customers, or change the plan",
        expanded=status.inference(project).outdated is not None,
        icon=":material/add:",
        key=f"more_{latest.number}",
        on_change="rerun",
    )
    if more.open:
        with more, frame.explained():
            plan.show(project, headline=None)
    else:
        jobs.panel(plan.JOB)
    results.show(project, batches)
