"""The latest batch: what it cost, its scores to download, and the batches before it."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from vfl.data.export import EXCEL_MAX_ROWS, to_csv, to_excel
from vfl.project import Project
from vfl.project.state import Scoring
from vfl.ui import frame, text
from vfl.ui.inference import choices, plan, reasons, tradeoff

_EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def finding(project: Project, scoring: Scoring) -> None:
    scored, label = f"Scored {text.count(scoring.rows, 'customer')}", project.dataset.label
    if not scoring.paid_calls:
        headline = f"{scored} from your own data, at no cost"
    elif scoring.skipped:
        saved = text.percent(scoring.skipped / scoring.customers)
        headline = f"{scored} with {text.count(scoring.paid_calls, 'call')}, saving {saved} of the cost"
    else:
        headline = f"{scored} with the partners"
    detail = f"From {scoring.pool}, with run {scoring.run}, {text.ago(scoring.created)}."
    if scoring.threshold is not None:
        positive = label.classes[1]
        flagged = f"{scoring.predicted[positive]:,} are predicted “{positive}”"
        detail = f"{flagged}: their probability is at least {100 * scoring.threshold:.3g}%. {detail}"
    frame.finding(headline, detail)


def show(project: Project, batches: list[Scoring]) -> None:
    scoring = batches[-1]
    plan.warn(scoring.warnings, project.dataset.label)
    if scoring.calls:
        _figures(scoring)
    with st.container(horizontal=True, vertical_alignment="center"):
        _downloads(project, scoring, "download", primary=True)
        st.caption("One row for each row of your file, in the same order.", width="stretch")
    panels: dict[str, Callable[[], None]] = {
        "Scores, and why": lambda: reasons.customer(project, scoring),
        "Top customers": lambda: reasons.profile(project, scoring),
        "Scorecard": lambda: reasons.scorecard(project, project.run(scoring.run)),
        "Drift": lambda: reasons.drift(scoring),
        "All batches": lambda: _history(project, batches),
    }
    for tab, draw in zip(st.tabs(list(panels), key="view", on_change="rerun"), panels.values(), strict=True):
        if tab.open:
            with tab, frame.explained():
                draw()
    frame.notes(scoring.notes)


def _figures(scoring: Scoring) -> None:
    def money(verb: str, amount: float) -> str:
        return f" That {verb} {amount:,.2f}." if amount else ""

    cards = [
        ("Asked the partners", f"{scoring.paid_calls:,}", f"Each is one paid call.{money('cost', scoring.cost)}"),
        ("Skipped", f"{scoring.skipped:,}", f"No partner saw their ids.{money('saved', scoring.saved)}"),
    ]
    if unknown := scoring.customers - scoring.skipped - scoring.paid_calls:
        cards.append(("Unknown to a partner", f"{unknown:,}", "Your own model answered, for free."))
    if rate := scoring.hit_rate:
        meaning = f"Skipped answers that the partners would not change. {tradeoff.interval(rate)}"
        cards.append(("Expected hit rate", f"{rate.value:.1%}", meaning))
    if rate := scoring.spot_check:
        meaning = f"{rate.hits:,} of {rate.rows:,} stood. {tradeoff.interval(rate)}"
        cards.append(("Spot-checked hit rate", f"{rate.value:.1%}", meaning))
    frame.figures(cards)


def _downloads(project: Project, scoring: Scoring, key: str, *, primary: bool = False) -> None:
    formats: list[tuple[str, str, str, Callable[[pd.DataFrame], bytes]]] = [("CSV", "csv", "text/csv", to_csv)]
    if scoring.rows <= EXCEL_MAX_ROWS:
        formats.append(("Excel", "xlsx", _EXCEL, to_excel))
    for title, suffix, mime, write in formats:

        def content(write: Callable[[pd.DataFrame], bytes] = write) -> bytes:
            return write(project.scores(scoring.number))

        st.download_button(
            f"Download {title}",
            content,
            f"scores-{scoring.number}.{suffix}",
            mime,
            key=f"{key}_{suffix}",
            on_click="ignore",
            type="primary" if primary and suffix == "csv" else "secondary",
            icon=":material/download:",
        )


def _history(project: Project, batches: list[Scoring]) -> None:
    routes = {str(route): title for route, title in choices.ROUTES.items()}
    lines = [
        {
            "Batch": str(one.number),
            "When": text.ago(one.created),
            "File": one.pool,
            "Run": str(one.run),
            "Asked about": routes[one.route],
            "Rows": f"{one.rows:,}",
            "Calls": f"{one.paid_calls:,}",
            "Cost": f"{one.cost:,.2f}",
            "Saved": f"{one.saved:,.2f}",
        }
        for one in reversed(batches)
    ]
    st.dataframe(pd.DataFrame(lines), hide_index=True)
    if earlier := {f"Batch {one.number}": one for one in reversed(batches[:-1])}:
        with st.container(horizontal=True, vertical_alignment="center"):
            name = st.selectbox("An earlier batch", earlier, key="earlier", label_visibility="collapsed", width=160)
            _downloads(project, earlier[name], "earlier")
