"""The three questions before scoring: whom to score, whom to ask the partners about, and where to draw the line."""

from dataclasses import dataclass
from typing import Any

import streamlit as st

from vfl.data.tables import Upload
from vfl.inference.decision import DecisionOptions
from vfl.inference.routing import DEFAULT_HIT_RATE, Request, Route
from vfl.project import Project
from vfl.project.pools import Pool
from vfl.project.state import Dataset, Run
from vfl.ui import hosting, jobs, session, text, uploads
from vfl.ui.session import LASTING

ROUTES: dict[Route, str] = {
    "gate": "Only where it may change the answer",
    "nearest": "By the most similar known customer",
    "all": "Everyone",
    "local": "Nobody",
}
_WAYS = {
    "probability": "From a probability",
    "balanced": "Above-average chance",
    "rate": "A share of the customers",
    "costs": "By the cost of mistakes",
}
_SPOT_CHECK = 0.02


@dataclass
class Rows:
    """The file to score. It outlives the uploader, which forgets it on a page switch or a refresh."""

    dataset: str
    upload: Upload | None = None  # None stands for the demo's pool.
    turn: int = 0
    read: Pool | None = None

    def pool(self, project: Project, run: Run) -> Pool:
        if self.read is None or self.read.run.number != run.number:
            self.read = project.pool(self.upload, run=run.number)
        return self.read


def rows(dataset: Dataset, run: Run) -> Rows | None:
    kept = session.desk().kept
    if "rows to score" not in kept or kept["rows to score"].dataset != dataset.id:
        kept["rows to score"] = Rows(dataset.id)
    chosen: Rows = kept["rows to score"]

    def use(upload: Upload | None) -> None:
        kept["rows to score"] = Rows(dataset.id, upload, chosen.turn + 1)
        st.rerun()

    st.markdown("**Customers to score**")
    if chosen.upload:
        st.text(text.shorten(chosen.upload.name, 60))
        if st.button("Remove this file", key="remove_rows", icon=":material/close:", disabled=jobs.busy()):
            use(None)
        return chosen
    needed = f"the id and your {text.count(len(run.selection.host), 'feature')}" if run.selection.host else "the ids"
    st.caption(f"{'The demo’s new customers, or a' if dataset.demo else 'A'} CSV, Excel or Parquet file with {needed}.")
    for upload in uploads.tables("Customers to score", key=f"rows_{chosen.turn}", label_visibility="collapsed"):
        use(upload)
    st.caption(hosting.upload_notice())
    return chosen if dataset.demo else None


def request() -> Request:
    route = st.radio("**Ask the partners about**", ROUTES, format_func=ROUTES.__getitem__, key="route", **LASTING)
    hit_rate = max_calls = None
    if route == "gate":
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            aim = st.selectbox(
                "Aim", ["Hit rate (%)", "Most calls"], key="aim", label_visibility="collapsed", **LASTING
            )
            options: dict[str, Any] = {"label_visibility": "collapsed", **LASTING}
            if aim == "Most calls":
                max_calls = st.number_input(aim, 0, None, 1000, 100, key="max_calls", **options)
            else:
                hit_rate = (
                    st.number_input(aim, 1.0, 100.0, 100 * DEFAULT_HIT_RATE, 1.0, "%g", key="hit", **options) / 100
                )
        st.caption("Hit rate: the share of skipped customers whose answer the partners would not have changed.")
    checking = route != "all" and st.checkbox(
        f"Spot-check {_SPOT_CHECK:.0%} of the skipped",
        key="spot_check",
        help="Also pay for a random few of the skipped customers, to see the hit rate on this very file.",
        **LASTING,
    )
    return Request.checked(route, hit_rate, max_calls, _SPOT_CHECK * checking)


def decision(project: Project, run: Run) -> DecisionOptions:
    label = project.dataset.label
    if label.kind == "binary":
        return _threshold(text.literal(text.shorten(label.classes[1], 20)))
    if label.kind == "multiclass" or not run.federated:
        st.markdown("**The answer**")
        st.caption("Each customer gets the likeliest class." if label.classes else "Each customer gets an amount.")
        return {}
    tolerance = st.number_input(
        "**Two answers are the same within**",
        0.0,
        None,
        None,
        format="%g",
        placeholder=f"{text.number(project.decision(run.number).tolerance or 0)}, the model's usual error",
        key="tolerance",
        **LASTING,
    )
    return {"tolerance": tolerance}


def price() -> float:
    meaning = "What the partners together charge for one customer's answer, in any currency."
    return st.number_input("Price of a call (one customer)", 0.0, None, 0.1, 0.05, help=meaning, key="price", **LASTING)


def _threshold(positive: str) -> DecisionOptions:
    def share(label: str, default: float, key: str) -> float:
        return float(st.number_input(label, 0.01, 99.99, default, 1.0, "%g", key=key, **LASTING)) / 100

    way = st.selectbox(f"**When to answer “{positive}”**", _WAYS, format_func=_WAYS.__getitem__, key="way", **LASTING)
    if way == "probability":
        return {"threshold": share("Probability, at least (%)", 50.0, "threshold")}
    if way == "rate":
        return {"positive_rate": share("Share to flag (%)", 20.0, "positive_rate")}
    if way == "balanced":
        st.caption("Flags whoever is likelier than the average customer. Suits a rare outcome.")
        return {"threshold": "balanced"}
    with st.container(horizontal=True, gap="xsmall"):
        false_alarm = st.number_input("A false alarm", 0.01, None, 1.0, 1.0, "%g", key="false_alarm", **LASTING)
        miss = st.number_input("A miss", 0.01, None, 4.0, 1.0, "%g", key="miss", **LASTING)
    return {"costs": (false_alarm, miss)}
