"""Which project this browser tab has open. The address holds it, so a refresh loses nothing."""

from __future__ import annotations

import os
import secrets
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import hosting
from vfl.ui.desk import Desk
from vfl.ui.shelf import Shelf, desk_at

if TYPE_CHECKING:
    from vfl.project import Project

_PLACE = "vfl_place"


def place() -> dict[str, str]:
    """The query parameters that lead back here. `visitor` is a bearer secret."""
    if _PLACE not in st.session_state:
        st.session_state[_PLACE] = found = {}
        if hosting.is_hosted():
            token = st.query_params.get("visitor", "")
            found["visitor"] = token if _visitor_folder(token).is_dir() else secrets.token_urlsafe(16)
        name, mine = st.query_params.get("project", ""), shelf()
        found["project"] = name if mine.path(name) else mine.named.name if mine.named else mine.free_name()
    return dict(st.session_state[_PLACE])


def shelf() -> Shelf:
    if token := place().get("visitor"):
        return Shelf(_visitor_folder(token))
    named = os.environ.get("VFL_PROJECT")
    return Shelf(hosting.projects_folder(), Path(named).resolve() if named else None)


def desk() -> Desk:
    folder = shelf().path(place()["project"])
    assert folder is not None
    return desk_at(folder)


def project() -> Project:
    return desk().project


def open_project(name: str) -> None:
    """Nothing typed or chosen in one project carries over to the next."""
    moved = place() | {"project": name}
    st.session_state.clear()
    st.session_state[_PLACE] = moved


def write_address() -> None:
    for name, value in place().items():
        if st.query_params.get(name) != value:
            st.query_params[name] = value


def _visitor_folder(token: str) -> Path:
    return hosting.visitors_folder() / sha256(token.encode(errors="replace")).hexdigest()[:32]
