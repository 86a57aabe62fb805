"""Finding a column by the name that a user typed, and guessing which columns are the id and the label."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from vfl.data.cells import as_text, quoted
from vfl.errors import InputError

_ID_WORDS = {"id", "uuid", "guid"}
_ID_ENDINGS = {"key", "no", "nr", "number", "ref", "reference", "code", "email"}
_SUBJECTS = {"customer", "cust", "client", "account", "user", "member", "person", "patient"}
_LABEL_WORDS = ("label", "target", "y", "outcome", "class", "default", "defaulted", "churn", "churned", "fraud", "bad")
_GUESS_ROWS = 5_000
_MOSTLY_DISTINCT = 0.5


@dataclass(frozen=True)
class ColumnGuess:
    """What an upload form should preselect; None where nothing fits."""

    id_column: str | None
    label_column: str | None


def find_column(columns: Sequence[str], wanted: str, owner: str) -> str | None:
    """The column of that name or, failing that, the one that differs only in letter case, spaces or punctuation."""
    if wanted in columns:
        return wanted
    for simplify in (_letters, lambda name: _letters(name).casefold()):
        found = [name for name in columns if simplify(name) == simplify(wanted) != ""]
        if len(found) > 1:
            raise InputError(f"{owner}: {quoted([wanted])} could be any of {quoted(found)}. Use the exact name.")
        if found:
            return found[0]
    return None


def obvious_id(frame: pd.DataFrame) -> str | None:
    """The only column that is named like an id and whose cells mostly differ, if there is exactly one."""
    named = [name for name in frame.columns if _is_id_name(name) and _distinct_share(frame[name]) > _MOSTLY_DISTINCT]
    return named[0] if len(named) == 1 else None


def guess_columns(frames: Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame]) -> ColumnGuess:
    """The likely id and label among the host's columns, given the frames of `read_table` with the host's first."""
    host, *guests = frames.values() if isinstance(frames, Mapping) else frames
    shared = {_letters(name).casefold() for guest in guests for name in guest.columns}

    def is_shared(name: str) -> bool:
        return _letters(name).casefold() in shared

    def id_rank(name: str) -> tuple[bool, int, float]:
        share = _distinct_share(host[name])
        return share > _MOSTLY_DISTINCT, is_shared(name) + _is_id_name(name), round(share, 1)

    def label_rank(name: str) -> tuple[bool, int, bool]:
        words = _words(name)
        named = max((len(_LABEL_WORDS) - i for i, word in enumerate(_LABEL_WORDS) if word in words), default=0)
        two_valued = _distinct_count(host[name]) == 2
        return not is_shared(name), named if two_valued or len(words) == 1 else 0, two_valued

    id_column = max(host.columns, key=id_rank, default=None)
    # Reversed, so that the last column wins a tie.
    others = [name for name in reversed(host.columns) if name != id_column]
    return ColumnGuess(id_column, max(others, key=label_rank, default=None))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _is_id_name(name: str) -> bool:
    words = _words(name)
    if _ID_WORDS.intersection(words) or words in (["key"], ["email"]):
        return True
    return "".join(words) in {subject + ending for subject in _SUBJECTS for ending in {"", "id", *_ID_ENDINGS}}


def _distinct_share(column: pd.Series) -> float:
    return _distinct_count(column) / min(len(column), _GUESS_ROWS) if len(column) else 1.0


def _distinct_count(column: pd.Series) -> int:
    return len(as_text(column.head(_GUESS_ROWS)).drop_null().unique())
