"""The features page, from top to bottom."""

from __future__ import annotations

from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import frame, jobs, text
from vfl.ui.features import choice, options, overlap, patterns, picker

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.features import FeatureReport
    from vfl.project.state import Dataset

_UNASKED_SECONDS = 10  # A longer job waits for a click.


def show(project: Project) -> None:
    if not project.has_features:
        _rate(project)
        return
    rated = project.features()
    _finding(project.dataset, rated)
    _figures(project, rated)
    columns, repeats, joint = st.tabs(
        ["Choose columns", "What repeats", "Joint patterns (PCA)"], key="features_tab", on_change="rerun"
    )
    if columns.open:
        with columns:
            choice.shortcuts(project)
            picker.show(project, rated)
            frame.notes(rated.notes)
    if repeats.open:
        with repeats:
            overlap.show(project.dataset, rated)
    if joint.open:
        with joint, frame.explained():
            patterns.show(project)


def _rate(project: Project) -> None:
    frame.finding(
        "Find out which columns are worth keeping",
        "Your own columns are rated five ways. Your partners' are rated in secret: they never see an outcome, and you "
        "never see a column's name or values.",
        tone="plain",
    )
    title, seconds = "Rating every column", project.estimate_features()
    if seconds <= _UNASKED_SECONDS:
        jobs.ensure("rate", title, project.features, seconds=seconds)
        return
    protection = options.protection(project.dataset, "rate_protection", "paillier")
    seconds = project.estimate_features(protection)
    jobs.button("Rate the columns", "rate", title, lambda: project.features(protection=protection), seconds=seconds)


def _finding(dataset: Dataset, rated: FeatureReport) -> None:
    label = text.shorten(dataset.label.column)
    if leaks := sorted(id for party, id in rated.leaks if id in rated.selection.columns.get(party, [])):
        frame.finding(
            f"“{text.shorten(leaks[0])}” may give the answer away",
            f"Alone, it all but decides “{label}”. Such a column is usually recorded after the outcome, and makes a "
            "model look far better than it is. Leave it out, unless you know it when you score a customer.",
            tone="warning",
        )
        return
    own = f"Your own best column is “{text.shorten(rated.host[0].name)}”. " if rated.host else ""
    best = max(rated.guests, key=lambda feature: feature.iv, default=None)
    if best is None or picker.grade(best.iv, dataset.label.kind) == "none":
        frame.finding(f"No partner column tells much about “{label}” by itself", own, tone="plain")
        return
    useful = sum(picker.grade(feature.iv, dataset.label.kind) in ("medium", "strong") for feature in rated.guests)
    frame.finding(
        f"{text.party(dataset, best.guest)} has the partner column that tells most about “{label}”",
        f"{own}Of {text.count(len(rated.guests), 'partner column')}, {useful} "
        f"{'carries' if useful == 1 else 'carry'} a clear signal. Columns often repeat each other, so fewer may do.",
    )


def _figures(project: Project, rated: FeatureReport) -> None:
    selection, full = rated.selection, project.full_selection()
    bought = sum(map(len, selection.guests.values()))
    seconds, at_most = project.estimate(selection).seconds, project.estimate(full).seconds
    if selection.components:
        timing = f"on {text.count(selection.components, 'joint pattern')} of these columns"
    else:
        timing = "with every column" if selection == full else f"{text.duration(at_most)} with every column"
    frame.figures(
        [
            ("Your columns", f"{len(selection.host)} of {len(rated.host)}", "selected for the model"),
            (
                "Partner columns",
                f"{bought} of {len(rated.guests)}",
                f"from {text.count(len(selection.guests), 'partner')}",
            ),
            ("Estimated training time", text.duration(seconds), timing),
        ]
    )
