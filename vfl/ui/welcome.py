"""The first screen. It draws without the engine, which loads behind it."""

import streamlit as st

from vfl.data.demos import DEMOS
from vfl.ui import engine, frame, jobs, palette, projects, session, shelf, text
from vfl.ui.data import demos

_DEMO = "credit"
_RECENT = 3
_PARTIES = (
    ("Your bank", "Limits, bills, and who defaulted", palette.HOST),
    ("A credit bureau", "Who paid late", palette.GUESTS[0]),
    ("A payments firm", "How much they paid", palette.GUESTS[1]),
)
_HEADLINE = """
<div class="vfl-hero">
  <h1>Build one model with your partners, without showing each other your data.</h1>
  <p>See how much their facts improve your predictions, score new customers, and pay each partner for what it adds.</p>
</div>
"""


def show() -> None:
    with st.container(key="welcome", horizontal_alignment="center", gap="medium"):
        st.html(_HEADLINE)
        with st.container(horizontal=True, horizontal_alignment="center", vertical_alignment="center", gap="medium"):
            if st.button(
                "Try the demo", key="demo", type="primary", icon=":material/arrow_forward:", icon_position="right"
            ):
                _make_way(DEMOS[_DEMO].title)
                with frame.explained():
                    demos.launch(_DEMO)
                    frame.go("data")
            if st.button("or use your own files", key="own", type="tertiary"):
                _make_way("Project")
                st.session_state["own_files"] = True
                frame.go("data")
        st.html(_picture())
        _recent()
    engine.load_soon()


def _make_way(name: str) -> None:
    """Work that is already here is never replaced from this screen."""
    mine, folder = session.shelf(), session.desk().folder
    if shelf.holds_project(folder) or jobs.busy() or folder != mine.named:
        session.open_project(mine.free_name(name))


def _picture() -> str:
    cells = "<i></i>" * 18
    tables = "".join(
        f'<div style="--party:{colour}"><b>{name}</b><span>{facts}</span><section>{cells}</section></div>'
        for name, facts, colour in _PARTIES
    )
    return (
        '<div class="vfl-picture" role="img" aria-label="Three organisations each keep their own table about the same '
        'customers. They calculate one model together, on encrypted numbers.">'
        f'<div class="vfl-tables">{tables}</div><div class="vfl-wires"><i></i><i></i><i></i>'
        "<span>They calculate together, on encrypted numbers</span></div>"
        '<div class="vfl-model"><b>One better model</b><span>for the customers you have in common</span></div></div>'
    )


def _recent() -> None:
    saved = list(session.shelf().projects())[:_RECENT]
    if not saved:
        return
    with st.container(horizontal=True, horizontal_alignment="center", vertical_alignment="center"):
        st.caption("Carry on with", width="content")
        for place, name in enumerate(saved):
            if st.button(text.literal(text.shorten(name, 28)), key=f"recent_{place}", icon=":material/folder_open:"):
                projects.open_and_go(name)
