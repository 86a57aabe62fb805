"""Choosing a model and a protection, and starting the run."""

from typing import Any

import streamlit as st

from vfl.federation.cross import ProtectionName
from vfl.models.settings import LIMITS, MODEL_TITLES, PROTECTION_TITLES, ModelName, models_for, protections_for
from vfl.project import Project
from vfl.project.state import Dataset
from vfl.project.training import Estimate
from vfl.ui import jobs, text
from vfl.ui.session import LASTING

JOB = "train"

_MODELS = {
    "logistic": "A scorecard: quick, steady and easy to explain.",
    "linear": "A weighted sum: quick, steady and easy to explain.",
    "boosting": "Many small decision trees. Slower, and often the most accurate.",
    "neural": "Each party runs part of a network. It discloses more.",
}
_PROTECTIONS = {
    "paillier": "Parties calculate on each other's encrypted numbers, without being able to read them.",
    "shares": "Every number is split into random pieces, and nobody holds enough of them to read it.",
}
_ITERATIONS = {"boosting": "Trees", "neural": "Steps"}


def show(project: Project) -> None:
    dataset = project.dataset
    left, right = st.columns(2, gap="large")
    models = models_for(dataset.label.kind)
    model: ModelName = left.radio(
        "**Model**",
        models,
        format_func=MODEL_TITLES.__getitem__,
        captions=[_MODELS[one] for one in models],
        key="model",
        **LASTING,
    )
    options: dict[str, Any] = {"model": model}
    # These come last on the page, but the estimates above them depend on them.
    with st.expander("Expert settings", icon=":material/tune:", type="compact"):
        options |= _expert_settings(model)
    with right:
        if options["local_only"]:
            st.markdown(":small[**Your data alone**]")
            st.caption("No partner is contacted, so nothing needs protecting and nothing is paid.")
        elif model == "neural":
            options["epsilon"] = _network_privacy(project)
        else:
            options["protection"] = _protection(project, options)
    refusing = _refusing_network(project) if model == "neural" and not options["local_only"] else []
    if refusing:
        st.warning(
            f"The network needs learned summaries, which {text.literal(' and '.join(refusing))} must allow. For an "
            "uploaded partner, allow them under **More options** on the data page and load the files again.",
            icon=":material/lock:",
        )
    estimate = project.estimate(**options)
    with st.container(horizontal=True, vertical_alignment="center"):
        label = "Train on my data alone" if options["local_only"] else "Train the model"
        disabled = jobs.busy() or bool(refusing)
        clicked = st.button(label, key=JOB, type="primary", icon=":material/play_arrow:", disabled=disabled)
        st.caption(f"{_cost(estimate)}. It goes on if you leave this page.", width="stretch")
    if clicked:
        jobs.start(JOB, "Training", lambda: project.train(**options), seconds=estimate.seconds)


def _protection(project: Project, options: dict[str, Any]) -> ProtectionName:
    offered = protections_for(options["model"])
    chosen: ProtectionName = st.radio(
        "**How the data is protected**",
        offered,
        format_func=PROTECTION_TITLES.__getitem__,
        captions=[f"{_PROTECTIONS[one]} {_cost(project.estimate(protection=one, **options))}." for one in offered],
        key=f"protection_{options['model']}",
        **LASTING,
    )
    if chosen == "paillier" and project.dataset.label.kind == "multiclass":
        st.caption("With many classes, secret sharing can be more accurate. Try both.")
    return chosen


def _cost(estimate: Estimate) -> str:
    sent = f" and sends {text.size(estimate.bytes)}" if estimate.bytes else ""
    return f"Takes {text.about(estimate.seconds)}{sent}"


def _network_privacy(project: Project) -> float | str | None:
    st.markdown(":small[**What the network discloses**]")
    st.caption(
        "Partners send you a learned summary of each customer, which hints at their data. You send back corrections, "
        "which hint at your outcomes. Random noise limits what partners learn, not what you see."
    )
    budget = st.container()
    # The key changes with each run, so that consent is given afresh.
    noiseless = st.checkbox(
        "Turn the noise off. I accept that partners could then work out my customers' outcomes.",
        key=f"no_noise_{len(project.runs())}",
        wrap=True,
    )
    epsilon: float | None = budget.number_input(
        "Privacy budget ε (epsilon): smaller is more private, and less accurate",
        0.05,
        100.0,
        None,
        0.1,
        placeholder="As each partner's policy sets it",
        key="epsilon",
        disabled=noiseless,
        **LASTING,
    )
    return "none" if noiseless else epsilon


def _refusing_network(project: Project) -> list[str]:
    dataset: Dataset = project.dataset
    used = project.selection.guests
    return [
        text.party(dataset, guest.name)
        for guest in dataset.guests
        if guest.name in used and guest.policy and "embeddings" not in guest.policy.allow
    ]


def _expert_settings(model: ModelName) -> dict[str, Any]:
    def whole_number(name: str, label: str, meaning: str) -> int | None:
        low, high = LIMITS[name]
        chosen: int | None = st.number_input(
            label, low, high, None, placeholder="Automatic", help=meaning, key=f"{name}_{model}", **LASTING
        )
        return chosen

    options: dict[str, Any] = {}
    with st.container(horizontal=True):
        options["learning_rate"] = st.number_input(
            "Learning rate",
            0.0001,
            10.0,
            None,
            0.05,
            "%g",
            placeholder="Automatic",
            help="The size of each step. Left empty, the model finds its own.",
            key=f"learning_rate_{model}",
            **LASTING,
        )
        options["iterations"] = whole_number(
            "iterations", _ITERATIONS.get(model, "Rounds"), "Left empty, it goes on until it stops improving."
        )
        if model == "boosting":
            options["depth"] = whole_number("depth", "Tree depth", "How many questions each tree asks.")
            options["bins"] = whole_number("bins", "Bins", "How many ranges each feature is cut into.")
        options["seed"] = whole_number("seed", "Seed", "For the model's own randomness, never for keys or masks.")
    options["local_only"] = st.toggle("Use my data alone, and contact no partner", key="local_only", **LASTING)
    return options
