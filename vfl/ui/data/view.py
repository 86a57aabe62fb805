"""The data page: where the tables come from and, once they are loaded, what they hold."""

import streamlit as st

from vfl.project import Project
from vfl.ui import frame, jobs, session
from vfl.ui.data import demos, overview, upload
from vfl.ui.remote import crossings, presence


def show(project: Project) -> None:
    if jobs.is_running(demos.JOB):
        jobs.panel(demos.JOB)
    elif project.is_loaded:
        overview.show(project)
        presence.show(project)
        crossings.show(project)
        with st.expander("Load other data, or change how it is read", icon=":material/upload_file:"):
            st.caption("This starts the later steps afresh. Earlier models stay in the project's folder.")
            _sources(project)
    else:
        frame.finding(
            "Start with a demo, or with your own files",
            "Each party keeps its own table. They find the customers they share, and learn nothing about the others.",
            tone="plain",
        )
        _sources(project)


def _sources(project: Project) -> None:
    titles = [":material/play_circle: Demos", ":material/upload_file: Your own files"]
    own_first = bool(upload.draft().tables or session.desk().kept.get("invited")) or st.session_state.get(
        "own_files", False
    )
    demo_tab, files_tab = st.tabs(titles, default=titles[own_first])
    with demo_tab:
        demos.show()
    with files_tab, frame.explained():
        upload.show(project)
