"""Why each partner gets what it gets: two charts, and the full working."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import streamlit as st

from vfl.incentives.terms import RULE_TITLES
from vfl.incentives.wording import method
from vfl.ui import charts, frame, palette, text

if TYPE_CHECKING:
    from vfl.incentives.rounds import Round
    from vfl.project.state import Dataset

_FAIR, _LEFT_OUT = "Fair share (Shapley)", "Lost if it alone left"
_ROW_PIXELS, _FRAME_PIXELS = 52, 96


def show(dataset: Dataset, paid: Round) -> None:
    height = _FRAME_PIXELS + _ROW_PIXELS * len(paid.awards)
    left, right = st.columns(2, gap="large")
    with left:
        frame.section(
            "How much each partner helps",
            "The share of your model's error that it removes, on customers held back from training. "
            "Anything left of the dashed line could be luck.",
        )
        charts.show(_contributions(dataset, paid), height=height, alt="Each partner's contribution")
    with right:
        frame.section(
            "What each rule would pay",
            "In proportion follows each partner's score. By rank pays part of the budget by position and "
            "the rest equally, so it also pays one that adds nothing.",
        )
        charts.show(_rules(dataset, paid), height=height, alt="Each partner's tokens under both rules")
    frame.notes(
        [
            f"{text.party(dataset, guest)} helps, but its computing costs {text.number(award.cost)} tokens, more than "
            "its reward. It may leave unless you raise the budget."
            for guest, award in paid.awards.items()
            if award.verdict == "keep" and award.utility < 0
        ]
    )
    with st.expander("The full working", icon=":material/calculate:"):
        _working(dataset, paid)


def _contributions(dataset: Dataset, paid: Round) -> charts.Spec:
    valuation = paid.valuation
    unit, rows = valuation.loss_alone or 1.0, []
    for guest in paid.awards:
        worth = valuation.guests[guest]
        for measure, value, margin in ((_FAIR, worth.shapley, worth.margin), (_LEFT_OUT, worth.leave_one_out, 0.0)):
            bounds = {"low": (value - margin) / unit, "high": (value + margin) / unit}
            bounds["end"] = max(value + margin, valuation.noise_floor) / unit
            rows.append({"Partner": text.party(dataset, guest), "Measure": measure, "value": value / unit} | bounds)
    spec = _paired_bars(dataset, rows, [_FAIR, _LEFT_OUT], "Error removed", ".1%", "~%")
    ink = {"color": charts.ink(), "strokeWidth": 1.5}
    spec["layer"].append(
        {
            "data": {"values": [{"floor": valuation.noise_floor / unit}]},
            "mark": {"type": "rule", "strokeDash": [4, 3], **ink},
            "encoding": {"x": {"field": "floor", "type": "quantitative"}},
        }
    )
    if not valuation.is_exact:
        place = {name: spec["layer"][0]["encoding"][name] for name in ("y", "yOffset")}
        span = {"x": {"field": "low", "type": "quantitative"}, "x2": {"field": "high"}}
        spec["layer"].append({"mark": {"type": "rule", **ink}, "encoding": place | span})
    return spec


def _rules(dataset: Dataset, paid: Round) -> charts.Spec:
    titles = {rule: title + " (chosen)" * (rule == paid.terms.rule) for rule, title in RULE_TITLES.items()}
    rows = [
        {"Partner": text.party(dataset, guest), "Measure": titles[rule], "value": tokens, "end": tokens}
        for guest, award in paid.awards.items()
        for rule, tokens in award.offers.items()
    ]
    chosen_first = sorted(titles, key=lambda rule: rule != paid.terms.rule)
    return _paired_bars(dataset, rows, [titles[rule] for rule in chosen_first], "Tokens", ",d", ",~f")


def _paired_bars(
    dataset: Dataset, rows: list[dict[str, Any]], measures: list[str], title: str, label: str, tick: str
) -> charts.Spec:
    """A solid and a pale bar for each partner, in its colour. A label starts at the row's `end`."""
    partners = list(dict.fromkeys(row["Partner"] for row in rows))
    place = {
        "y": {
            "field": "Partner",
            "type": "nominal",
            "title": None,
            "axis": {"labelLimit": 130, "labelPadding": 8},
            "scale": {"domain": partners, "paddingInner": 0.3},
        },
        "yOffset": {"field": "Measure", "scale": {"domain": measures, "paddingInner": 0.1}},
    }
    value = {"field": "value", "type": "quantitative"}
    scale = {"domainMax": 1.2 * max(row["end"] for row in rows) or 1, "nice": False}
    bars = place | {
        "x": value | {"title": title, "axis": {"format": tick, "grid": False, "tickCount": 4}, "scale": scale},
        "color": {"field": "Partner", "scale": charts.party_scale(dataset), "legend": None},
        "opacity": {
            "field": "Measure",
            "scale": {"domain": measures, "range": [1, 0.42]},
            "legend": {"symbolFillColor": palette.MUTED, "symbolType": "square", "symbolStrokeWidth": 0},
        },
        "tooltip": [{"field": "Partner"}, {"field": "Measure"}, value | {"title": title, "format": label}],
    }
    labels = {
        "mark": charts.bar_label(),
        "encoding": place | {"x": {"field": "end", "type": "quantitative"}, "text": value | {"format": label}},
    }
    return {"data": {"values": rows}, "layer": [{"mark": "bar", "encoding": bars}, labels]}


def _working(dataset: Dataset, paid: Round) -> None:
    valuation, rows = paid.valuation, []
    for guest, award in paid.awards.items():
        worth, effort = valuation.guests[guest], award.effort
        rows.append(
            {
                "Partner": text.party(dataset, guest),
                "Shapley value": f"{worth.shapley:z.4f}" + f" ± {worth.margin:.4f}" * (not valuation.is_exact),
                "Left out": f"{worth.leave_one_out:z.4f}",
                "Performance": f"{award.performance:.3f}",
                "ε": "no noise" if effort.epsilon is None else text.number(effort.epsilon),
                "Privacy": f"{award.privacy:.3f}",
                "Score": f"{award.score:.3f}",
                "Reward": f"{award.reward:,}",
                "CPU": f"{effort.cpu_seconds:.2f} s",
                "Memory": text.size(effort.memory_bytes),
                "Cost": f"{award.cost:,.1f}",
                "Utility": f"{award.utility:z,.1f}",
            }
        )
    st.dataframe(rows, hide_index=True, alt="Each step from contribution to reward")
    frame.notes(method(paid, "partner"))
