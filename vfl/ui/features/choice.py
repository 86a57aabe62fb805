"""Changing the selection. A change is saved at once, unless it cannot train: then it waits here with the reason."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import streamlit as st

from vfl.errors import VflError
from vfl.ui import frame, jobs

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.state import Selection

_DRAFT = "features_draft"


@dataclass(frozen=True)
class Draft:
    dataset: str
    saved: Selection  # What the project held when this was made. Any other change to it discards the draft.
    shown: Selection
    problem: str = ""
    reasons: dict[tuple[str, str], str] = field(default_factory=dict)  # Why a suggestion left columns out.


def current(project: Project) -> Draft:
    draft: Draft | None = st.session_state.get(_DRAFT)
    dataset, saved = project.dataset.id, project.selection
    return draft if draft and (draft.dataset, draft.saved) == (dataset, saved) else Draft(dataset, saved, saved)


def change(project: Project, wanted: Callable[[Selection], Selection]) -> None:
    """A widget's callback. `wanted` turns the selection on screen into the new one."""
    before = current(project)
    shown, problem = before.shown, ""
    try:
        shown = wanted(shown)
        shown = project.select(shown)
    except VflError as error:
        problem = str(error)
    st.session_state[_DRAFT] = Draft(before.dataset, project.selection, shown, problem, before.reasons)


def shortcuts(project: Project) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button(
            "Suggest a selection",
            key="suggest",
            type="primary",
            icon=":material/auto_awesome:",
            help="Keeps the columns that add something, and drops those that repeat others or tell nothing.",
            on_click=_suggest,
            args=(project,),
            disabled=jobs.busy(),
        )
        with st.popover("Keep the top…", key="tops"):
            _tops(project)
        st.button("Select all", key="everything", on_click=change, args=(project, lambda _: project.full_selection()))
        advice = "Point at a dropped column to see why." if current(project).reasons else "Changes are saved as you go."
        st.caption(f"Click a row or a tile to keep or drop it. {advice}", width="content")
    jobs.panel("offer")


def _suggest(project: Project) -> None:
    reasons = {}

    def suggested(_: Selection) -> Selection:
        suggestion = project.suggest_features()
        reasons.update(suggestion.left_out)
        return suggestion.selection

    change(project, suggested)
    draft = current(project)
    st.session_state[_DRAFT] = Draft(draft.dataset, draft.saved, draft.shown, draft.problem, reasons)


def _tops(project: Project) -> None:
    dataset = project.dataset
    if own := len(dataset.host.columns):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.number_input("Of your columns", 1, own, -(-own // 2), key="top_own", width=170)
            st.button(
                "By average score",
                key="keep_own",
                on_click=change,
                args=(project, lambda shown: project.top_selection(st.session_state["top_own"], within=shown)),
            )
    if theirs := max(len(guest.columns) for guest in dataset.guests):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            top = st.number_input("Of each partner's", 1, theirs, -(-theirs // 2), key="top_theirs", width=170)
            st.button(
                "By value",
                key="keep_theirs",
                on_click=change,
                args=(project, lambda shown: project.top_selection(None, st.session_state["top_theirs"], within=shown)),
            )
            offered = st.button("By their offer", key="keep_offer", disabled=jobs.busy())
        st.caption("An offer is a partner's own ranking of its columns, made with PCA and without any outcome.")
        if offered:
            with frame.explained():
                jobs.start("offer", "Asking for offers", lambda: project.select(project.offered_selection(top)))
