"""The ledger page, from top to bottom."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from vfl.incentives.terms import TermOptions, Terms
from vfl.incentives.wording import finding, listed
from vfl.models.settings import MODEL_TITLES
from vfl.ui import frame, jobs, text
from vfl.ui.ledger import board, controls, evidence, history

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.ledger import Ledger
    from vfl.project.state import Run


def show(project: Project) -> None:
    runs = [run for run in project.runs() if run.guests]
    if not runs:
        frame.finding("There is nobody to pay yet", "Your models so far used only your own data.", tone="plain")
        with st.container(horizontal=True):
            frame.go_button("Train with partners", "training", key="train_jointly", type="primary")
            _report_button(project, project.run())
        return
    summary, actions = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    book = project.book()
    with actions:
        run = _pick_run(project, runs, settled=set(book.rounds))
    if project.saved_valuation(run) is None:
        with summary:
            work = partial(project.valuation, run.number)
            if jobs.ensure("value", "Measuring what each partner adds", work, inputs=run.token) is None:
                return
    is_settled = run.number in book.rounds
    start = next(reversed(book.rounds.values())).terms if book.rounds else Terms()
    with actions:
        terms = (TermOptions() if is_settled else controls.basic(start)) | controls.expert(start, is_settled=is_settled)
        ledger = project.ledger(run=run.number, **terms)
        _settle_button(project, ledger, terms)
        st.space("stretch")
        with st.container(horizontal=True, width="content"):
            _drop_button(project, ledger)
            _report_button(project, run)
    with summary:
        _summary(project, ledger)
    evidence.show(project.dataset, ledger.round)
    history.show(project.dataset, book)


def _pick_run(project: Project, runs: list[Run], settled: set[int]) -> Run:
    current = project.joint_run()
    if len(runs) == 1:
        return current
    unpaid = project.unpaid_runs()
    titles = {
        run.number: f"Run {run.number}: {MODEL_TITLES[run.settings.model].lower()}"
        + ("" if run.number not in settled else ", fees due" if run.number in unpaid else ", settled")
        for run in reversed(runs)
    }
    key, place = f"paid_run_{current.token}", list(titles).index(current.number)
    return project.run(st.selectbox("Pay for", list(titles), place, titles.__getitem__, key=key, width=250))


def _summary(project: Project, ledger: Ledger) -> None:
    dataset, paid = project.dataset, ledger.round
    if ledger.book.fault:
        st.error(f"{ledger.book.fault} Nothing more is paid. Restore the project from a copy.", icon=":material/error:")
    if ledger.is_settled:
        total = sum(paid.rewards.values()) + sum(ledger.fees.values())
        state = f"Run {ledger.run.number} is settled: {text.count(total, 'token')} paid."
        state += " Fees for newer calls are due." if ledger.due else ""
    else:
        state = (
            f"This is a preview for run {ledger.run.number}, in tokens: a unit whose worth you agree with your "
            "partners. Nothing is paid until you settle, and then only once."
        )
    if paid.helpers and paid.kept_tokens:
        state += " With these weights no partner scores, so the budget is kept."
    frame.finding(
        finding(paid, partial(text.party, dataset), "partner"), state, tone="good" if paid.helpers else "warning"
    )
    board.show(dataset, ledger)


def _settle_button(project: Project, ledger: Ledger, terms: TermOptions) -> None:
    if ledger.due is None:
        return
    total = text.count(sum(ledger.due.payments.values()), "token")
    label = f"Pay {total} in fees" if ledger.is_settled else f"Settle {total}"
    if st.button(label, key="settle", type="primary", icon=":material/payments:", disabled=bool(ledger.book.fault)):
        project.ledger(settle=True, run=ledger.run.number, **terms)
        st.rerun()


def _drop_button(project: Project, ledger: Ledger) -> None:
    staying = project.next_selection(ledger).guests
    leaving = [text.party(project.dataset, guest) for guest in project.selection.guests if guest not in staying]
    if not (leaving and staying):
        return
    who = text.literal(text.shorten(listed(leaving), 24)) if len(leaving) == 1 else f"{len(leaving)} partners"
    if st.button(
        f"Drop {who}",
        key="drop",
        icon=":material/person_remove:",
        help="Leaves their features out of the next training run. You can select them again on the Features page.",
        disabled=jobs.busy(),
    ):
        project.drop_guests(ledger)
        st.rerun()


def _report_button(project: Project, run: Run) -> None:
    st.download_button(
        "Download the report",
        partial(project.report, run=run.number),
        "vfl-report.html",
        "text/html",
        key="report",
        help="One page to share or print, with the results of every step. It holds no customer's data.",
        on_click="ignore",
        icon=":material/download:",
    )
