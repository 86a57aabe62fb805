"""The first screen."""

import streamlit as st

from vfl.ui import frame, jobs, session


def show() -> None:
    frame.finding("Build one model with your partners, without sharing your data.")
    if st.button("Try the demo", key="demo", type="primary"):
        project = session.project()
        jobs.launch("load", "Loading the demo", lambda: project.load(demo="credit"))
        frame.go("data")
