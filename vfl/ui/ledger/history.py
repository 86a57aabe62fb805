"""What has been paid: the entries, their check, and each partner's statement."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import frame, text

if TYPE_CHECKING:
    from vfl.incentives.book import Book
    from vfl.project.state import Dataset


def show(dataset: Dataset, book: Book) -> None:
    if not book.entries:
        return
    state = "Only the entries before the fault are shown." if book.fault else "None has been altered."
    frame.section(
        "Payments so far",
        f"{text.count(sum(book.balances.values()), 'token')} in {text.count(len(book.rounds), 'round')}. "
        f"Each entry is sealed to the one before it, so an edit would show. {state}",
    )
    lines = book.statement().drop(columns="seal").sort_values("entry", ascending=False, kind="stable")
    lines["guest"] = lines["guest"].map(partial(text.party, dataset))
    lines["kind"] = lines["kind"].str.capitalize()
    amount = st.column_config.NumberColumn(format="localized")
    st.dataframe(
        lines.rename(columns={"guest": "partner"}).rename(columns=str.capitalize),
        hide_index=True,
        column_config={"Tokens": amount, "Balance": amount},
        alt="Every payment, the latest first",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Statement for", width="content")
        for place, guest in enumerate(book.balances):
            st.download_button(
                text.literal(text.party(dataset, guest)),
                partial(_statement, book, guest),
                f"statement-{guest}.csv",
                "text/csv",
                key=f"statement_{place}",
                on_click="ignore",
                icon=":material/download:",
                disabled=book.fault is not None,
            )


def _statement(book: Book, guest: str) -> bytes:
    from vfl.data.export import to_csv

    return to_csv(book.statement(guest))
