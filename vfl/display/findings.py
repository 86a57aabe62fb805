"""Results and cautions, in one sentence each."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from vfl.display import text

if TYPE_CHECKING:
    from vfl.data.labels import LabelSpec
    from vfl.project.state import Run


def lift(run: Run, metric: str) -> tuple[str, Literal["good", "plain", "warning"]]:
    """The sentence, and what kind of news it is."""
    title = "accuracy" if metric == "accuracy" else text.METRIC_TITLES[metric]
    alone = text.metric(metric, run.local[metric])
    if run.federated is None or run.lift is None:
        return f"Your data alone gives {title} {alone}", "plain"
    together = text.metric(metric, run.federated[metric])
    who, s = ("The partner", "s") if len(run.guests) == 1 else ("The partners", "")
    if run.lift.low > 0:
        return f"{who} raise{s} {title} from {alone} to {together}", "good"
    if run.lift.high < 0:
        return f"This model does worse with partners: {title} falls from {alone} to {together}", "warning"
    return f"{who} make{s} no clear difference: {title} {alone} alone, {together} together", "plain"


def caution(warning: str, label: LabelSpec) -> str:
    """A warning about a batch, with the outcome called by its name."""
    sought = f"the “{text.shorten(label.classes[1])}” cases" if label.kind == "binary" else "the positives"
    return text.partners(warning).replace("the positives", sought)
