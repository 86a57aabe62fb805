"""Whose browser tab this is, and which project it has open. A refresh loses neither.

The address holds the project's name. A stranger's token is a bearer secret, so it is kept in a cookie, and goes in the
address only where a proxy keeps cookies from the server.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from vfl.ui import hosting, visitors
from vfl.ui.desk import Desk
from vfl.ui.shelf import Shelf, desk_at

if TYPE_CHECKING:
    from vfl.project import Project

T = TypeVar("T")

LASTING: dict[str, Any] = {"persist_state": "session"}  # For a widget that keeps its value through a page switch.

_SEAT = "vfl_seat"
_COOKIE = "vfl_visitor"
_COOKIE_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class _Seat:
    shelf: Shelf
    project: str
    token: str | None
    token_in_address: bool


def place() -> dict[str, str]:
    """The query parameters that lead back here."""
    seat = _seat()
    return {"project": seat.project} | ({"visitor": seat.token} if seat.token and seat.token_in_address else {})


def shelf() -> Shelf:
    return _seat().shelf


def project_name() -> str:
    return _seat().project


def desk() -> Desk:
    folder = shelf().path(project_name())
    assert folder is not None
    return desk_at(folder)


def project() -> Project:
    return desk().project


def kept(name: str, inputs: object, work: Callable[[], T]) -> T:
    """What `work` returns, done again only when `inputs` change, since every click draws the page again."""
    store = desk().kept
    entry: tuple[object, T] | None = store.get(name)
    if entry is None or entry[0] != inputs:
        entry = store[name] = inputs, work()
    return entry[1]


def open_project(name: str) -> None:
    """Nothing typed or chosen in one project carries over to the next."""
    seat = replace(_seat(), project=name)
    st.session_state.clear()
    st.session_state[_SEAT] = seat


def remember() -> None:
    """Call on every run."""
    seat = _seat()
    if seat.token:
        visitors.keep_alive(seat.shelf.folder)
        cookie = f"{_COOKIE}={seat.token}; path=/; max-age={_COOKIE_SECONDS}; SameSite=Lax"
        script = f'document.cookie = "{cookie}" + (location.protocol === "https:" ? "; Secure" : "")'
        with st.container(key="unseen"):
            st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)
    if "visitor" in st.query_params and "visitor" not in place():
        del st.query_params["visitor"]
    for name, value in place().items():
        if st.query_params.get(name) != value:
            st.query_params[name] = value


def _seat() -> _Seat:
    if _SEAT not in st.session_state:
        token, in_address = _token() if hosting.is_hosted() else (None, False)
        named = os.environ.get("VFL_PROJECT")
        own = Shelf(hosting.projects_folder(), Path(named).resolve() if named else None)
        mine = Shelf(visitors.folder_of(token)) if token else own
        name = st.query_params.get("project", "")
        if not mine.path(name):
            name = mine.named.name if mine.named else mine.free_name()
        st.session_state[_SEAT] = _Seat(mine, name, token, in_address)
    seat: _Seat = st.session_state[_SEAT]
    return seat


def _token() -> tuple[str, bool]:
    cookies = st.context.cookies
    # Streamlit sets this cookie of its own, so it shows whether cookies get through.
    in_address = _COOKIE not in cookies and "_streamlit_xsrf" not in cookies
    token = st.query_params.get("visitor", "") if in_address else cookies.get(_COOKIE, "")
    return token if visitors.TOKEN.fullmatch(token) else visitors.new_token(), in_address
