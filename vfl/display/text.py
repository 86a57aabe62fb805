"""Words and numbers as people read them, and users' text kept as text."""

from __future__ import annotations

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from vfl.data.demos import DEMOS

if TYPE_CHECKING:
    from vfl.project.state import Dataset

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, :shortcodes: and arrows are found after backslashes are removed, so an invisible joiner breaks them up.
_FOUND_LATER = re.compile(r"(?<=:)(?=\S)|(?<=www)(?=\.)|(?=@)|(?<=[-<>])(?=[->=])", re.IGNORECASE)
_WORD_JOINER = "\u2060"
# Quoted names come first, so that they are passed over: a hotel has columns about guests.
_GUEST = re.compile(
    r"(?P<name>“[^”]*”|(?<!\w)'[^']*')"
    r"|(?P<before>\b(?:[Tt]he|[Aa]|[Ee]ach|[Ee]very|[Nn]o|[Oo]ne|any) )guest(?=s?\b(?!\.\w))"
    r"|\b(?P<initial>[Gg])uest(?= ')"
)

METRIC_TITLES = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "ks": "KS",
    "average_precision": "Average precision",
    "loss": "Log loss",
    "r2": "R²",
    "rmse": "Typical error (RMSE)",
    "mae": "Average error (MAE)",
}
METRIC_MEANINGS = {
    "auc": "How well the model ranks customers: 0.5 is a coin toss, 1 is perfect.",
    "accuracy": "The share of customers that the model gets right.",
    "balanced_accuracy": "Accuracy with every class counted equally, however rare.",
    "ks": "How far apart the two outcomes' scores are, from 0 to 1.",
    "average_precision": "How clean the top of the ranking is, from 0 to 1.",
    "loss": "The error in the probabilities. Lower is better.",
    "r2": "The share of the variation that the model explains: 0 is none, 1 is all.",
    "rmse": "The usual size of a miss, with large misses counting more. Lower is better.",
    "mae": "The average size of a miss. Lower is better.",
}


def literal(text: object) -> str:
    """For anything that renders Markdown: labels, captions, alerts, tabs, options, help."""
    one_line = " ".join(str(text).split())
    return _PUNCTUATION.sub(r"\\\g<0>", _FOUND_LATER.sub(_WORD_JOINER, one_line))


def partners(sentence: str) -> str:
    """A sentence of the engine's, whose guests are the pages' partners."""

    def reworded(found: re.Match[str]) -> str:
        return found["name"] or ("Partner" if found["initial"] == "G" else f"{found['before'] or ''}partner")

    return _GUEST.sub(reworded, sentence)


def shorten(text: str, length: int = 40) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def party(dataset: Dataset, name: str) -> str:
    """What to call a party on a page."""
    if name == dataset.host.name:
        demo = DEMOS.get(dataset.demo or "")
        return f"{demo.host_name.capitalize()} (you)" if demo else "You"
    return name.replace("_", " ").capitalize() if dataset.demo else name


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def percent(share: float, digits: int = 0) -> str:
    """Never rounds to 0% or 100% what is not."""
    step = 10.0 ** -(digits + 2)
    if 0 < share < step / 2:
        return f"<{step:.{digits}%}"
    return f">{1 - step:.{digits}%}" if 1 - step / 2 <= share < 1 else f"{share:.{digits}%}"


def number(value: float) -> str:
    """Three significant digits or more, without an exponent for everyday sizes."""
    return (f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}").replace("-", "−")


def metric(name: str, value: float, *, signed: bool = False) -> str:
    sign = "+" if signed and value > 0 else ""
    if name.endswith("accuracy"):
        shown = f"{100 * value:.1f} pts" if signed else f"{value:.1%}"
    else:
        shown = number(value) if name in ("rmse", "mae") else f"{value:.3f}"
    return sign + shown.replace("-", "−")


def duration(seconds: float) -> str:
    if seconds < 10:
        return f"{max(seconds, 0.1):.1f} s"
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def about(seconds: float) -> str:
    """An estimate, which claims no decimals."""
    return f"about {max(1, round(seconds))} s" if seconds < 10 else f"about {duration(seconds)}"


def size(n_bytes: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:,.{1 if n_bytes < 10 * scale else 0}f} {unit}"
    return count(n_bytes, "byte")


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for noun, length in (("day", 86_400), ("hour", 3_600), ("minute", 60)):
        if seconds >= length:
            return f"{count(seconds // length, noun)} ago"
    return "just now"
