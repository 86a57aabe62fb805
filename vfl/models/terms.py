"""The encoded columns of a linear model, and the half that each party keeps: its terms and their weights."""

from typing import ClassVar

import numpy as np
import pandas as pd

from vfl.data.binning import NumberBins, TextBins
from vfl.data.encoding import Line
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.models.fitting import Half, Scores
from vfl.records import Record


class LineTerm(Record, frozen=True, tag=True):
    """The column itself, standardised."""

    name: str
    line: Line

    @property
    def peak(self) -> float:
        return max(self.line.high - self.line.mean, self.line.mean - self.line.low) / self.line.spread

    def apply(self, values: pd.Series) -> np.ndarray:
        return self.line.apply(values)


class CurveTerm(Record, frozen=True, tag=True):
    """A standardised value for each bin."""

    name: str
    bins: NumberBins | TextBins
    table: np.ndarray

    @property
    def peak(self) -> float:
        return float(np.abs(self.table).max())

    def apply(self, values: pd.Series) -> np.ndarray:
        encoded: np.ndarray = self.table[self.bins.assign(values)]
        return encoded


Term = LineTerm | CurveTerm


class RoundedScores(Message, frozen=True):
    release: ClassVar[Release] = Release.SCORES
    steps: np.ndarray
    step: float


class LinearHalf(Half, frozen=True):
    terms: list[LineTerm | CurveTerm]
    weights: np.ndarray  # Terms × outputs.
    intercept: np.ndarray  # Zeros at a guest.

    def names(self) -> list[str]:
        return list(dict.fromkeys(term.name for term in self.terms))

    def own_score(self, features: pd.DataFrame) -> np.ndarray:
        # Term by term, so that a row's score does not depend on the batch around it.
        total = np.tile(self.intercept, (len(features), 1))
        for term, weights in zip(self.terms, self.weights, strict=True):
            total += term.apply(features[term.name])[:, None] * weights
        return total

    async def score(self, net: Net, features: pd.DataFrame, policy: GuestPolicy | None) -> Scores | None:
        own = self.own_score(features)
        if policy:
            net.send(HOST, RoundedScores(np.rint(own / policy.score_step).astype(np.int32), policy.score_step))
            return None
        parts = {HOST: own} | {
            guest: sent.steps * sent.step for guest, sent in (await net.gather(RoundedScores)).items()
        }
        return Scores(np.sum(list(parts.values()), axis=0), parts)


class UncalibratedLinearHalf(LinearHalf, frozen=True):
    """Its scores rank rows, but are not log-odds."""

    needs_calibration: ClassVar[bool] = True
