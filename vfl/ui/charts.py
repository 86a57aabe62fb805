"""Chart defaults. The theme supplies fonts and axis colours, so a chart reads on light and on dark."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import streamlit as st

from vfl.ui import palette, text

if TYPE_CHECKING:
    from vfl.project.state import Dataset

Spec = dict[str, Any]

_CONFIG: Spec = {
    "axis": {"labelLimit": 220, "titleFontSize": 12, "titlePadding": 8, "labelPadding": 6, "tickCount": 5},
    "legend": {"orient": "top", "title": None, "labelLimit": 220, "labelFontSize": 13, "symbolOpacity": 1, "offset": 6},
    "bar": {"cornerRadiusEnd": 3},
    "line": {"strokeWidth": 2.5},
    "view": {"stroke": None},
}
_PADDING = {"left": 2, "top": 4, "right": 8, "bottom": 2}
MODEL_SCALE: Spec = {"domain": ["Your data alone", "With partners"], "range": [palette.LOCAL, palette.FEDERATED]}
REFERENCE: Spec = {"type": "rule", "color": palette.MUTED, "strokeDash": [3, 4], "opacity": 0.7}


def ink() -> str:
    """The colour for text marks, which the theme does not reach. Charts are SVG, so it follows the page's."""
    return "currentColor"


def amount(field: str, **options: Any) -> Spec:
    return {"field": field, "type": "quantitative", **options}


def rows(field: str) -> Spec:
    """Names down the side, in the order given."""
    axis = {"ticks": False, "domain": False, "labelFontSize": 13, "labelLimit": 130, "labelOverlap": False}
    return {"field": field, "type": "nominal", "sort": None, "title": None, "axis": axis}


def bar_label() -> Spec:
    return {"type": "text", "align": "left", "dx": 6, "fontSize": 13, "color": ink()}


def bars(names: list[str], values: Sequence[float], labels: list[str], colours: list[str]) -> None:
    """Horizontal bars, each with its label at the end."""
    table = {"name": names, "value": list(values), "label": labels, "colour": colours}
    tooltip = [{"field": "name", "title": "Name"}, {"field": "label", "title": "Value"}]
    spec = {
        "data": {"values": table},
        "encoding": {
            "y": rows("name"),
            "x": amount("value", axis=None, scale={"domainMax": 1.25 * max(values, default=0) or 1}),
            "tooltip": tooltip,
        },
        "layer": [
            {"mark": {"type": "bar", "size": 24}, "encoding": {"color": {"field": "colour", "scale": None}}},
            {"mark": bar_label(), "encoding": {"text": {"field": "label"}}},
        ],
    }
    show(spec, height=max(120, 34 * len(names)))


def party_shares(dataset: Dataset, shares: dict[str, float]) -> None:
    """A bar in its colour for each party that has features, the host first."""
    colours = palette.parties(dataset)
    parties = [party.name for party in dataset.parties if party.columns and party.name in shares]
    names, values = [text.party(dataset, party) for party in parties], [shares[party] for party in parties]
    bars(names, values, [*map(text.percent, values)], [colours[party] for party in parties])


def party_scale(dataset: Dataset) -> Spec:
    """A colour scale over `text.party` names."""
    colours = palette.parties(dataset)
    return {"domain": [text.party(dataset, name) for name in colours], "range": list(colours.values())}


def show(spec: Spec, *, height: int, alt: str | None = None) -> None:
    """Draw a Vega-Lite dictionary, which is much faster than building an Altair chart."""
    st.vega_lite_chart({"padding": _PADDING} | spec | {"config": _CONFIG}, width="stretch", height=height, alt=alt)
