"""Long work from a page: it runs in the background, and goes on through a page switch or a refresh.

`work` runs on another thread, so it must make no Streamlit call. A project runs one job at a time.
"""

import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

import streamlit as st

from vfl.progress import Progress
from vfl.ui import hosting, session, text, turns, visitors
from vfl.ui.desk import Job

T = TypeVar("T")
Extra = Callable[[Progress], None]

_SHOWN = "vfl_job_shown"
_RUNNING = "vfl_job_running"
_REFRESH_SECONDS = 0.4
_QUICK_SECONDS = 0.15  # A job that ends within this never shows a progress bar.


def launch(
    name: str, title: str, work: Callable[[], object], *, seconds: float | None = None, inputs: object = None
) -> None:
    """Start a job. `title` is a phrase such as "Scoring customers"."""
    # A page gives up the interpreter lock hundreds of times, and by default a busy job keeps it for 5 ms each time.
    sys.setswitchinterval(0.0005)
    job = Job(name, title, seconds, inputs)
    if hosting.is_hosted():
        visitors.make_room(session.shelf().folder)
        session.desk().start(job, work, turns.take)
    else:
        session.desk().start(job, work)
    job.finished.wait(_QUICK_SECONDS)


def start(
    name: str, title: str, work: Callable[[], object], *, seconds: float | None = None, inputs: object = None
) -> None:
    """`launch`, then rerun the page so that all of it knows."""
    launch(name, title, work, seconds=seconds, inputs=inputs)
    st.rerun()


def button(
    label: str,
    name: str,
    title: str,
    work: Callable[[], object],
    *,
    seconds: float | None = None,
    note: str = "",
    **options: Any,
) -> None:
    """A button with key `name`, a `note` and a time estimate, then the job's progress or error.

    `options` go to `st.button`.
    """
    options = {"type": "primary"} | options | {"disabled": busy() or options.get("disabled", False)}
    with st.container(horizontal=True, vertical_alignment="center"):
        clicked = st.button(label, key=name, **options)
        if seconds is not None:
            st.caption(f"{note} Takes {text.about(seconds)}.".lstrip(), width="stretch")
    if clicked:
        start(name, title, work, seconds=seconds)
    panel(name)


def ensure(
    name: str, title: str, work: Callable[[], T], *, seconds: float | None = None, inputs: object = None
) -> T | None:
    """The result of `work` for these `inputs`, started without a click. Until then None, with progress shown here."""
    job = session.desk().job(name)
    if job and job.inputs == inputs:
        # Asked only once, because the job may end at any moment.
        is_running = job.is_running
        if not is_running and job.succeeded:
            found: T = job.result
            return found
        _show(job, None)
        if is_running or not st.button("Try again", key=f"{name}_again", disabled=busy()):
            return None
    if not busy():
        start(name, title, work, seconds=seconds, inputs=inputs)
    return None


def busy() -> bool:
    return session.desk().running is not None


def is_running(name: str) -> bool:
    job = session.desk().running
    return job is not None and job.name == name


def panel(name: str, extra: Extra | None = None) -> None:
    """Show that job's progress or error here, instead of at the top of the page. `extra` draws under the bar."""
    if job := session.desk().job(name):
        _show(job, extra)


def begin_page() -> None:
    st.session_state[_SHOWN], st.session_state[_RUNNING] = set(), session.desk().running


def show_unclaimed() -> None:
    """For the frame: the latest job, unless the page has shown it."""
    running_at_start = st.session_state.get(_RUNNING)
    if running_at_start and not running_at_start.is_running:
        # It ended while the page was being drawn, so part of the page is from before.
        st.rerun()
    job = session.desk().latest
    if job and not job.dismissed:
        _show(job, None)


def _show(job: Job, extra: Extra | None) -> None:
    """Once on a page: a second progress bar would repeat its keys, which Streamlit refuses."""
    shown: set[Job] = st.session_state.setdefault(_SHOWN, set())
    if job in shown:
        return
    shown.add(job)
    if job.is_running:
        _progress(job, extra)
    elif job.error is not None:
        job.dismissed = True
        if job.was_cancelled:
            st.info(text.literal(job.error), icon=":material/cancel:")
        else:
            st.error(text.literal(job.error), icon=":material/error:")


@st.fragment(run_every=_REFRESH_SECONDS)
def _progress(job: Job, extra: Extra | None) -> None:
    if not job.is_running:
        st.rerun()
    progress = job.progress
    with st.container(border=True, key="job", gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{text.literal(job.title)}** &nbsp; :gray[{_timing(job)}]", width="stretch")
            stopping = progress.cancelled.is_set()
            st.button("Stopping" if stopping else "Cancel", key="cancel", on_click=progress.cancel, disabled=stopping)
        st.progress(progress.fraction, text.literal(text.partners(progress.stage)))
        if extra:
            extra(progress)


def _timing(job: Job) -> str:
    if job.started is None:
        return "waiting"
    elapsed = time.monotonic() - job.started
    on_time = job.seconds is not None and elapsed < job.seconds
    return f"{elapsed:.0f} s" + (f" of {text.about(job.seconds or 0)}" if on_time else " so far")
