"""The demos, each one click away."""

import streamlit as st

from vfl.data.demos import DEMOS
from vfl.ui import frame, jobs, session, text

JOB = "load_demo"


def launch(name: str) -> None:
    desk = session.desk()
    jobs.launch(JOB, "Loading the demo", lambda: desk.project.load(demo=name), seconds=1)


def show() -> None:
    for column, (name, demo) in zip(st.columns(len(DEMOS), border=True), DEMOS.items(), strict=True):
        with column, st.container(height="stretch", vertical_alignment="distribute"):
            with st.container():
                frame.section(demo.title)
                st.markdown(text.literal(demo.description))
                st.caption(text.literal(demo.credit))
            is_first = name == next(iter(DEMOS))
            if st.button(
                "Load this demo", key=f"demo_{name}", type="primary" if is_first else "secondary", disabled=jobs.busy()
            ):
                launch(name)
                st.rerun()
