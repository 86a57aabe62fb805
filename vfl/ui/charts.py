"""Chart defaults. The theme supplies fonts and axis colours, so a chart reads on light and on dark."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import streamlit as st

from vfl.ui import palette, text

if TYPE_CHECKING:
    from vfl.project.state import Dataset

Spec = dict[str, Any]

_CONFIG: Spec = {
    "axis": {"labelLimit": 220, "labelFontSize": 12, "titleFontSize": 12, "titlePadding": 10, "tickCount": 5},
    "legend": {"orient": "top", "title": None, "labelLimit": 220, "labelFontSize": 13, "symbolOpacity": 1},
    "bar": {"cornerRadiusEnd": 3},
    "line": {"strokeWidth": 2.5},
    "view": {"stroke": None},
}
MODEL_SCALE: Spec = {"domain": ["Your data alone", "With partners"], "range": [palette.LOCAL, palette.FEDERATED]}


def party_scale(dataset: Dataset) -> Spec:
    """A colour scale over `text.party` names; in Altair, `alt.Scale(**party_scale(dataset))`."""
    colours = palette.parties(dataset)
    return {"domain": [text.party(dataset, name) for name in colours], "range": list(colours.values())}


def show(chart: Any, *, height: int | None = None, **options: Any) -> Any:
    """Draw an Altair chart or, much faster, a Vega-Lite dictionary. `options` go to Streamlit."""
    if height:
        options["height"] = height
    if isinstance(chart, dict):
        return st.vega_lite_chart(chart | {"config": _CONFIG}, width="stretch", **options)
    styled = chart.copy(deep=False)
    styled.config = _CONFIG
    return st.altair_chart(styled, width="stretch", **options)
