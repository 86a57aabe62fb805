"""The heat map of the host's columns and the tiles of the guests'. Sorting and drawing happen in the browser."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import streamlit as st
from msgspec.structs import replace

from vfl.ui import palette, text
from vfl.ui.features import choice

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.features import FeatureReport

_KEY, _ECHO = "picker", "picker_echo"
_JS, _CSS = (Path(__file__).with_name(f"picker.{kind}").read_text("utf-8") for kind in ("js", "css"))
_METHODS = [
    ("ANOVA", "ANOVA F: how far apart the outcomes' averages of the column are."),
    ("Chi²", "Chi-square: how unevenly the column's total falls among the outcomes."),
    ("Mutual info", "Mutual information: any link with the outcome, straight or not."),
    ("Trees", "Impurity importance: how much a forest of decision trees uses the column."),
    ("Shuffle", "Permutation importance: how much worse the forest does when the column is shuffled."),
    ("Average", "The mean of the five scores. The line runs from the lowest to the highest."),
]
_GRADES = ("none", "weak", "medium", "strong")
_IV_EDGES = (0.02, 0.1, 0.3)  # As customary in credit scoring.
_SHARE_EDGES = (0.004, 0.02, 0.06)  # What those amount to as a share of the label's variance, roughly.
_WIDE_SPREAD = 0.7


def grade(value: float, kind: str) -> str:
    return _GRADES[sum(value >= edge for edge in (_IV_EDGES if kind == "binary" else _SHARE_EDGES))]


def show(project: Project, rated: FeatureReport) -> None:
    def clicked() -> None:
        picked = st.session_state[_KEY]["picked"]
        if picked:
            st.session_state[_ECHO] = picked["click"]
            choice.change(project, lambda shown: replace(shown, columns=dict(picked["columns"])))

    draft = choice.current(project)
    data = _describe(project, rated, draft.reasons) | {
        "selected": list(draft.shown.columns.items()),
        "problem": draft.problem,
        "echo": st.session_state.get(_ECHO, 0),
    }
    # Registered on each run, because the registry belongs to the server and this module may outlive one.
    mount = st.components.v2.component("feature_picker", js=_JS, css=_CSS)
    mount(key=_KEY, data=data, on_picked_change=clicked)


def _describe(project: Project, rated: FeatureReport, reasons: dict[tuple[str, str], str]) -> dict[str, Any]:
    from vfl.features.redundancy import COPY

    dataset, colours = project.dataset, palette.parties(project.dataset)
    host, closest = dataset.host.name, rated.redundancy.closest_elsewhere()
    rows = [
        {"id": one.name, "scores": [*one.scores, one.average], "badge": badge, "reason": reasons.get((host, one.name))}
        for one, badge in zip(rated.host, _badges(rated), strict=True)
    ]
    tiles: dict[str, list[dict[str, Any]]] = {guest.name: [] for guest in dataset.guests}
    for one in rated.guests:
        _, twin, likeness = closest.get((one.guest, one.id), ("", "", 0.0))
        tiles[one.guest].append(
            {
                "id": one.id,
                "number": one.id.rpartition("-")[2],
                "value": one.iv,
                "grade": grade(one.iv, dataset.label.kind),
                "mark": "leak?" if one.leak else "copy" if likeness >= COPY else "",
                "twin": f"Most like “{twin}” ({likeness:.2f})" if twin else "",
                "reason": reasons.get((one.guest, one.id)),
            }
        )
    guests = [
        {
            "name": guest.name,
            "title": text.party(dataset, guest.name),
            "colour": colours[guest.name],
            "minimum": guest.min_columns,
            "tiles": tiles[guest.name],
        }
        for guest in dataset.guests
    ]
    return {
        "host": host,
        "colour": colours[host],
        "methods": _METHODS,
        "rows": rows,
        "guests": guests,
        "measure": rated.measure,
    }


def _badges(rated: FeatureReport) -> list[str]:
    """A column ranks high everywhere if each method puts it in the top third."""
    third = -(-len(rated.host) // 3)
    bars = [sorted(scores, reverse=True)[third - 1] for scores in zip(*(one.scores for one in rated.host), strict=True)]
    badges = []
    for one in rated.host:
        high = all(score >= bar and score > 0 for score, bar in zip(one.scores, bars, strict=True))
        mixed = max(one.scores) - min(one.scores) >= _WIDE_SPREAD
        badges.append("leak" if one.leak else "high" if high else "mixed" if mixed else "")
    return badges
