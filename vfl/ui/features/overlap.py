"""Which columns repeat each other across parties."""

from __future__ import annotations

from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import charts, frame, palette, text

if TYPE_CHECKING:
    from vfl.project.features import FeatureReport
    from vfl.project.state import Dataset

_MOST_ON_AN_AXIS = 40
_PAIRS_LISTED = 8


def show(dataset: Dataset, rated: FeatureReport) -> None:
    from vfl.features.redundancy import COPY

    redundancy, host = rated.redundancy, dataset.host.name
    closest = {key: twin for key, twin in redundancy.closest_elsewhere().items() if key[0] != host}
    if not closest:
        frame.section("Nothing to compare", "It takes usable columns at two parties or more.")
        return
    ranked = sorted(closest, key=lambda key: -closest[key][2])
    copies = sum(likeness >= COPY for _, _, likeness in closest.values())
    frame.section(
        f"{text.count(copies, 'partner column')} {'copies' if copies == 1 else 'copy'} what another party holds"
        if copies
        else "No partner column is a copy of what another party holds",
        f"Likeness runs from 0 (unrelated) to 1 (the same facts). From {COPY} up, a column counts as a copy.",
    )
    grid, pairs = st.columns([2, 1], gap="large")
    with grid:
        _grid(dataset, rated, ranked[:_MOST_ON_AN_AXIS])
    with pairs:
        st.markdown("**The most alike pairs**")
        listed = [(id, closest[party, id][1], closest[party, id][2]) for party, id in ranked[:_PAIRS_LISTED]]
        st.dataframe(
            dict(zip(("Partner column", "Is most like", "Likeness"), zip(*listed, strict=True), strict=True)),
            column_config={"Likeness": st.column_config.NumberColumn(format="%.2f")},
            hide_index=True,
        )
        st.caption(
            f"Measured on {redundancy.rows:,} customers, without their outcomes, under "
            f"{'encryption' if redundancy.protection == 'paillier' else 'secret sharing'}. You see rounded "
            "totals, and your partners see nothing."
        )


def _grid(dataset: Dataset, rated: FeatureReport, shown: list[tuple[str, str]]) -> None:
    redundancy, host = rated.redundancy, dataset.host.name
    holders = list(dict.fromkeys(party for party, _ in redundancy.columns))
    against = holders[0]
    if len(holders) > 2:
        titles = {party: text.literal(text.party(dataset, party)) for party in holders}
        against = st.segmented_control(
            "Compare with the columns of",
            holders,
            default=against,
            required=True,
            format_func=titles.__getitem__,
            key="against",
        )
    across = [place for place, key in enumerate(redundancy.columns) if key in shown and key[0] != against]
    down = [place for place, key in enumerate(redundancy.columns) if key[0] == against]
    if against != host:
        across += [place for place, key in enumerate(redundancy.columns) if key[0] == host][:_MOST_ON_AN_AXIS]
    likeness = redundancy.likeness[:, across]
    down = sorted(down, key=lambda place: -likeness[place].max(initial=0))[:_MOST_ON_AN_AXIS]
    cells = [
        {"down": redundancy.columns[row][1], "across": redundancy.columns[column][1], "likeness": value}
        for row in down
        for column, value in zip(across, likeness[row].tolist(), strict=True)
    ]
    axis = {
        "ticks": False,
        "domain": False,
        "labelOverlap": False,
        "labelFontSize": 11,
        "labelFlush": False,
        "labelLimit": 150,
    }
    names = {"type": "nominal", "sort": None, "title": None}
    shade = {"domain": [0, 1], "range": ["rgba(108,104,228,0.04)", palette.ACCENT], "interpolate": "rgb"}
    spec = {
        "data": {"values": cells},
        "mark": {"type": "rect", "cornerRadius": 2},
        "encoding": {
            "x": names | {"field": "across", "axis": axis | {"labelAngle": -60}, "scale": {"paddingInner": 0.08}},
            "y": names | {"field": "down", "axis": axis, "scale": {"paddingInner": 0.08}},
            "color": charts.amount("likeness", scale=shade, legend={"orient": "right", "gradientLength": 120}),
            "tooltip": [
                {"field": "across", "title": "Column"},
                {"field": "down", "title": "Compared with"},
                charts.amount("likeness", title="Likeness", format=".2f"),
            ],
        },
    }
    charts.show(spec, height=max(240, 110 + 19 * len(down)))
    if len(shown) == _MOST_ON_AN_AXIS or len(down) == _MOST_ON_AN_AXIS:
        st.caption(f"Up to {_MOST_ON_AN_AXIS} columns of each side are shown: the most alike ones.")
