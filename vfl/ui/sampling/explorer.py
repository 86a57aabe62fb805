"""The live figures, the map of clusters and the ring bars: one browser component, drawn by the files in web/."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from vfl.data.labels import LabelSpec
from vfl.project import Project
from vfl.project.sampling import Sample
from vfl.sampling import layout
from vfl.sampling.overview import Overview
from vfl.ui import palette, text

KEY = "explorer"

_WEB = Path(__file__).parent / "web"
_SCRIPTS = ("draw.js", "glyphs.js", "rates.js", "explorer.js")
_RADAR_AXES, _MOST_FEATURES = 24, 120
_STEPS_SHOWN = 12

Json = dict[str, Any]


def show(project: Project, history: list[Sample], seconds: Callable[[int], float], on_edit: Callable[[], None]) -> None:
    """`on_edit` finds the change in `st.session_state[KEY].edit`: the atlas's id, rates by cluster, and a share."""
    overview, label = project.clusters(), project.dataset.label
    data: Json = {"cards": _cards(history, seconds), "atlas": None, "rates": history[-1].rates.tolist()}
    if overview.has_features:
        data["atlas"] = _atlas(overview, label)
        data["keptDots"] = project.sampled(history[-1])[: len(overview.layout.dots)].tolist()
    css, js = _sources()
    mount = st.components.v2.component("vfl_sampling", html='<div class="explorer"></div>', css=css, js=js)
    mount(key=KEY, data=data, on_edit_change=on_edit)


def atlas_id(overview: Overview) -> str:
    return overview.atlas.fingerprint.hex()[:16]


@cache
def _sources() -> tuple[str, str]:
    return (_WEB / "explorer.css").read_text("utf-8"), "\n".join((_WEB / name).read_text("utf-8") for name in _SCRIPTS)


def _cards(history: list[Sample], seconds: Callable[[int], float]) -> list[Json]:
    steps, everyone = history[-_STEPS_SHOWN:], history[0]

    def card(name: str, title: str, values: list[Any], spell: Callable[[float], str], note: str) -> Json:
        spelled = ["–" if value is None else spell(value) for value in values]
        points = [
            {"value": value, "text": f"{step.action}: {words}"}
            for step, value, words in zip(steps, values, spelled, strict=True)
        ]
        return {"name": name, "title": title, "value": spelled[-1], "note": note, "history": points}

    variety = "Needs features of your own" if everyone.diversity is None else "How unlike the rows are, 0 to 1"
    times = [None if step.problem else seconds(step.rows) for step in steps]
    return [
        card("rows", "Rows", [step.rows for step in steps], "{:,}".format, f"of {everyone.rows:,} training rows"),
        card(
            "homogeneity", "Homogeneity", [s.homogeneity for s in steps], "{:.2f}".format, "Mix of outcomes: 2 is even"
        ),
        card("diversity", "Diversity", [step.diversity for step in steps], "{:.2f}".format, variety),
        card(
            "time",
            "Training time",
            times,
            text.duration,
            f"Estimated; {text.duration(seconds(everyone.rows))} on all rows",
        ),
    ]


def _atlas(overview: Overview, label: LabelSpec) -> Json:
    places, features, sizes = overview.layout, overview.features, overview.sizes
    peaks = np.array([feature.distances.max() for feature in features])
    ranks = np.argsort(np.argsort(-peaks, kind="stable"))
    shares = overview.mix.sum(axis=0) / sizes.sum()
    colours = palette.outcomes(label, len(shares))
    return {
        "id": atlas_id(overview),
        "label": label.column,
        "width": layout.WIDTH,
        "height": layout.HEIGHT,
        "farthest": max(float(peaks.max()), 0.1),
        "featureCount": len(features),
        "dots": places.dots.astype(float).round(3).tolist(),
        "outcomes": [
            {"name": name, "colour": colour, "share": float(share)}
            for name, colour, share in zip(overview.outcomes.names, colours, shares, strict=True)
        ],
        "clusters": [
            {
                "x": float(places.centres[index, 0]),
                "y": float(places.centres[index, 1]),
                "radius": float(places.radii[index]),
                "rows": int(size),
                "mix": overview.mix[index].tolist(),
                "rings": overview.atlas.sizes[index].tolist(),
                "sentence": overview.sentences[index],
            }
            for index, size in enumerate(sizes)
        ],
        "features": [
            {
                "name": feature.name,
                "onRadar": bool(rank < _RADAR_AXES),
                "distances": feature.distances.round(3).tolist(),
                "bars": feature.bars,
                "counts": feature.counts.tolist(),
                "ends": feature.ends,
            }
            for feature, rank in zip(features, ranks, strict=True)
            if rank < _MOST_FEATURES
        ],
    }
