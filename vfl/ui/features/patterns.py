"""Federated PCA: the joint patterns, who holds them, how the methods compare, and what guests may allow beyond that."""

from __future__ import annotations

from typing import TYPE_CHECKING

import streamlit as st

from vfl.ui import frame, jobs, text
from vfl.ui.features import choice, options, pattern_charts

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.pca import Pca, PcaMethod

_METHODS: dict[PcaMethod, str] = {
    "exact": "Exact",
    "server": "Merged at the collaborator",
    "peers": "Merged peer to peer",
}
_WHAT = (
    "Principal component analysis (PCA) finds the few patterns along which customers differ most, across every party's "
    "columns that hold numbers."
)


def show(project: Project) -> None:
    from vfl.project.features import refusing_components

    dataset, top = project.dataset, st.container()
    refusing = [text.party(dataset, guest) for guest in refusing_components(dataset.guests)]
    with st.expander("Method"):
        method = _method(dataset.has_collaborator, refusing)
    with top:
        if not project.has_pca(method):
            _offer(project, method)
            return
        pca = project.pca(method=method)
        needed = _summary(project, pca)
        compared, plotted = st.columns(2, gap="large")
        with compared:
            _comparison(project)
        with plotted:
            _customers(project, method, refusing)
        if not refusing and method == "exact":
            _as_features(project, needed, len(pca.explained_variance_ratio))
        frame.notes(pca.notes)
    if len(pca.host_loadings):
        with st.expander("How your columns enter each pattern"):
            loadings = pca.host_loadings.iloc[:, : pattern_charts.MOST_SHOWN].add_prefix("Pattern ")
            st.dataframe(loadings.round(2))
    variant = st.expander("The label-wise variant", key="label_wise", on_change="rerun")
    if variant.open:
        with variant, frame.explained():
            st.caption(
                "Cheung and Yu also merge patterns between parties that each hold one class of customers. Here each "
                "outcome in your own table plays such a party, so nothing is exchanged. The bars show how much "
                "variation each method keeps with half as many patterns as you have numeric columns."
            )
            pattern_charts.comparison(
                dataset, project.label_wise_pca(components=max(1, len(pca.host_loadings) // 2)), by_party=False
            )


def _method(has_collaborator: bool, refusing: list[str]) -> PcaMethod:
    methods = [method for method in _METHODS if method != "server" or has_collaborator]
    method = st.radio(
        "Method",
        methods,
        format_func=_METHODS.__getitem__,
        horizontal=True,
        disabled=bool(refusing),
        label_visibility="collapsed",
        key="pca_method",
    )
    st.caption(
        "The exact method shares only totals over all customers. The merged ones, by Cheung and Yu, are approximate "
        "and share each customer's scores, yours included."
        + (f" They need the permission of {text.literal(', '.join(refusing))}." if refusing else "")
    )
    return "exact" if refusing else method


def _offer(project: Project, method: PcaMethod) -> None:
    shared = "Only totals are shared." if method == "exact" else "This method shares each customer's scores."
    frame.section("See how the parties' data fits together", f"{_WHAT} {shared}")
    button = st.container()
    protection = options.protection(project.dataset, "pca_protection", "shares") if method == "exact" else None
    with button:
        jobs.button(
            "Find joint patterns",
            "pca",
            "Finding joint patterns",
            lambda: project.pca(method=method, protection=protection),
            seconds=project.estimate_pca(method, protection),
        )


def _summary(project: Project, pca: Pca) -> int:
    from vfl.features.spectra import COVERAGE

    so_far = pca.explained_variance_ratio.cumsum()
    needed = min(int((so_far < COVERAGE).sum()) + 1, len(so_far))
    frame.section(
        f"{text.count(needed, 'pattern')} {'holds' if needed == 1 else 'hold'} {text.percent(so_far[needed - 1])} of "
        "how customers differ",
        f"{_WHAT} Each bar is a pattern, and its colours show whose columns make it up.",
    )
    pattern_charts.variance(project.dataset, pca)
    return needed


def _comparison(project: Project) -> None:
    if not project.has_pca("exact"):
        frame.section("How the methods compare", "Run the exact method too, to compare the others with it.")
        return
    comparison = project.compare_pca()
    frame.section(
        "How the methods compare",
        f"The share of everyone's variation that each method's first {text.count(len(comparison.unsplit), 'pattern')} "
        "hold. Bias is how far a method falls short of exact PCA.",
    )
    pattern_charts.comparison(project.dataset, comparison, by_party=True)


def _customers(project: Project, method: PcaMethod, refusing: list[str]) -> None:
    title = "Customers on the first two patterns"
    if refusing:
        frame.section(
            title,
            f"A plot, or a model that learns from the patterns, describes single customers. It needs component "
            f"scores, which {' and '.join(refusing)} must allow.",
        )
    elif method == "exact" and not project.has_component_scores:
        frame.section(title, "Your partners allow this. They send their part of two scores for up to 2,000 customers.")
        jobs.button("Plot customers", "plot", "Fetching scores", project.component_scores, type="secondary")
    else:
        frame.section(title, "Each dot is a customer, coloured by outcome. Similar customers lie close together.")
        pattern_charts.customers(project.dataset, project.component_scores(method=method))
        frame.notes(project.component_notes() if method == "exact" else [])


def _as_features(project: Project, usual: int, most: int) -> None:
    from msgspec.structs import replace

    def use(count: int | None) -> None:
        components = st.session_state["n_components"] if count is None else count
        choice.change(project, lambda _: replace(project.selection, components=components))

    in_use = project.selection.components
    frame.section(
        f"The model learns from {text.count(in_use, 'pattern')}"
        if in_use
        else "Learn from patterns instead of columns",
        "The patterns are found afresh from the selected columns that hold numbers. Partners then hear nothing about "
        "outcomes, but send each customer's scores, and the model is usually a little less accurate.",
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.number_input("Patterns", 1, most, min(in_use or usual, most), key="n_components", width=150)
        st.button("Use as the model's features", key="use_components", on_click=use, args=(None,))
        if in_use:
            st.button("Back to columns", key="use_columns", on_click=use, args=(0,))
    if problem := choice.current(project).problem:
        st.warning(text.literal(problem))
