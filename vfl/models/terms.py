"""The encoded columns of a linear model, and the half that each party keeps: its terms and their weights."""

from typing import ClassVar

import numpy as np
import pandas as pd

from vfl.data.binning import NumberBins, TextBins
from vfl.data.encoding import Line
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.models.fitting import Half, Scores, members
from vfl.records import Record

_SHRINKAGE = 0.01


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
        sent = await net.gather(RoundedScores)
        return _summed({HOST: own} | {guest: self._from_guest(scores) for guest, scores in sent.items()})

    def _from_guest(self, sent: RoundedScores) -> np.ndarray:
        return np.asarray(sent.steps * sent.step)


class UncalibratedLinearHalf(LinearHalf, frozen=True):
    """Its scores rank rows, but are not log-odds."""

    needs_calibration: ClassVar[bool] = True


class IndicatorHalf(UncalibratedLinearHalf, frozen=True):
    """Least squares on an indicator of each class, in which a class that lies between two others hardly ever wins.

    Dividing the scores by their errors' covariance makes them Fisher's discriminants, which have no such fault.
    """

    mixing: np.ndarray | None = None  # At the host, for the guests' scores. Its own weights are already mixed.

    def refined(self, scores: Scores, labels: np.ndarray) -> tuple[Half, Scores]:
        identity = np.eye(scores.total.shape[1])
        errors = np.cov(indicators(labels, len(identity)) - scores.total, rowvar=False)
        mixing = np.linalg.inv(errors / np.diag(errors).mean() + _SHRINKAGE * identity)
        half = IndicatorHalf(self.terms, self.weights @ mixing, self.intercept @ mixing, mixing)
        return half, _summed({party: part @ mixing for party, part in scores.parts.items()})

    def _from_guest(self, sent: RoundedScores) -> np.ndarray:
        part = super()._from_guest(sent)
        # Not a matrix product, whose rounding depends on the batch.
        return part if self.mixing is None else np.einsum("ij,jk->ik", part, self.mixing)


def indicators(labels: np.ndarray, outputs: int) -> np.ndarray:
    """The Taylor loss is least at a score of +2 for a member of the class and -2 for the rest."""
    return np.where(members(labels, outputs).T, 2.0, -2.0)


def _summed(parts: dict[str, np.ndarray]) -> Scores:
    return Scores(np.sum(list(parts.values()), axis=0), parts)
