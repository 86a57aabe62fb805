"""From a model's outputs to the answer that is acted on, and when two answers count as the same."""

from dataclasses import dataclass
from math import isfinite
from typing import Literal, TypedDict

import numpy as np

from vfl.data.labels import LabelKind
from vfl.errors import InputError

_FEW_FOUND = 0.25


class DecisionOptions(TypedDict, total=False):
    """The first three each set the threshold of a label with two classes. `tolerance` is for a number."""

    threshold: float | Literal["balanced"] | None  # "balanced" is the share of positives among the labels.
    positive_rate: float | None  # The share of customers to flag.
    costs: tuple[float, float] | None  # Of a false alarm, and of a missed positive.
    tolerance: float | None


@dataclass(frozen=True)
class Decision:
    """With neither field set, the answer is the likeliest class."""

    threshold: float | None = None
    tolerance: float | None = None

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """Each row's class index, or its number."""
        if self.tolerance is not None:
            return outputs[:, 0]
        if self.threshold is not None:
            return (outputs[:, 1] >= self.threshold).astype(np.intp)
        return np.asarray(outputs.argmax(axis=1))

    def agree(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray(np.abs(first - second) <= (self.tolerance or 0))

    def cautions(self, labels: np.ndarray, outputs: np.ndarray) -> list[str]:
        """On a rare label, a threshold at which nearly everyone is negative still looks accurate."""
        if self.threshold is None or not labels.any():
            return []
        found = self.answers(outputs)[labels == 1].mean()
        amount = f"only {found:.0%}" if found else "none"
        advice = f"At this threshold the model finds {amount} of the positives. Lower it to find more."
        return [advice] if found < _FEW_FOUND else []


def decide(kind: LabelKind, labels: np.ndarray, outputs: np.ndarray, options: DecisionOptions) -> Decision:
    """Settle the options on the validation rows, so that a row's answer does not depend on its batch."""
    if unknown := options.keys() - DecisionOptions.__annotations__.keys():
        raise TypeError(f"Unexpected option {unknown.pop()!r}.")
    ways = [name for name, value in options.items() if value is not None and name != "tolerance"]
    tolerance = options.get("tolerance")
    if ways and kind != "binary":
        holds = "a number" if kind == "regression" else "more classes"
        raise InputError(
            f"A decision threshold needs a label with two classes, and this one has {holds}. Leave it out."
        )
    if len(ways) > 1:
        raise InputError("Set the threshold in one way only: directly, from a positive rate, or from the two costs.")
    if tolerance is not None and kind != "regression":
        raise InputError("A tolerance is for a label that is a number, and this one has classes. Leave it out.")
    if kind == "binary":
        return Decision(threshold=_threshold(labels, outputs[:, 1], options))
    if kind == "multiclass":
        return Decision()
    if tolerance is None:
        # A change smaller than the model's own typical error is not worth paying for.
        return Decision(tolerance=float(np.abs(outputs[:, 0] - labels).mean()))
    return Decision(tolerance=_above_zero("The tolerance", tolerance))


def check_share(name: str, value: float, *, zero: bool = False, one: bool = False) -> float:
    """`zero` and `one` admit those ends of the range."""
    if isinstance(value, str) or not (0 < value < 1 or (zero and value == 0) or (one and value == 1)):
        raise InputError(f"{name} must be a share between 0 and 1, such as 0.25 for 25%, not {value}.")
    return float(value)


def _threshold(labels: np.ndarray, probabilities: np.ndarray, options: DecisionOptions) -> float:
    if (rate := options.get("positive_rate")) is not None:
        return _flagging(check_share("The positive rate", rate), probabilities)
    if (costs := options.get("costs")) is not None:
        false_alarm, miss = (_above_zero("The cost of each error", cost) for cost in costs)
        return false_alarm / (false_alarm + miss)
    threshold = options.get("threshold")
    if threshold == "balanced":
        return float(labels.mean())
    return 0.5 if threshold is None else check_share("The threshold", threshold)


def _flagging(rate: float, probabilities: np.ndarray) -> float:
    """The threshold that comes nearest to the rate. Rows with equal scores cannot be told apart."""
    values, counts = np.unique(probabilities, return_counts=True)
    flagged = counts[::-1].cumsum()[::-1] / len(probabilities)
    return float(values[np.abs(flagged - rate).argmin()])


def _above_zero(name: str, value: float) -> float:
    if not (isfinite(value) and value > 0):
        raise InputError(f"{name} must be a number above 0, not {value}.")
    return float(value)
