"""Why a score is what it is. Of a guest, the host may see one total and never its features."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.data.features import Feature
from vfl.inference.effects import Effects
from vfl.inference.ranges import bin_names
from vfl.models.predictor import Predictor

POINTS_PER_LOG_ODDS = 20 / np.log(2)  # As on a credit scorecard: 20 points double the odds.


@dataclass(frozen=True)
class Contribution:
    name: str
    kind: Literal["feature", "guest", "joint"]  # "joint" is what a model that is no sum of features adds as a whole.
    amount: float
    value: str = ""  # A feature's value for this customer.


@dataclass(frozen=True)
class Explanation:
    """`base`, a typical customer's score, and the contributions add up to `score`.

    For classes these are the log-odds of `target` against `rival`; for a number they are in the label's units.
    """

    id: str
    prediction: str | float
    probability: float | None
    source: str
    reason: str
    target: str | None
    rival: str | None
    score: float
    base: float
    contributions: list[Contribution]  # The largest first.
    note: str | None = None


@dataclass(frozen=True)
class Contrast:
    """The one number that is explained: one class against another, or the predicted amount."""

    target: int = 0
    rival: int | None = None

    @classmethod
    def of(cls, outputs: np.ndarray) -> "Contrast":
        """For one row: the positive class against the negative, or the likeliest against the runner-up."""
        if len(outputs) <= 2:
            return cls(1, 0) if len(outputs) == 2 else cls()
        target, rival = np.argsort(-outputs, kind="stable")[:2].tolist()
        return cls(target, rival)

    def level(self, outputs: np.ndarray) -> float:
        return float(outputs[0] if self.rival is None else np.log(outputs[self.target] / outputs[self.rival]))

    def change(self, predictor: Predictor, raw: np.ndarray) -> float:
        """What this change in one row's raw scores does to the level."""
        scaled = raw * _scale(predictor)
        return float(scaled[0] if len(raw) == 1 else scaled[self.target] - scaled[self.rival])


def scorecard(
    effects: Effects, predictor: Predictor, columns: list[Column], schema: dict[str, Feature], classes: tuple[str, ...]
) -> pd.DataFrame:
    """A line for each range of each feature (and each class, if more than two), the strongest feature first."""
    cards = []
    for column in columns:
        codes = column.bins.assign(effects.typical[column.name])
        present, counts = np.unique(codes, return_counts=True)
        amounts = effects.of_bins(column, codes) * _scale(predictor)
        if len(classes) > 2:
            amounts = amounts - amounts.mean(axis=1, keepdims=True)
        names = bin_names(column, schema[column.name])
        lines = [
            (column.name, names[code], count / len(codes), of_class, amount)
            for code, count, row in zip(present, counts, amounts, strict=True)
            for of_class, amount in zip(classes[-len(row) :] or [""], row.tolist(), strict=True)
        ]
        cards.append((float(counts @ np.abs(amounts).sum(axis=1)), lines))
    cards.sort(key=lambda card: -card[0])
    table = pd.DataFrame(
        [line for _, lines in cards for line in lines], columns=["feature", "range", "share", "class", "effect"]
    )
    if classes:
        table["points"] = (table["effect"].astype(float) * POINTS_PER_LOG_ODDS).round().astype(int)
    return table if len(classes) > 2 else table.drop(columns="class")


def _scale(predictor: Predictor) -> float:
    return predictor.calibration.slope if predictor.calibration else predictor.spread
