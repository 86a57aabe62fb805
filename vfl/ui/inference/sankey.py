"""The nearest-row rule as a Sankey diagram, laid out here so that no label overlaps another."""

import numpy as np
import pandas as pd
import streamlit as st

from vfl.data.labels import LabelSpec
from vfl.inference.flows import Flows
from vfl.ui import charts, frame, palette, text

_VERDICTS = ["Local is enough", "Needs the partners"]
_COLOURS = [palette.LOCAL, palette.FEDERATED]
_GAP = 0.055  # Between nodes, as a share of all customers: room for a line of text.
_NODE = 0.018  # Half a node's width, in columns.
_HEIGHT = 440


def show(flows: Flows, label: LabelSpec) -> None:
    skipped, asked = flows.counts[-1].sum(axis=(0, 1))
    is_chosen = st.session_state.get("route") == "nearest"
    with st.expander("How the similar-customer rule decides", is_chosen, icon=":material/account_tree:"):
        frame.section(
            f"It skips {text.percent(skipped / (skipped + asked))} of the calls",
            "Each new customer is matched with the most similar past one. The answer of your own (local) model is "
            "kept only if that customer's actual outcome, local answer and answer with the partners (federated) all "
            "equal it. Groups hold similar customers, and a band's width is a number of new customers.",
        )
        first = "Actual · local · federated" if label.kind == "binary" else "Who was right"
        charts.show(_chart(flows, [first, "Similar past customers", "New customers", "Verdict"]), height=_HEIGHT)


def layout(flows: Flows) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The nodes, and four points along each band. Heights are shares of all customers."""
    total = flows.counts[0].sum()
    sizes = [flows.counts[0].sum(axis=(1, 2)), *(counts.sum(axis=(0, 2)) for counts in flows.counts)]
    names, tops, nodes = [*flows.columns[:-1], _VERDICTS], [], []
    for x, size in enumerate(sizes):
        room = size / total + _GAP * (size > 0)
        tops.append(room.cumsum() - room - (room.sum() - _GAP) / 2)
        nodes += [(x, name, n, top, top + n / total) for name, n, top in zip(names[x], size, tops[x], strict=True) if n]
    bands = []
    for x, counts in enumerate(flows.counts):
        leaving, arriving = tops[x].copy(), tops[x + 1].copy()
        # Each verdict's bands lie together, so a colour can be followed across the page.
        for verdict, source, target in np.argwhere(counts.transpose(2, 0, 1)):
            n = counts[source, target, verdict]
            band = f"{x} {verdict} {source} {target}", names[x][source], names[x + 1][target], _VERDICTS[verdict], n
            path = (
                (_NODE, leaving[source]),
                (0.4, leaving[source]),
                (0.6, arriving[target]),
                (1 - _NODE, arriving[target]),
            )
            bands += [(*band, x + along, top, top + n / total) for along, top in path]
            leaving[source] += n / total
            arriving[target] += n / total
    return (
        pd.DataFrame(nodes, columns=["x", "Name", "Customers", "top", "bottom"]),
        pd.DataFrame(bands, columns=["band", "From", "To", "Verdict", "Customers", "x", "top", "bottom"]),
    )


def _chart(flows: Flows, headings: list[str]) -> charts.Spec:
    nodes, bands = layout(flows)
    last, highest = nodes["x"] == len(headings) - 1, nodes["top"].min()
    nodes = nodes.assign(
        left=nodes["x"] - _NODE,
        right=nodes["x"] + _NODE,
        middle=(nodes["top"] + nodes["bottom"]) / 2,
        label=nodes["Name"] + np.where(last, "\n", " ") + nodes["Customers"].map("({:,})".format),
        colour=nodes["Name"].map(dict(zip(_VERDICTS, _COLOURS, strict=True))).fillna(charts.ink()),
    )
    x_scale = {"domain": [-0.85, 3.65], "nice": False}
    y_scale = {"domain": [highest - 0.12, nodes["bottom"].max() + 0.03], "nice": False, "reverse": True}

    def at(x: str, y: str) -> charts.Spec:
        return {
            "x": charts.amount(x, axis=None, scale=x_scale),
            "y": charts.amount(y, axis=None, scale=y_scale, stack=None),
        }

    def labels(shown: pd.DataFrame, x: str, **style: object) -> charts.Spec:
        mark = {"type": "text", "fontSize": 13, "color": charts.ink(), "lineBreak": "\n", "limit": 170, **style}
        return {
            "data": {"values": shown.to_dict("records")},
            "mark": mark,
            "encoding": at(x, "middle") | {"text": {"field": "label"}},
        }

    customers = charts.amount("Customers", format=",")
    titles = pd.DataFrame({"x": [-0.3, 1, 2, 3.1], "middle": highest - 0.08, "label": headings})
    layers = [
        {
            "mark": {"type": "area", "interpolate": "basis", "opacity": 0.36},
            "encoding": at("x", "top")
            | {
                "y2": {"field": "bottom"},
                "detail": {"field": "band"},
                "color": {"field": "Verdict", "scale": {"domain": _VERDICTS, "range": _COLOURS}, "legend": None},
                "tooltip": [{"field": "From"}, {"field": "To"}, {"field": "Verdict"}, customers],
            },
        },
        {
            "data": {"values": nodes.to_dict("records")},
            "mark": "rect",
            "encoding": at("left", "top")
            | {
                "x2": {"field": "right"},
                "y2": {"field": "bottom"},
                "fill": {"field": "colour", "scale": None},
                "tooltip": [{"field": "Name"}, customers],
            },
        },
        labels(nodes[nodes["x"] == 0], "left", align="right", dx=-6),
        labels(nodes[nodes["x"] > 0], "right", align="left", dx=6, fontWeight=600),
        labels(titles, "x", fontWeight=700),
    ]
    return {"data": {"values": bands}, "layer": layers}
