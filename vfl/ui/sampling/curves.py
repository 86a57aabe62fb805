"""The two curves under the explorer: how many rows are enough, and how many clusters."""

import numpy as np
import streamlit as st

from vfl.features.clusters import Clusters
from vfl.sampling.learning import LearningCurve
from vfl.ui import charts, frame, palette, text
from vfl.ui.charts import Spec

_HEIGHT = 230
_LEAST_SPAN = 0.05  # So that a flat curve looks flat.
_LINE: Spec = {"type": "line", "color": palette.ACCENT, "point": {"color": palette.ACCENT, "size": 36}}


def learning(curve: LearningCurve, sampled: int) -> None:
    metric, rows = text.METRIC_TITLES[curve.metric], curve.rows
    verdict = "Your own columns tell too little to say."
    if curve.enough:
        verdict = f"From about {curve.enough:,} rows, a model on your own columns hardly improves."
    frame.section("How many rows are enough?", f"{verdict} Partners' columns and boosted trees can need more.")
    table = {"rows": rows, "mean": curve.scores.mean(axis=0), "low": curve.scores.min(axis=0)}
    table["high"] = curve.scores.max(axis=0)
    lowest = float(min(curve.scores.min(), curve.scores.max() - _LEAST_SPAN))
    ticks = [int(tick) for power in range(1, 6) for tick in (10**power, 3 * 10**power) if rows[0] <= tick <= rows[-1]]
    x = charts.amount(
        "rows",
        title="Random training rows",
        scale={"type": "log", "nice": False},
        axis={"values": ticks, "format": ",", "grid": False},
    )
    y = charts.amount("mean", title=f"{metric} on customers held back", scale={"zero": False, "domainMin": lowest})
    tooltip = [charts.amount("rows", title="Rows", format=","), charts.amount("mean", title=metric, format=".3f")]
    layers: list[Spec] = [
        {
            "mark": {"type": "area", "color": palette.ACCENT, "opacity": 0.15},
            "encoding": {"x": x, "y": y | {"field": "low"}, "y2": {"field": "high"}},
        },
        {"mark": _LINE, "encoding": {"x": x, "y": y, "tooltip": tooltip}},
    ]
    if rows[0] <= sampled < rows[-1]:
        layers += _marker(sampled, "Your sample", on_left=sampled**2 > rows[0] * rows[-1])
    values = {name: column.tolist() for name, column in table.items()}
    charts.show({"data": {"values": values}, "layer": layers}, height=_HEIGHT + 70)
    st.caption(f"{text.METRIC_MEANINGS[curve.metric]} The band spans {len(curve.scores)} random draws.")


def elbow(clusters: Clusters) -> None:
    frame.section(
        "How many clusters?", f"The curve bends at {clusters.elbow}: past this elbow, another cluster explains little."
    )
    counts = np.arange(1, len(clusters.spread) + 1)
    x = charts.amount("k", title="Clusters", scale={"nice": False, "zero": False}, axis={"format": "d", "grid": False})
    y = charts.amount("spread", title="Variation left inside", axis={"format": "%"})
    tooltip = [charts.amount("k", title="Clusters"), charts.amount("spread", title="Variation left", format=".0%")]
    layers = [{"mark": _LINE, "encoding": {"x": x, "y": y, "tooltip": tooltip}}]
    layers += _marker(clusters.elbow, "Elbow", top=True)
    if len(clusters) != clusters.elbow:
        layers += _marker(len(clusters), "In use")
    values = {"k": counts.tolist(), "spread": clusters.spread.tolist()}
    charts.show({"data": {"values": values}, "layer": layers}, height=_HEIGHT)


def _marker(at: int, words: str, *, top: bool = False, on_left: bool = False) -> list[Spec]:
    once: Spec = {"transform": [{"sample": 1}], "encoding": {"x": {"datum": at}}}
    label = charts.bar_label() | {"text": words, "y": 8 if top else {"expr": "height - 10"}}
    return [
        once | {"mark": charts.REFERENCE},
        once | {"mark": label | ({"align": "right", "dx": -6} if on_left else {})},
    ]
