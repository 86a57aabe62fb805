"""Who is connected. The parties are asked in the background, so a silent one never holds up the page."""

import threading
import time
from contextlib import suppress

import streamlit as st

from vfl.errors import InputError, VflError
from vfl.federation.messages import COLLABORATOR
from vfl.project import Project
from vfl.project.parties import Connection
from vfl.ui import frame, jobs, session, text

_ASK_EVERY_SECONDS = 5
_REDRAW_SECONDS = 2
_FIRST_ANSWER_SECONDS = 0.2


class _Watch:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.dataset = project.dataset.id
        self.connections: list[Connection] = []
        self._asker: threading.Thread | None = None
        self._asked = -float("inf")

    def refresh(self) -> None:
        if time.monotonic() - self._asked > _ASK_EVERY_SECONDS and not (self._asker and self._asker.is_alive()):
            self._asked, self._asker = time.monotonic(), threading.Thread(target=self._ask, daemon=True)
            self._asker.start()
            self._asker.join(0 if self.connections else _FIRST_ANSWER_SECONDS)

    def _ask(self) -> None:
        with suppress(VflError):  # The project was removed meanwhile.
            self.connections = self.project.connections()


def show(project: Project) -> None:
    """Nothing, unless a party runs on its own machine."""
    if not (remote := project.remote_parties):
        return
    kept = session.desk().kept
    if "watch" not in kept or kept["watch"].dataset != project.dataset.id:
        kept["watch"] = _Watch(project)
    with st.container(border=True):
        frame.section("Who is connected", "Every link is encrypted, and each end has proved who it is.")
        _connections(kept["watch"])
        if not project.only_listed:
            _reconnect(project, remote)


@st.fragment(run_every=_REDRAW_SECONDS)
def _connections(watch: _Watch) -> None:
    watch.refresh()
    if not watch.connections:
        st.caption("Asking the parties…")
    for connection in watch.connections:
        name = f"**{text.literal(_title(connection.name))}**"
        if not connection.is_remote:
            st.markdown(f":gray-badge[:material/computer: Simulated] {name} :gray[runs here, from a file]")
        elif connection.problem:
            st.markdown(
                f":red-badge[:material/link_off: Not connected] {name} &nbsp;{text.literal(connection.problem)}"
            )
        else:
            where = "" if watch.project.only_listed else f":gray[at {text.literal(connection.address)}]"
            st.markdown(f":green-badge[:material/lock: Connected] {name} {where}")


def _reconnect(project: Project, remote: list[str]) -> None:
    with st.expander("Use a new invitation", icon=":material/key:"):
        st.caption("For a party that has moved or replaced its invitation. Your models stay usable.")
        with st.form("reconnect_form", clear_on_submit=True, border=False):
            name = st.selectbox("Party", remote, format_func=_title, key="reconnect_party")
            invitation = st.text_input("Its new invitation", type="password", autocomplete="off", key="new_invitation")
            submitted = st.form_submit_button("Reconnect", key="reconnect", disabled=jobs.busy())
    kept = session.desk().kept

    def work() -> None:
        if "://" not in invitation:
            raise InputError("Paste the whole invitation. It starts with vfl://.")
        project.reconnect(name, invitation)
        kept["watch"] = _Watch(project)

    if submitted:
        jobs.start("reconnect", "Reconnecting", work, seconds=1)
    jobs.panel("reconnect")


def _title(name: str) -> str:
    return "Collaborator" if name == COLLABORATOR else name
