"""Why the scores are what they are: for one customer, for the top of the list, and for the model."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from vfl.data.export import to_csv
from vfl.inference.drift import DRIFTED, FEWEST_ROWS
from vfl.inference.explanation import POINTS_PER_LOG_ODDS, Explanation
from vfl.project import Project
from vfl.project.state import Dataset, Run, Scoring
from vfl.ui import charts, frame, palette, session, text

_ROWS_LISTED = 500
_BARS = 9
_DRIFT_BARS = 12
_SOURCES = {"federated": "Partners", "local": "Nobody"}
_POINTS = "20 points double the odds"


def customer(project: Project, scoring: Scoring) -> None:
    if not scoring.rows:
        return
    top = session.kept("top scores", scoring.number, lambda: _highest(project.scores(scoring.number)))
    listing, why = st.columns([9, 11], gap="medium")
    with listing:
        frame.section("The highest scores", "Tick a row to see why, or look up any id.")
        amount = st.column_config.NumberColumn("Answer", format="localized")
        picked: Any = st.dataframe(
            top.drop(columns="reason").assign(source=top["source"].map(_SOURCES)),
            hide_index=True,
            height=352,
            column_config={
                "prediction": "Answer" if "probability" in top else amount,
                "probability": st.column_config.ProgressColumn("Chance", format="percent", min_value=0, max_value=1),
                "source": "Asked",
            },
            key=f"top_{scoring.number}",
            on_select="rerun",
            selection_mode="single-row",
        )
        wanted = st.text_input(
            "Look up an id", key="look_up", placeholder="Look up an id", label_visibility="collapsed"
        )
    with why, frame.explained():
        id = wanted.strip() or top.iloc[next(iter(picked["selection"]["rows"]), 0), 0]
        _explanation(
            project.dataset, session.kept("why", (scoring.number, id), lambda: project.explain(id, scoring.number))
        )


def profile(project: Project, scoring: Scoring) -> None:
    classes = project.dataset.label.classes
    with st.container(horizontal=True, vertical_alignment="bottom"):
        frame.section("Who scores highest", "What sets them apart in your own data, to aim a campaign at.")
        of = st.selectbox("Likeliest to be", classes, key="profile_class", width=160) if len(classes) > 2 else None
        top = st.selectbox("Top", (0.01, 0.05, 0.1, 0.2), 2, "{:.0%}".format, key="profile_top", width=110)
    traits = session.kept("profile", (scoring.number, top, of), lambda: project.profile(scoring.number, top=top, of=of))
    if traits.empty:
        st.caption("Your own features, if you have any, do not tell these customers from the rest.")
        return
    share: dict[str, Any] = {"format": "%.0f%%", "min_value": 0, "max_value": 100}
    columns: dict[str, Any] = {
        "feature": "Feature",
        "trait": "Typical of the top",
        "top": st.column_config.ProgressColumn(f"Of the top {top:.0%}", color=palette.ACCENT, **share),
        "all": st.column_config.ProgressColumn("Of everyone", color=palette.MUTED, **share),
        "lift": st.column_config.NumberColumn("Times as common", format="%.1f×"),
    }
    st.dataframe(
        traits.assign(top=100 * traits["top"], all=100 * traits["all"]), hide_index=True, column_config=columns
    )


def scorecard(project: Project, run: Run) -> None:
    dataset, card = project.dataset, session.kept("scorecard", run.token, lambda: project.scorecard(run.number))
    own, parties = st.columns([2, 1], border=True)
    with parties:
        frame.section("Whose data matters", "A partner's own features stay private.")
        charts.party_shares(dataset, run.importance)
    with own:
        unit = (
            f"Points against the average customer: {_POINTS}." if "points" in card else "Against the average customer."
        )
        if run.federated and card.attrs["model"] == "local":
            unit += " The joint model cannot be read feature by feature, so this is your own model, on average."
        frame.section("What your features add", unit)
        if card.empty:
            st.caption("This model uses no feature of yours.")
            return
        shown = card
        with st.container(horizontal=True):
            for column in ("feature", "class")[: 1 + ("class" in card)]:
                value = st.selectbox(column, card[column].unique(), key=f"card_{column}", label_visibility="collapsed")
                shown = shown[shown[column] == value]
            st.download_button(
                "Whole scorecard",
                lambda: to_csv(card),
                f"scorecard-{run.number}.csv",
                "text/csv",
                key="download_scorecard",
                on_click="ignore",
                icon=":material/download:",
            )
        amounts = shown["effect"] * (POINTS_PER_LOG_ODDS if "points" in card else 1)
        _signed_bars(shown["range"].tolist(), amounts.tolist(), [palette.HOST] * len(shown))


def drift(scoring: Scoring) -> None:
    frame.section(
        "Do these customers resemble the ones that the model learned from?",
        f"How far each of your features has moved (its population stability index). Under {DRIFTED} is stable, and "
        "over 0.25 is a real shift.",
    )
    if not scoring.drift:
        st.caption(f"It takes {FEWEST_ROWS} rows, and features of your own, to tell.")
        return
    names, indices = list(scoring.drift)[:_DRIFT_BARS], list(scoring.drift.values())[:_DRIFT_BARS]
    spec = {
        "data": {"values": pd.DataFrame({"Feature": names, "Index": indices})},
        "encoding": {"x": charts.amount("Index", title=None)},
        "layer": [
            {"mark": {"type": "bar", "size": 16, "color": palette.HOST}, "encoding": {"y": _names("Feature")}},
            {
                "mark": charts.bar_label(),
                "encoding": {"y": _names("Feature"), "text": charts.amount("Index", format=".3f")},
            },
            {"data": {"values": [{"Index": DRIFTED}, {"Index": 0.25}]}, "mark": charts.REFERENCE},
        ],
    }
    charts.show(spec, height=26 * len(names) + 60)


def _explanation(dataset: Dataset, why: Explanation) -> None:
    who, scale = text.shorten(why.id, 24) or "a row without an id", 1.0
    if why.target is None:
        title, meaning = f"Why {who} gets {text.number(why.score)}", f"A typical customer gets {text.number(why.base)}."
    else:
        title, scale = f"Why {who} is “{why.prediction}”", POINTS_PER_LOG_ODDS
        against = f" rather than “{why.rival}”" * (len(dataset.label.classes) > 2)
        meaning = (
            f"The chance of “{why.target}” is {text.percent(why.probability or 0)}. Bars to the right speak for "
            f"“{why.target}”{against}, compared with a typical customer; {_POINTS}."
        )
    frame.section(title, meaning)
    colours, parts = palette.parties(dataset), sorted(why.contributions, key=lambda part: part.kind == "feature")
    bars = [
        (f"{part.name} = {part.value}", part.amount, palette.HOST)
        if part.kind == "feature"
        else (text.party(dataset, part.name), part.amount, colours[part.name])
        if part.kind == "guest"
        else ("The partners together", part.amount, palette.FEDERATED)
        for part in parts
    ]
    if len(bars) > _BARS + 1:
        bars[_BARS:] = [(f"{len(bars) - _BARS} more", sum(bar[1] for bar in bars[_BARS:]), palette.MUTED)]
    if bars:
        _signed_bars([bar[0] for bar in bars], [bar[1] * scale for bar in bars], [bar[2] for bar in bars])
    if why.source == "local":
        note = f"Your own model answered ({'no call was made' if why.reason == 'routed' else why.reason})."
    else:
        note = why.note or "A partner gives one total, never the facts behind it."
    st.caption(text.literal(text.partners(note)))


def _signed_bars(names: list[str], amounts: list[float], colours: list[str]) -> None:
    digits = 1 if 1 <= max(map(abs, amounts)) < 1000 else None
    labels = [(f"{amount:+.1f}" if digits else f"{'+' * (amount > 0)}{text.number(amount)}") for amount in amounts]
    table = pd.DataFrame({"Name": names, "amount": amounts, "end": np.maximum(amounts, 0), "colour": colours})
    table["Adds"] = [label.replace("-", "−") for label in labels]
    low, high = min(0, *amounts), max(0, *amounts)
    room_for_labels = {"domain": [low, high + (0.22 * (high - low) or 1)], "nice": False}
    along = charts.amount("amount", axis=None, scale=room_for_labels)
    spec = {
        "data": {"values": table},
        "encoding": {"y": _names("Name"), "tooltip": [{"field": "Name"}, {"field": "Adds"}]},
        "layer": [
            {
                "mark": {"type": "bar", "size": 18, "cornerRadiusEnd": 0, "cornerRadius": 3},
                "encoding": {"x": along, "color": {"field": "colour", "scale": None}},
            },
            {"mark": charts.bar_label(), "encoding": {"x": charts.amount("end"), "text": {"field": "Adds"}}},
        ],
    }
    charts.show(spec, height=max(90, 30 * len(names) + 10))


def _names(field: str) -> charts.Spec:
    names = charts.rows(field)
    return names | {"axis": names["axis"] | {"labelLimit": 220}}


def _highest(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.nlargest(_ROWS_LISTED, "probability" if "probability" in scores else "prediction")
