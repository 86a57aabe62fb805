"""What every page is built from. All text given to these is shown literally, so users' names are safe in it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any, Literal

import streamlit as st

from vfl.errors import VflError
from vfl.ui import session, text
from vfl.ui.desk import explain
from vfl.ui.stages import STAGES

Tone = Literal["good", "plain", "warning"]


def finding(headline: str, detail: str = "", *, tone: Tone = "good") -> None:
    """The page's result in plain words. It comes first."""
    rest = f"<p>{escape(detail)}</p>" if detail else ""
    st.html(f'<div class="vfl-finding vfl-{tone}" role="status"><h2>{escape(headline)}</h2>{rest}</div>')


def section(title: str, explanation: str = "") -> None:
    rest = f"<p>{escape(explanation)}</p>" if explanation else ""
    st.html(f'<div class="vfl-section"><h3>{escape(title)}</h3>{rest}</div>')


def figures(items: Sequence[tuple[str, str, str]]) -> None:
    """A row of cards, each a label, a value and a line that explains it."""
    cards = "".join(
        f"<div><span>{escape(label)}</span><b>{escape(value)}</b><small>{escape(note)}</small></div>"
        for label, value, note in items
    )
    st.html(f'<div class="vfl-figures">{cards}</div>')


def notes(lines: Sequence[str]) -> None:
    if lines:
        items = "".join(f"<li>{escape(text.partners(line))}</li>" for line in lines)
        st.html(f'<ul class="vfl-notes">{items}</ul>')


def chip(name: str, colour: str) -> str:
    """HTML for a party's name beside its colour."""
    return f'<span class="vfl-chip"><i style="background:{colour}"></i>{escape(name)}</span>'


def out_of_date(reason: str) -> None:
    st.warning(f"**Out of date.** {text.literal(reason)}", icon=":material/update:")


@contextmanager
def explained() -> Iterator[None]:
    """Show an error from the engine as a message, and go on after the block. A page has one; a fragment needs one."""
    try:
        yield
    except (VflError, OSError) as error:
        st.error(text.literal(explain(error)), icon=":material/error:")


def go(stage: str) -> None:
    st.switch_page(STAGES[stage].script, query_params=session.place())


def go_button(label: str, stage: str, **options: Any) -> None:
    if st.button(label, **options):
        go(stage)
