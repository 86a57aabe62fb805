"""The training page: what the chosen run achieved, a way to train another, and the history."""

import streamlit as st

from vfl.project import Project
from vfl.ui import frame, jobs, privacy, status, text
from vfl.ui.training import history, results, setup


def show(project: Project) -> None:
    runs = project.runs()
    if not runs:
        frame.finding(
            f"Ready to learn from {len(project.training_rows.rows):,} customers and "
            f"{text.count(project.selection.size, 'feature')}",
            "Two models are built, one from your data alone and one with your partners, to show what they add.",
            tone="plain",
        )
        if not jobs.is_running(setup.JOB):
            with st.container(border=True):
                setup.show(project)
        jobs.panel(setup.JOB, results.live_loss)
        return
    run = project.run()
    results.finding(project, run)
    if not jobs.is_running(setup.JOB):
        is_outdated = status.training(project).outdated is not None
        with st.expander("Train another model", expanded=is_outdated, icon=":material/add:"), frame.explained():
            setup.show(project)
    jobs.panel(setup.JOB, results.live_loss)
    results.show(project, run)
    privacy.show(project, run)
    history.show(project, runs, run)
