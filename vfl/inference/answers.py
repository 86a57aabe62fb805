"""What a batch's rows were answered, and the table that users get."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vfl.inference.customers import Distinct
from vfl.inference.decision import Decision
from vfl.models.fitting import Scores
from vfl.records import Record

FEDERATED, ROUTED, NO_ID, LOCAL_RUN = "", "routed", "no id", "local model only"
_COLUMNS = ("prediction", "probability", "source", "reason")


@dataclass(frozen=True)
class Reply:
    """One lookup. Rows are places among the distinct customers."""

    asked: np.ndarray
    held: dict[str, np.ndarray]  # For each guest, which of `asked` it holds.
    answered: np.ndarray
    scores: Scores


class Answers(Record, frozen=True):
    """One entry for each of the pool's rows."""

    outputs: np.ndarray
    reasons: list[str]
    reason: np.ndarray  # A place in `reasons`; 0 for a federated answer.
    parts: dict[str, np.ndarray]  # Each party's raw score in a federated answer, if the model is a sum of them.

    @property
    def is_federated(self) -> np.ndarray:
        return np.asarray(self.reason == 0)

    def take(self, rows: np.ndarray) -> "Answers":
        parts = {party: part[rows] for party, part in self.parts.items()}
        return Answers(self.outputs[rows], self.reasons, self.reason[rows], parts)

    def frame(self, ids: pd.Series, classes: tuple[str, ...], decision: Decision) -> pd.DataFrame:
        answers = decision.answers(self.outputs)
        columns = {id_heading(str(ids.name)): ids, "prediction": _spelled(classes, answers) if classes else answers}
        if classes:
            columns["probability"] = self.outputs[:, 1] if len(classes) == 2 else self.outputs.max(axis=1)
        columns["source"] = _spelled(("local", "federated"), self.is_federated.astype(np.intp))
        columns["reason"] = _spelled(tuple(self.reasons), self.reason)
        return pd.DataFrame(columns)


def id_heading(name: str) -> str:
    """Scripts rely on the other columns' names, so an id column that has one of them gives way."""
    return f"{name}_id" if name in _COLUMNS else name


def all_local(outputs: np.ndarray) -> Answers:
    return Answers(outputs, [FEDERATED, LOCAL_RUN], np.ones(len(outputs), np.int32), {})


def combine(local: np.ndarray, distinct: Distinct, replies: list[Reply], federated: list[np.ndarray]) -> Answers:
    """`local` has the outputs for the pool's rows, and `federated` those for each reply's answered customers."""
    reasons = [FEDERATED, ROUTED, NO_ID]
    # One entry for each distinct customer, and a last one that the rows without an id point at.
    reason = np.append(np.full(len(distinct.rows), reasons.index(ROUTED)), reasons.index(NO_ID)).astype(np.int32)
    outputs, parts = np.zeros((len(reason), local.shape[1])), dict[str, np.ndarray]()
    for reply, given in zip(replies, federated, strict=True):
        reason[reply.answered], outputs[reply.answered] = 0, given
        for party, part in reply.scores.parts.items():
            parts.setdefault(party, np.zeros((len(reason), part.shape[1])))[reply.answered] = part
        held = pd.DataFrame(reply.held, index=reply.asked)
        for _, alike in held[~held.all(axis=1)].groupby(list(held.columns)):
            reason[alike.index] = len(reasons)
            reasons.append(_lacking([guest for guest in reply.held if not alike[guest].iloc[0]]))
    reason = reason[distinct.of_row]
    outputs = np.where((reason == 0)[:, None], outputs[distinct.of_row], local)
    return Answers(outputs, reasons, reason, {party: part[distinct.of_row] for party, part in parts.items()})


def _lacking(guests: list[str]) -> str:
    *others, last = guests
    return f"{', '.join(others)} and {last} lack the id" if others else f"{last} lacks the id"


def _spelled(words: tuple[str, ...], codes: np.ndarray) -> pd.Series:
    return pd.Series(pd.array(list(words), dtype="str").take(codes))
