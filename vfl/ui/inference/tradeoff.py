"""What calls buy, shown before any is paid for."""

import pandas as pd
import streamlit as st

from vfl.data.labels import LabelSpec
from vfl.inference.rates import Rate
from vfl.inference.routing import Forecast, Router
from vfl.ui import charts, frame, palette, text

_MARKS = {"local": "No calls", "nearest": "Similar-customer rule", "all": "All calls"}
_YOURS = "Your plan"
_HEIGHT = 230


def interval(rate: Rate) -> str:
    return f"95% sure it is {rate.low:.1%} to {rate.high:.1%}."


def figures(label: LabelSpec, router: Router, forecast: Forecast, price: float) -> None:
    customers, local, best = len(router.scene.pool), router.forecast("local"), router.forecast("all")
    rate, ends = forecast.hit_rate, "{:.1%} with no calls, {:.1%} with all."
    cost = f"They cost {forecast.calls * price:,.2f}, against {customers * price:,.2f} for all."
    cards = [
        ("Calls", f"{forecast.calls:,}", f"One for each customer asked about. {cost}"),
        ("Hit rate", f"{rate.value:.1%}", interval(rate)) if rate.rows else ("Hit rate", "–", "Nobody is skipped."),
        ("Accuracy", f"{forecast.accuracy:.1%}", ends.format(local.accuracy, best.accuracy)),
    ]
    if forecast.found is not None:
        cards.append((_found(label), f"{forecast.found:.1%}", ends.format(local.found, best.found)))
    frame.figures(cards)


def curves(label: LabelSpec, curve: pd.DataFrame, chosen: Forecast, price: float) -> None:
    frame.section(
        "What more calls would buy",
        "The line asks first about the customers whose answer is likeliest to change. It is measured on past customers "
        "that it did not learn from.",
    )
    yours = {"hit_rate": chosen.hit_rate.value, "accuracy": chosen.accuracy, "positives_found": chosen.found}
    marks = curve[curve["route"] != "gate"].assign(Plan=lambda rows: rows["route"].map(_MARKS))
    marks = pd.concat([marks, pd.DataFrame([yours | {"Plan": _YOURS, "calls": chosen.calls}])])
    right = "Answers that come true." if label.classes else "Answers within the tolerance of the truth."
    panels = [("hit_rate", "Hit rate", "Skipped answers that would not have changed."), ("accuracy", "Accuracy", right)]
    if chosen.found is not None:
        panels.append(("positives_found", _found(label), "Of those who really are, how many are flagged."))
    line = curve[curve["route"] == "gate"]
    line, marks = (table.assign(cost=table["calls"] * price) for table in (line, marks))
    for column, (field, title, meaning) in zip(st.columns(len(panels), border=True), panels, strict=True):
        with column:
            frame.section(title, meaning)
            charts.show(_chart(line, marks, field, title), height=_HEIGHT + 50)


def _found(label: LabelSpec) -> str:
    return f"“{text.shorten(label.classes[1], 16)}” found" if label.kind == "binary" else "Rarer classes found"


def _chart(line: pd.DataFrame, marks: pd.DataFrame, field: str, title: str) -> charts.Spec:
    axis = {"format": ".1~%"}
    place = {
        "x": charts.amount(
            "calls",
            title="Calls",
            axis={"labelExpr": "datum.value ? format(datum.value, '~s') : 0", "tickCount": 4},
            scale={"nice": False, "padding": 10},
        ),
        "y": charts.amount(field, title=None, axis=axis, scale={"zero": False, "nice": False, "padding": 10}),
    }
    tooltip = [
        charts.amount("calls", title="Calls", format=","),
        charts.amount("cost", title="Cost", format=",.2f"),
        charts.amount(field, title=title, format=".1%"),
    ]
    plans = [*_MARKS.values(), _YOURS]
    legend = {"orient": "bottom", "columns": 2, "labelFontSize": 12, "columnPadding": 8}
    colours = [palette.LOCAL, palette.MUTED, palette.FEDERATED, palette.HOST]
    shapes = ["square", "triangle-up", "diamond", "circle"]
    layers: list[charts.Spec] = [
        {"mark": {"type": "line", "color": palette.ACCENT}, "encoding": place},
        {"mark": {"type": "circle", "opacity": 0, "size": 200}, "encoding": place | {"tooltip": tooltip}},
        {
            "data": {"values": marks[["Plan", "calls", "cost", field]].to_dict("records")},
            "mark": {"type": "point", "filled": True, "size": 130, "opacity": 1},
            "encoding": place
            | {
                "color": {"field": "Plan", "scale": {"domain": plans, "range": colours}, "legend": legend},
                "shape": {"field": "Plan", "scale": {"domain": plans, "range": shapes}, "legend": legend},
                "tooltip": [{"field": "Plan"}, *tooltip],
            },
        },
    ]
    if field == "hit_rate":
        # With nobody skipped there is no hit rate, and just before that its interval would flatten the line.
        line = line.dropna(subset="hit_rate_low")
        widest = 3 * float((line["hit_rate_high"] - line["hit_rate_low"]).median())
        narrow = [{"filter": f"datum.hit_rate_high - datum.hit_rate_low < {widest}"}]
        band = {"x": place["x"], "y": place["y"] | {"field": "hit_rate_low"}, "y2": {"field": "hit_rate_high"}}
        area = {"type": "area", "color": palette.ACCENT, "opacity": 0.16}
        layers.insert(0, {"transform": narrow, "mark": area, "encoding": band})
    return {"data": {"values": line}, "layer": layers}
