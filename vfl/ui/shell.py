"""Navigation, and the frame around each page."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import engine, frame, hosting, jobs, memory, projects, session, shelf, text, welcome
from vfl.ui.stages import STAGES, Stage
from vfl.ui.status import Status

if TYPE_CHECKING:
    from vfl.project import Project

_ASSETS = Path(__file__).parent / "assets"
_MISSING = {
    "data": ("Load some data first", "Try a demo, or upload a table for each party."),
    "training": ("Train a model first", "It takes one click."),
}

_statuses: ContextVar[dict[str, Status] | None] = ContextVar("statuses", default=None)


def run() -> None:
    if not hosting.is_personal_server():
        memory.economise()
    home = st.Page(welcome.show, title="Start", default=True)
    steps = [st.Page(stage.script, title=stage.title, url_path=stage.name) for stage in STAGES.values()]
    current = st.navigation([home, *steps], position="hidden")
    st.set_page_config(f"{current.title} · vfl", _ASSETS / "logo.svg", "wide", initial_sidebar_state=236)
    st.html(_ASSETS / "style.css")
    statuses = dict.fromkeys(STAGES, Status())
    # Before anything is read, so that the frame can tell when a job has ended under it.
    jobs.begin_page()
    with frame.explained():
        if shelf.holds_project(session.desk().folder) and (project := session.project()).is_loaded:
            statuses = {name: stage.status(project) for name, stage in STAGES.items()}
    with st.sidebar:
        _sidebar(home, current.url_path, statuses)
    session.remember()
    if current.url_path:
        engine.load()
    token = _statuses.set(statuses)
    try:
        current.run()
    finally:
        _statuses.reset(token)


@contextmanager
def page(name: str) -> Iterator[Project]:
    """Frame a step's page. The block runs only once the steps that it needs are done."""
    statuses, stage = _statuses.get(), STAGES[name]
    if statuses is None:
        # A deep link to a cold server runs the page's script instead of app.py.
        run()
        st.stop()
    missing = next((need for need in stage.needs if not statuses[need].done), None)
    with st.container(key="header", horizontal=True, vertical_alignment="center"):
        _title(stage)
        if not missing:
            _way_on(stage, statuses)
    top = st.container(key="top")
    if missing:
        _too_early(stage, missing)
        with top:
            jobs.show_unclaimed()
        st.stop()
    with top:
        for step in (*stage.needs, name):
            if reason := statuses[step].outdated:
                frame.out_of_date(reason)
    with st.container(key="page"), frame.explained():
        yield session.project()
    with top:
        jobs.show_unclaimed()


def _sidebar(home: st.Page, here: str, statuses: dict[str, Status]) -> None:
    st.logo(_ASSETS / "wordmark.svg", size="large", icon_image=_ASSETS / "logo.svg")
    place = session.place()
    with st.container(key="steps", gap="xxsmall"):
        with st.container(key="step_start" + ("" if here else "_here")):
            st.page_link(home, icon=":material/home:", width="stretch", query_params=place)
        for name, stage in STAGES.items():
            status = statuses[name]
            mark = " :orange[:material/update:]" if status.outdated else " :green[:material/check:]" * status.done
            with st.container(key=f"step_{name}" + "_here" * (name == here)):
                st.page_link(
                    stage.script,
                    label=stage.title + mark,
                    icon=f":material/{stage.icon}:",
                    width="stretch",
                    query_params=place,
                )
    with st.container(key="projects_box", gap="xsmall"):
        if statuses["data"].done:
            st.caption(f"Open: **{text.literal(text.shorten(session.project_name(), 20))}**")
        if st.button("Projects", key="projects", icon=":material/folder_open:", width="stretch"):
            projects.dialog()
        if statuses["data"].done and hosting.is_hosted():
            st.caption(f":small[Deleted after {hosting.idle_time()} without use. Download it to keep it.]")


def _title(stage: Stage) -> None:
    step = f"Step {list(STAGES).index(stage.name) + 1} of {len(STAGES)}" + " · optional" * stage.optional
    st.html(f'<div class="vfl-title"><span>{step}</span><h1>{stage.title}</h1><p>{escape(stage.purpose)}</p></div>')


def _way_on(stage: Stage, statuses: dict[str, Status]) -> None:
    following = dict(pairwise(STAGES.values())).get(stage)
    if following is None or not all(statuses[need].done for need in following.needs):
        return
    if following.optional:
        frame.go_button("Skip to training", "training", key="skip", type="tertiary")
    # While the page has something left to do, its own button is the prominent one.
    is_finished = stage.optional or statuses[stage.name] == Status(done=True)
    frame.go_button(
        f"Next: {following.title}",
        following.name,
        key="next",
        type="primary" if is_finished else "secondary",
        icon=":material/arrow_forward:",
        icon_position="right",
    )


def _too_early(stage: Stage, missing: str) -> None:
    headline, advice = _MISSING[missing]
    frame.finding(headline, f"{stage.title} builds on the {missing} step. {advice}", tone="plain")
    frame.go_button(f"Go to {missing}", missing, key="missing", type="primary", icon=":material/arrow_back:")
