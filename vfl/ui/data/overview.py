"""What was loaded: the parties, their overlap, the label, and anything left out."""

from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from vfl.data.demos import DEMOS
from vfl.federation.joining import PartyProfile
from vfl.project import Project
from vfl.project.state import Dataset
from vfl.ui import charts, frame, palette, text
from vfl.ui.data.words import FEW_FEATURES, KINDS, PERMISSIONS

_CLASSES_DRAWN = 12
_SMALL_OVERLAP = 0.1


def show(project: Project) -> None:
    dataset = project.dataset
    _finding(dataset)
    _too_narrow(dataset)
    colours = palette.parties(dataset)
    cards = "".join(_card(dataset, party, colours[party.name]) for party in dataset.parties)
    st.html(f'<div class="vfl-parties">{cards}</div>')
    overlap, label = st.columns(2, border=True)
    with overlap:
        frame.section("Customers in common", "Found in private: nobody learns of a customer that it does not hold.")
        _overlap(dataset)
        st.caption(
            f"Of those in common, {dataset.training_rows:,} teach the model and {dataset.validation_rows:,} are held "
            "back to check it."
        )
    with label:
        filled = text.percent(dataset.host.common_rows / dataset.host.rows)
        kind = KINDS[dataset.label.kind]
        frame.section(f"The outcome: {text.shorten(dataset.label.column)}", f"{kind}, known for {filled} of your rows.")
        if dataset.label.classes:
            _classes(dataset)
        else:
            _amounts(project.labels)
    _left_out(dataset)
    if demo := DEMOS.get(dataset.demo or ""):
        st.caption(f"**{demo.title}.** {text.literal(demo.description)}  \nData: {text.literal(demo.credit)}")


def _finding(dataset: Dataset) -> None:
    label, column = dataset.label, text.shorten(dataset.label.column)
    everyone = "both parties" if len(dataset.parties) == 2 else f"all {len(dataset.parties)} parties"
    theirs = text.count(sum(len(guest.columns) for guest in dataset.guests), "feature")
    partners = "Your partner adds" if len(dataset.guests) == 1 else "Your partners add"
    own = f" to your {len(dataset.host.columns)}" if dataset.host.columns else ""
    if label.kind == "binary":
        rate = text.percent(dataset.class_counts[1] / dataset.aligned_rows)
        aim = f"whether “{column}” is “{text.shorten(label.classes[1])}”, as it is for {rate} of them"
    else:
        aim = f"“{column}”, " + (f"one of {len(label.classes)} classes" if label.classes else "a number")
    frame.finding(
        f"{dataset.aligned_rows:,} customers are known to {everyone}",
        f"{partners} {theirs} (facts about each customer){own}. The model will predict {aim}.",
        tone="warning" if dataset.aligned_rows < _SMALL_OVERLAP * dataset.host.common_rows else "good",
    )


def _too_narrow(dataset: Dataset) -> None:
    for guest in dataset.guests:
        if guest.columns and guest.is_too_narrow:
            st.warning(
                f"**{text.literal(text.party(dataset, guest.name))} cannot join a model yet.** It has "
                f"{text.count(len(guest.columns), 'usable feature')}, and scores from fewer than "
                f"{guest.min_columns} would give their values away. To include an uploaded partner anyway, load "
                f"the files again below with **{FEW_FEATURES[0]}** under **More options**.",
                icon=":material/lock:",
            )


def _card(dataset: Dataset, party: PartyProfile, colour: str) -> str:
    role, allowed = "Holds the outcome", ""
    if party.policy:
        allowed = "\n".join(". ".join(PERMISSIONS[name]) for name in party.policy.allow)
        role = "Discloses sums, final scores and, if asked, a summary of each customer"
        role = role if allowed else "Discloses only sums and final scores"
    facts = {
        "customers": f"{party.rows:,}",
        "features": f"{len(party.columns):,}",
        "filled in": text.percent(party.fill_rate) if party.columns or party.set_aside else "–",
    }
    cells = "".join(f"<div><b>{escape(value)}</b><span>{name}</span></div>" for name, value in facts.items())
    chip = frame.chip(text.party(dataset, party.name), colour)
    return f'<div>{chip}<section>{cells}</section><small title="{escape(allowed)}">{role}</small></div>'


def _overlap(dataset: Dataset) -> None:
    rows = [
        {
            "Party": text.party(dataset, party.name),
            "Customers": party.rows,
            "Shared with you": party.rows if party is dataset.host else party.common_rows,
            "In common": dataset.aligned_rows,
            "share": f"{text.percent(dataset.aligned_rows / party.rows)} of {party.rows:,}",
        }
        for party in dataset.parties
    ]
    colour = {"field": "Party", "scale": charts.party_scale(dataset), "legend": None}
    tooltip = [{"field": "Party"}, *(charts.amount(name, format=",") for name in list(rows[0])[1:4])]
    whole = charts.amount("Customers", axis=None)
    layers = [
        {"mark": {"type": "bar", "opacity": 0.22, "size": 24}, "encoding": {"x": whole, "color": colour}},
        {
            "mark": {"type": "bar", "size": 24},
            "encoding": {"x": charts.amount("In common", axis=None), "color": colour},
        },
        {"mark": charts.bar_label(), "encoding": {"x": whole, "text": {"field": "share"}}},
    ]
    spec = {"data": {"values": rows}, "encoding": {"y": charts.rows("Party"), "tooltip": tooltip}, "layer": layers}
    charts.show(spec, height=max(110, 40 * len(rows)))


def _classes(dataset: Dataset) -> None:
    counts = pd.Series(dataset.class_counts, dataset.label.classes)
    if len(counts) > _CLASSES_DRAWN:
        counts = counts.sort_values(ascending=False)
        rest = counts.iloc[_CLASSES_DRAWN - 1 :]
        counts = pd.concat([counts.iloc[: _CLASSES_DRAWN - 1], pd.Series({f"{len(rest)} others": rest.sum()})])
    labels = [f"{text.percent(count / dataset.aligned_rows)} ({count:,})" for count in counts]
    colours = palette.outcomes(dataset.label, 2) if dataset.label.kind == "binary" else [palette.HOST] * len(counts)
    charts.bars(list(counts.index), counts.tolist(), labels, colours)


def _amounts(values: np.ndarray) -> None:
    # A few extreme amounts would squeeze all the others into one bar.
    low, middle, high = np.quantile(values, [0.005, 0.5, 0.995])
    counts, edges = np.histogram(values.clip(low, high), bins=30)
    spec = {
        "data": {"values": pd.DataFrame({"From": edges[:-1], "To": edges[1:], "Customers": counts})},
        "mark": {"type": "bar", "color": palette.HOST, "tooltip": True, "binSpacing": 1, "cornerRadiusEnd": 0},
        "encoding": {
            "x": charts.amount("From", bin="binned", title=None, axis={"format": ",.3~r"}),
            "x2": {"field": "To"},
            "y": charts.amount("Customers", title=None, axis={"tickCount": 3}),
        },
    }
    charts.show(spec, height=130)
    st.caption(f"From {text.number(values.min())} to {text.number(values.max())}; typically {text.number(middle)}.")


def _left_out(dataset: Dataset) -> None:
    rows = [
        {"Party": text.party(dataset, party.name), "Column": column.id, "Why": column.reason}
        for party in dataset.parties
        for column in party.set_aside
    ]
    if rows:
        frame.section(
            f"{text.count(len(rows), 'column')} set aside",
            "They cannot help a model. A partner's columns go by number, because their names stay private.",
        )
        st.dataframe(pd.DataFrame(rows), hide_index=True)
    if dataset.notes:
        frame.section("Noticed while reading")
        frame.notes(dataset.notes)
