"""What crossed between the parties, from the transcript: who sent what kind of thing to whom, and how much."""

import pandas as pd
import streamlit as st

from vfl.federation.messages import COLLABORATOR, MEANINGS, UNREADABLE, Release
from vfl.project import Project
from vfl.project.state import Dataset, Exchange
from vfl.ui import charts, palette, text

_ALL = "All steps"
_STEPS = {
    "load": "Data",
    "features": "Features",
    "pca": "Components",
    "train": "Training",
    "sweep": "Privacy sweep",
    "predict": "Inference",
    "ledger": "Ledger",
}


def show(project: Project) -> None:
    dataset = project.dataset
    exchanges = [exchange for exchange in project.transcript() if exchange.dataset == dataset.id]
    total = sum(exchange.traffic.bytes for exchange in exchanges)
    if not total:
        return
    with st.expander("What has crossed between the parties", icon=":material/sync_alt:", key="crossings"):
        steps = list(dict.fromkeys(map(_step, exchanges)))
        chosen = _ALL
        if len(steps) > 1:
            chosen = st.pills("Step", [_ALL, *steps], default=_ALL, key="crossed_in", format_func=text.literal) or _ALL
        lines = _lines(dataset, [exchange for exchange in exchanges if chosen in (_ALL, _step(exchange))])
        hidden = lines.loc[lines["release"].isin(UNREADABLE), "bytes"].sum() / lines["bytes"].sum()
        st.markdown(
            f"**{text.size(lines['bytes'].sum())} in {text.count(lines['Messages'].sum(), 'message')}.** "
            f"Of that, {text.literal(text.percent(hidden))} was encrypted, masked or scrambled so that its receiver "
            "could not read it. What passes between two other parties is sealed: you carry it, and cannot open it."
        )
        if dataset.has_collaborator:
            st.caption("The collaborator is a neutral party that assists with the secret arithmetic and has no table.")
        _senders(dataset, lines)
        st.dataframe(
            lines.assign(Size=lines["bytes"].map(text.size)),
            column_order=["From", "To", "What", "Messages", "Size"],
            column_config={"What": st.column_config.TextColumn(width="large")},
            hide_index=True,
        )


def _step(exchange: Exchange) -> str:
    return _STEPS.get(exchange.step, exchange.step.capitalize())


def _name(dataset: Dataset, party: str) -> str:
    return "Collaborator" if party == COLLABORATOR else text.party(dataset, party)


def _lines(dataset: Dataset, exchanges: list[Exchange]) -> pd.DataFrame:
    rows = [
        (_name(dataset, one.sender), _name(dataset, one.receiver), one.release.value, one.count, one.bytes)
        for exchange in exchanges
        for one in exchange.traffic.crossings
    ]
    lines = pd.DataFrame(rows, columns=["From", "To", "release", "Messages", "bytes"])
    lines = lines.groupby(["From", "To", "release"], as_index=False).sum().sort_values("bytes", ascending=False)
    return lines.assign(What=[MEANINGS[Release(release)] for release in lines["release"]])


def _senders(dataset: Dataset, lines: pd.DataFrame) -> None:
    colours = {_name(dataset, party): colour for party, colour in palette.parties(dataset).items()}
    sent = lines.groupby("From")["bytes"].sum().sort_values(ascending=False)
    names = [str(name) for name in sent.index]
    labels = [f"sent {text.size(size)}" for size in sent]
    charts.bars(names, sent.tolist(), labels, [colours.get(name, palette.MUTED) for name in names])
