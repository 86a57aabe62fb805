"""The list of projects: reopen, start, download, upload and, on a shared server, delete."""

import io
import shutil
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath

import streamlit as st

from vfl.ui import frame, hosting, session, shelf, text, visitors

_LISTED = 8


@st.dialog("Projects", width="medium")
def dialog() -> None:
    saved = session.shelf().projects()
    st.caption(f"Every step is saved as you go. {hosting.upload_notice()}")
    if len(saved) > _LISTED:
        wanted = st.text_input(
            "Find a project", placeholder=f"Search {len(saved)} projects", label_visibility="collapsed"
        )
        saved = {name: changed for name, changed in saved.items() if wanted.casefold() in name.casefold()}
    for name in list(saved)[:_LISTED]:
        _row(name, saved[name])
    if saved:
        st.caption("A download holds the tables, keys and models of every party kept here. Treat it as confidential.")
    new, upload = st.tabs([":material/add: New project", ":material/upload: Open a download"])
    with new, st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", max_chars=50, placeholder="Project", key="project_name")
        if st.button("Create", key="create_project", type="primary"):
            open_and_go(session.shelf().free_name(name))
    with upload, frame.explained():
        _upload()


def open_and_go(name: str) -> None:
    session.open_project(name)
    frame.go("data")


def _row(name: str, changed: datetime) -> None:
    folder = session.shelf().path(name)
    assert folder is not None
    is_open, is_busy = name == session.project_name(), shelf.is_busy(folder)
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        state = "Working now" if is_busy else f"Changed {text.ago(changed)}"
        badge = " :violet-badge[Current]" if is_open else ""
        st.markdown(f"**{text.literal(text.shorten(name))}**{badge}  \n:small[:gray[{state}]]", width="stretch")
        if hosting.is_hosted():
            with st.popover("Delete", type="tertiary", disabled=is_busy, key=f"delete_{name}"):
                if st.button("Delete it for good", key=f"confirm_{name}", icon=":material/delete:") and not is_busy:
                    _delete(folder, is_open)
        st.download_button(
            "Download",
            partial(_archive, folder),
            f"{name}.zip",
            "application/zip",
            key=f"download_{name}",
            on_click="ignore",
            disabled=is_busy,
        )
        if st.button("Open", key=f"open_{name}"):
            open_and_go(name)


def _archive(folder: Path) -> io.BytesIO:
    file = io.BytesIO()
    shelf.desk_at(folder).project.export(file)
    return file


def _delete(folder: Path, is_open: bool) -> None:
    shelf.close(folder)
    shutil.rmtree(folder)
    if is_open:
        session.open_project(session.shelf().free_name())
    st.rerun()


def _upload() -> None:
    file = st.file_uploader("A project's zip file", "zip", key="archive", max_upload_size=hosting.archive_megabytes())
    if file is None:
        return
    mine = session.shelf()
    name = mine.free_name(PurePosixPath(file.name).stem)
    project = shelf.desk_at(mine.folder / name).project
    with st.spinner("Checking and unpacking"):
        if hosting.is_hosted():
            visitors.make_room(mine.folder)
            project.restore(file.getvalue(), max_bytes=hosting.visitor_bytes() // 2)
        else:
            project.restore(file.getvalue())
    open_and_go(name)
