"""The charts of federated PCA."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vfl.ui import charts, palette, text

if TYPE_CHECKING:
    import pandas as pd

    from vfl.features.spectra import Comparison
    from vfl.project.pca import Pca
    from vfl.project.state import Dataset

MOST_SHOWN = 20


def variance(dataset: Dataset, pca: Pca) -> None:
    """A bar for each component, divided among the parties."""
    ratio = pca.explained_variance_ratio[:MOST_SHOWN]
    parts = [
        {
            "pattern": place + 1,
            "party": text.party(dataset, party),
            "order": order,
            "part": float(ratio[place] * shares[place]),
            "share": float(shares[place]),
            "whole": float(ratio[place]),
            "so_far": float(so_far),
        }
        for order, (party, shares) in enumerate(pca.shares.items())
        for place, so_far in enumerate(ratio.cumsum())
    ]
    bars = {
        "mark": {"type": "bar", "cornerRadiusEnd": 0},
        "encoding": {
            "y": charts.amount("part", title="Share of all variation", axis={"format": "%"}),
            "color": {"field": "party", "type": "nominal", "scale": charts.party_scale(dataset)},
            "order": {"field": "order"},
            "tooltip": [
                {"field": "pattern", "title": "Pattern"},
                {"field": "party", "title": "Party"},
                charts.amount("share", title="Its share of this pattern", format=".0%"),
                charts.amount("so_far", title="All patterns up to here", format=".0%"),
            ],
        },
    }
    totals = {
        "transform": [{"filter": {"field": "order", "equal": 0}}],
        "mark": {"type": "text", "dy": -8, "fontSize": 12, "color": charts.ink()},
        "encoding": {"y": charts.amount("whole"), "text": charts.amount("whole", format=".1%")},
    }
    title = "Pattern" if len(ratio) == len(pca.explained_variance_ratio) else f"The first {len(ratio)} patterns"
    x = {"field": "pattern", "type": "ordinal", "title": title, "axis": {"labelAngle": 0}, "scale": {"padding": 0.25}}
    charts.show({"data": {"values": parts}, "encoding": {"x": x}, "layer": [bars, totals]}, height=300)


def comparison(dataset: Dataset, compared: Comparison, *, by_party: bool) -> None:
    names, curves = list(compared.curves), list(compared.curves.values())
    colours = [palette.ACCENT] + [palette.MUTED] * (len(names) - 1)
    if by_party:
        alone = slice(len(names) - len(compared.isolated), None)
        names[alone] = [f"{text.party(dataset, party)} alone" for party in compared.isolated]
        colours[alone] = [palette.parties(dataset)[party] for party in compared.isolated]
    labels = [f"{curve[-1]:.0%}" + f" · bias {compared.bias(curve):.0%}" * (curve is not curves[0]) for curve in curves]
    charts.bars(names, [float(curve[-1]) for curve in curves], labels, colours)


def customers(dataset: Dataset, scores: pd.DataFrame) -> None:
    colour = charts.amount("label", scale={"scheme": "viridis"})
    if classes := list(dataset.label.classes):
        scale = {"domain": classes, "range": palette.outcomes(dataset.label, len(classes))}
        colour = {"field": "label", "type": "nominal", "scale": scale}
    spec = {
        "data": {"values": scores.round(3).to_dict("records")},
        "mark": {"type": "circle", "size": 18, "opacity": 0.6},
        "encoding": {
            "x": charts.amount("first", title="Pattern 1"),
            "y": charts.amount("second", title="Pattern 2"),
            "color": colour | {"legend": {"title": text.shorten(dataset.label.column), "titleOrient": "left"}},
        },
    }
    charts.show(spec, height=320)
