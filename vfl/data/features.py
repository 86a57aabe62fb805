"""Reading one column as numbers, dates or text.

A cell that reads one way only is read that way. For one that reads two ways (1,234 or 01/02/2024) the rest of its
column decides, then the rest of the file, then the file that the project was loaded from. Failing all three, it is
refused.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec
import numpy as np
import pandas as pd

from vfl.data import cells
from vfl.data.cells import Flags, Floats, Text, counted, quoted
from vfl.data.dates import Dates, days_of
from vfl.data.numbers import DecimalMark, Numbers, prevailing_mark, read_plain_numbers, read_yes_no
from vfl.errors import InputError

ColumnKind: TypeAlias = Literal["number", "date", "text"]

_FEW_WORDS = 3
_MANY_VALUES = 10
_STRAY_SHARE = 0.05


class Feature(msgspec.Struct, frozen=True):
    """How a feature is read. `decimal` and `day_first` are None where its file did not show them."""

    name: str
    kind: ColumnKind
    decimal: DecimalMark | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class Reading:
    column: Feature
    values: Floats | pd.Categorical
    note: str | None = None


class FeatureReader:
    """Reads the columns of one file. `owner` names the file in messages."""

    def __init__(self, frame: pd.DataFrame, owner: str) -> None:
        self._frame = frame
        self._owner = owner

    def read(self, name: str, known: Feature | None = None) -> Reading:
        """Read a column the way that suits it or, for rows to score, the way it was `known` to be read before."""
        given = self._frame[name]
        if known is None or known.kind != "text":
            typed = _read_typed(given)
            if typed is not None and (known is None or known.kind == typed[0]):
                return Reading(known or Feature(name, typed[0]), _finite(typed[1]))
        text = cells.as_text(given)
        kind = known.kind if known else _likely_kind(text)
        column = known or Feature(name, kind)
        if kind == "text":
            return Reading(column, cells.read_categories(text))
        if kind == "number" and (plain := read_plain_numbers(text, mark := self._mark(column))) is not None:
            return Reading(known or Feature(name, kind, mark), _finite(plain))
        return self._read_closely(text, column, settled=known is not None)

    def _read_closely(self, text: Text, column: Feature, *, settled: bool) -> Reading:
        where = f"{self._owner}: column {quoted([column.name])}"
        spellings, positions = cells.distinct(text)
        counts = np.bincount(positions, minlength=len(spellings))
        words = cells.tidy(spellings)
        filled = ~cells.among(words, cells.MISSING_WORDS | cells.NOT_FINITE_WORDS)
        parsed = Numbers(words) if column.kind == "number" else Dates(words)
        yes_no = read_yes_no(words) if column.kind == "number" else np.full(len(words), np.nan)
        if _beyond_yes_no(parsed, words):
            yes_no[:] = np.nan
        readable = parsed.readable | ~np.isnan(yes_no)
        stray = filled & ~readable
        examples = quoted(spellings.filter(stray).to_pylist())

        if not settled and not _are_strays(counts[stray], counts[readable]):
            note = f"{where} mixes {column.kind}s with words ({examples}), so it is read as categories."
            return Reading(Feature(column.name, "text"), cells.read_categories(text), note)
        if settled and _is_another_kind(words, counts, stray, filled):
            raise InputError(f"{where} should hold {column.kind}s, as when the data was loaded, but has {examples}.")

        if isinstance(parsed, Numbers):
            column = msgspec.structs.replace(column, decimal=parsed.evident_mark() or self._mark(column))
            values = np.where(parsed.readable, parsed.values(column.decimal, where), yes_no)
        else:
            orders = (parsed.evident_day_first(), self._day_first, column.day_first)
            column = msgspec.structs.replace(column, day_first=next((o for o in orders if o is not None), None))
            values = parsed.values(column.day_first, where)
        note = f"{where} holds {column.kind}s; {counted(counts[stray].sum(), 'cell')} read as missing ({examples})."
        return Reading(column, values[positions], note if stray.any() else None)

    def _mark(self, column: Feature) -> DecimalMark | None:
        # Semicolons between columns are the sign of a country that writes decimal commas, so no mark is assumed.
        by_custom: DecimalMark | None = None if self._frame.attrs.get("separator") == ";" else "."
        return self._file_mark or column.decimal or by_custom

    @cached_property
    def _samples(self) -> list[Text]:
        written = (column for _, column in self._frame.items() if _is_written(column))
        return [cells.sample(cells.as_text(column[:: max(1, len(column) // cells.SAMPLE_SIZE)])) for column in written]

    @cached_property
    def _file_mark(self) -> DecimalMark | None:
        return prevailing_mark(self._samples)

    @cached_property
    def _day_first(self) -> bool | None:
        slashed = (words for words in self._samples if cells.matches(words, r"^\d\d?[-/]\d\d?[-/]\d").any())
        orders = {Dates(words).evident_day_first() for words in slashed} - {None}
        return orders.pop() if len(orders) == 1 else None


def _is_written(column: pd.Series) -> bool:
    return column.dtype.kind not in "biufmM"


def _read_typed(given: pd.Series) -> tuple[ColumnKind, Floats] | None:
    """The values of a column that already has a type, as from Parquet, Excel or a DataFrame."""
    if given.dtype == object:
        given = given.infer_objects()
    if _is_written(given):
        return None
    if given.dtype.kind == "M":
        return "date", days_of(given)
    if given.dtype.kind == "m":
        given = given.dt.total_seconds()
    return "number", given.to_numpy(np.float64, na_value=np.nan)


def _finite(values: Floats) -> Floats:
    return np.where(np.isinf(values), np.nan, values)


def _likely_kind(text: Text) -> ColumnKind:
    words = cells.sample(text)
    words = words.filter(~cells.among(words, cells.NOT_FINITE_WORDS))
    if read_plain_numbers(words, ".") is not None:
        return "number"
    if np.isnan(read_yes_no(words)).mean() <= _STRAY_SHARE:
        return "number"
    for kind, parser in (("number", Numbers), ("date", Dates)):
        readable = parser(words).readable
        if readable.mean() > 0.5 or (readable.any() and len(words.filter(~readable).unique()) <= _FEW_WORDS):
            return "number" if kind == "number" else "date"
    return "text"


def _beyond_yes_no(parsed: Numbers | Dates, words: Text) -> bool:
    """Whether there are numbers other than 0 and 1, among which "n" or "yes" is a stray word and not an amount."""
    return bool((parsed.readable & ~cells.matches(words, r"^[01](?:[.,]0+)?$")).any())


def _are_strays(strays: np.ndarray, values: np.ndarray) -> bool:
    """Whether words are slips or codes for "unknown", given how often each word and each proper value occurs."""
    if strays.sum() <= max(_STRAY_SHARE * values.sum(), min(_FEW_WORDS, values.sum() / 2)):
        return True
    return len(values) > _MANY_VALUES and (len(strays) <= _FEW_WORDS or strays.sum() <= values.sum() / 4)


def _is_another_kind(words: Text, counts: np.ndarray, stray: Flags, filled: Flags) -> bool:
    """Whether a column to score is mostly something else, such as "12 kg" or names, rather than has a stray word."""
    mostly_stray = counts[stray].sum() > counts[filled].sum() / 2
    return bool(mostly_stray and (stray.sum() > _FEW_WORDS or cells.matches(words.filter(stray), r"\d").any()))
