"""One line for each partner: how much it helps, what it is paid, and whether it stays."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import frame, palette, text

if TYPE_CHECKING:
    from vfl.project.ledger import Ledger
    from vfl.project.state import Dataset

_STYLE = Path(__file__).with_name("style.css")


def show(dataset: Dataset, ledger: Ledger) -> None:
    colours, due = palette.parties(dataset), ledger.fees_due
    has_fees = any(ledger.fees.values()) or any(due.values())
    rows = []
    for guest, award in ledger.round.awards.items():
        share = ledger.round.valuation.share(guest)
        bar = f'<i style="width:{share:.1%};background:{colours[guest]}"></i>'
        fees = f'<td class="vfl-amount">{ledger.fees[guest] + due.get(guest, 0):,}</td>'
        badge = '<b class="vfl-keep">Keep</b>' if award.verdict == "keep" else "<b>Drop</b>"
        rows.append(
            f'<tr><th scope="row">{frame.chip(text.party(dataset, guest), colours[guest])}</th>'
            f'<td><div class="vfl-share"><span>{escape(text.percent(share))}</span><div>{bar}</div></div></td>'
            f'<td class="vfl-amount"><b>{award.reward:,}</b></td>{fees * has_fees}'
            f'<td class="vfl-why"><div class="vfl-verdict">{badge}<span>{escape(award.reason)}</span></div></td></tr>'
        )
    reward = "Tokens paid" if ledger.is_settled else "Tokens to pay"
    fees_title = '<th class="vfl-amount">Call fees</th>' * has_fees
    st.html(_STYLE)
    st.html(
        '<div class="vfl-board"><table><thead><tr><th>Partner</th><th>Share of the improvement</th>'
        f'<th class="vfl-amount">{reward}</th>{fees_title}<th class="vfl-why">Next round</th></tr></thead>'
        f"<tbody>{''.join(rows)}</tbody></table></div>"
    )
