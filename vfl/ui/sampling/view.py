"""The sampling page, from top to bottom. Changes are saved in callbacks, so each takes one run of the page."""

from collections.abc import Callable
from functools import cache, partial

import streamlit as st

from vfl.errors import VflError
from vfl.project import Project
from vfl.project.sampling import Sample
from vfl.sampling.limits import Limits
from vfl.sampling.overview import Overview
from vfl.sampling.rings import DEFAULT_SHARE
from vfl.ui import frame, jobs, session, text
from vfl.ui.desk import explain
from vfl.ui.sampling import curves, explorer

_REFUSAL = "vfl_sampling_refusal"
_CELLS_PER_SECOND = 8e6
_INSTANT_CELLS = 600_000  # Up to this many rows × features, clustering is quicker than showing its progress.


def show(project: Project) -> None:
    if not _ready(project):
        return
    overview, history, limits = project.clusters(), project.samples(), project.sample_limits()
    seconds = cache(lambda rows: project.estimate(rows=rows).seconds)
    _finding(project, overview, history, limits, seconds)
    with st.container(key="sampling_actions"):
        _actions(project, overview, history, limits)
        if refusal := st.session_state.pop(_REFUSAL, None):
            st.error(text.literal(refusal), icon=":material/error:")
    explorer.show(project, history, seconds, partial(_attempt, lambda: _apply_edit(project)))
    if overview.has_features:
        left, right = st.columns(2, gap="large")
        with left:
            curves.learning(project.learning_curve(), history[-1].rows)
        with right:
            _cluster_count(project, overview)
    with st.expander("Your steps, and expert settings", icon=":material/tune:", type="compact"):
        _steps(history)
        st.number_input(
            "Seed",
            0,
            2**32 - 1,
            history[-1].seed,
            key="sample_seed",
            width=180,
            help="The same rates and seed always give the same rows. It applies from your next step.",
        )


def _ready(project: Project) -> bool:
    host = project.selection.host
    cells = project.dataset.training_rows * len(host)
    if cells <= _INSTANT_CELLS:
        return True

    def prepare() -> bool:
        overview = project.clusters()
        return bool(overview.layout and overview.sentences and project.samples() and project.learning_curve())

    inputs, seconds = (host, project.cluster_count), 1 + cells / _CELLS_PER_SECOND
    return bool(jobs.ensure("clusters", "Grouping similar customers", prepare, seconds=seconds, inputs=inputs))


def _finding(
    project: Project, overview: Overview, history: list[Sample], limits: Limits, seconds: Callable[[int], float]
) -> None:
    sample, total = history[-1], limits.total
    if sample.problem:
        in_use = next(step for step in reversed(history) if not step.problem).rows
        meanwhile = f"Meanwhile, training keeps to {'all' if in_use == total else 'the earlier'} {in_use:,} rows."
        if sample.rows:
            frame.finding("This sample cannot train yet", f"{sample.problem} {meanwhile}", tone="warning")
        else:
            frame.finding("The sample is empty", f"Click a cluster and raise its bars. {meanwhile}", tone="plain")
    elif sample.rows < total:
        takes, at_most = text.about(seconds(sample.rows)), text.about(seconds(total))
        saving = "much as for all" if takes == at_most else f"against {at_most} for all"
        frame.finding(
            f"Training will use {sample.rows:,} of {total:,} rows ({text.percent(sample.rows / total)})",
            f"That takes {takes}, {saving}. "
            f"The model is still checked on all {project.dataset.validation_rows:,} customers held back.",
        )
    else:
        advice = "Fewer rows train sooner. Ask for a suggestion, or shape a sample cluster by cluster."
        if limits.least > limits.most:
            advice = "They are too few to sample from."
        elif not overview.has_features:
            advice = "You have no features to group customers by, so a sample is random, with the same mix of outcomes."
        elif (enough := project.learning_curve().enough) and enough < total / 2:
            advice = (
                f"On your own columns, about {enough:,} rows do nearly as well. Ask for a sample, or shape your own."
            )
        frame.finding(f"Training will use all {total:,} rows", advice, tone="plain")


def _actions(project: Project, overview: Overview, history: list[Sample], limits: Limits) -> None:
    sample, too_few = history[-1], limits.least > limits.most
    fifth = int(float(f"{DEFAULT_SHARE * limits.total:.2g}"))

    def button(label: str, key: str, icon: str, action: Callable[[], object], *, off: bool) -> None:
        st.button(
            label, key=key, icon=f":material/{icon}:", on_click=_attempt, args=(action,), disabled=off, type="tertiary"
        )

    def suggest() -> None:
        project.sample(st.session_state[f"budget_{project.dataset.id}"], seed=_seed())

    def empty() -> None:
        project.sample(rates=dict.fromkeys(range(1, len(overview.sizes) + 1), "none"), seed=_seed(), draft=True)

    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Row budget", width="content")
        st.number_input(
            "Row budget",
            min_value=0,
            value=max(0, min(max(fifth, limits.least), limits.most)),
            step=100,
            key=f"budget_{project.dataset.id}",
            label_visibility="collapsed",
            width=150,
            disabled=too_few,
            **session.LASTING,
        )
        st.button(
            "Suggest a sample" if overview.has_features else "Draw a sample",
            key="suggest",
            icon=":material/auto_awesome:",
            type="primary",
            on_click=_attempt,
            args=(suggest,),
            disabled=too_few,
        )
        st.space("stretch")
        if overview.has_features:
            button("Start empty", "empty", "radio_button_unchecked", empty, off=too_few or not sample.rows)
        button(
            "Use all rows", "all_rows", "select_all", lambda: project.sample(all=True), off=sample.rows == limits.total
        )
        button("Undo", "undo", "undo", project.undo_sample, off=not sample.step)


def _apply_edit(project: Project) -> None:
    edit = st.session_state[explorer.KEY].edit
    # Another tab may have regrouped the clusters since these bars were drawn.
    if edit and edit["atlas"] == explorer.atlas_id(project.clusters()):
        rates = {int(number): rate for number, rate in edit["rates"].items()}
        project.sample(rates=rates, share=edit["share"], seed=_seed(), draft=True)


def _cluster_count(project: Project, overview: Overview) -> None:
    clusters = overview.atlas.clusters
    if len(clusters.spread) < 2:
        frame.section("How many clusters?", "These rows are too few, or too alike, to divide.")
        return
    curves.elbow(clusters)

    def regroup() -> None:
        chosen = st.session_state["cluster_count"]
        project.regroup(None if chosen == clusters.elbow else chosen)

    st.session_state["cluster_count"] = len(clusters)
    st.slider("Clusters", 1, len(clusters.spread), key="cluster_count", on_change=_attempt, args=(regroup,))
    st.caption("Regrouping leaves the sampled rows as they are.")


def _steps(history: list[Sample]) -> None:
    steps = history[::-1]
    table = {
        "Step": [step.step for step in steps],
        "Change": [step.action for step in steps],
        "Rows": [step.rows for step in steps],
        "Homogeneity": [step.homogeneity for step in steps],
        "Diversity": [step.diversity for step in steps],
        "Can train": [not step.problem for step in steps],
    }
    decimals = st.column_config.NumberColumn(format="%.3f")
    formats = {
        "Rows": st.column_config.NumberColumn(format="localized"),
        "Homogeneity": decimals,
        "Diversity": decimals,
    }
    st.dataframe(table, hide_index=True, column_config=formats, placeholder="–")


def _seed() -> int:
    return int(st.session_state.get("sample_seed", 0))


def _attempt(action: Callable[[], object]) -> None:
    try:
        action()
    except (VflError, OSError) as error:
        st.session_state[_REFUSAL] = explain(error)
