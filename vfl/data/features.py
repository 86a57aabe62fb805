"""Reading one column as numbers, dates or text.

A cell that reads one way only is read that way. For one that reads two ways (1,234 or 01/02/2024) the rest of its
column decides, then the rest of the file, then the file that the project was loaded from. Failing all three, it is
refused.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec
import numpy as np
import pandas as pd
import pyarrow.compute as pc

from vfl.data import cells
from vfl.data.cells import Flags, Floats, Text, counted, quoted
from vfl.data.dates import Dates, days_of
from vfl.data.numbers import DecimalMark, Numbers, prevailing_mark, read_plain_numbers, read_yes_no
from vfl.errors import InputError

ColumnKind: TypeAlias = Literal["number", "date", "text"]

_PARSERS: dict[ColumnKind, type[Numbers | Dates]] = {"number": Numbers, "date": Dates}
_ZERO_OR_ONE = r"^[01](?:[.,]0+)?$"
_FEW_WORDS = 3
_MANY_VALUES = 10
_STRAY_SHARE = 0.05


class Feature(msgspec.Struct, frozen=True):
    """How a feature is read. `decimal` and `day_first` are None where its file did not show them.

    A number column with only zeros and ones is a `flag`, and there yes and true are read as 1.
    """

    name: str
    kind: ColumnKind
    decimal: DecimalMark | None = None
    day_first: bool | None = None
    flag: bool = False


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
        reading = self._read(name, known)
        if known is not None:
            return replace(reading, column=known)
        if reading.column.kind == "number" and _only_zeros_and_ones(np.asarray(reading.values)):
            return replace(reading, column=msgspec.structs.replace(reading.column, flag=True))
        return reading

    def read_label(self, name: str) -> Text:
        """The cells as given, except amounts such as 1.234 that only the rest of the file can settle."""
        text = cells.as_text(self._frame[name])
        if not _is_written(self._frame[name]) or (mark := self._mark(Feature(name, "number"))) == ".":
            return text
        spellings, positions = cells.distinct(text)
        numbers = Numbers(cells.tidy(spellings))
        if numbers.evident_mark() or not numbers.in_doubt.any():
            return text
        plain = cells.as_text(pd.Series(numbers.values(mark, self._where(name))))
        return pc.coalesce(plain.take(positions), text)

    def _where(self, name: str) -> str:
        return f"{self._owner}: column {quoted([name])}"

    def _read(self, name: str, known: Feature | None) -> Reading:
        given = self._frame[name]
        if known is None or known.kind != "text":
            typed = _read_typed(given)
            if typed is not None and (known is None or known.kind == typed[0]):
                return Reading(Feature(name, typed[0]), _finite(typed[1]))
        text = cells.as_text(given)
        kind = known.kind if known else _likely_kind(text)
        column = known or Feature(name, kind)
        if kind == "text":
            return Reading(column, cells.read_categories(text))
        if kind == "number" and (plain := read_plain_numbers(text, mark := self._mark(column))) is not None:
            return Reading(Feature(name, kind, mark), _finite(plain))
        return self._read_closely(text, column, settled=known is not None)

    def _read_closely(self, text: Text, column: Feature, *, settled: bool) -> Reading:
        where = self._where(column.name)
        spellings, positions = cells.distinct(text)
        counts = np.bincount(positions, minlength=len(spellings))
        words = cells.tidy(spellings)
        filled = ~cells.among(words, cells.MISSING_WORDS | cells.NOT_FINITE_WORDS)
        parsed = _PARSERS[column.kind](words)
        # Among amounts, "n" or "yes" is a stray word.
        is_flag = column.flag if settled else cells.matches(words.filter(parsed.readable), _ZERO_OR_ONE).all()
        yes_no = read_yes_no(words) if is_flag else np.full(len(words), np.nan)
        readable = parsed.readable | ~np.isnan(yes_no)
        stray = filled & ~readable
        examples = quoted(spellings.filter(stray)[:_FEW_WORDS].to_pylist())

        if not settled and stray.any() and not parsed.readable.any():
            return Reading(Feature(column.name, "text"), cells.read_categories(text))
        if not settled and not _are_strays(words, counts, stray, readable):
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
    if (~np.isnan(read_yes_no(words)) | cells.matches(words, _ZERO_OR_ONE)).all():
        return "number"
    for kind, parser in _PARSERS.items():
        readable = parser(words).readable
        if readable.mean() > 0.5 or (readable.any() and len(words.filter(~readable).unique()) <= _FEW_WORDS):
            return kind
    return "text"


def _only_zeros_and_ones(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _are_strays(words: Text, counts: np.ndarray, stray: Flags, readable: Flags) -> bool:
    """Whether the words are slips or codes for "unknown", rather than categories in their own right."""
    strays, values = counts[stray], counts[readable]
    if strays.sum() <= min(_FEW_WORDS, values.sum() / 2):
        return True
    if len(values) > _MANY_VALUES:
        return len(strays) <= _FEW_WORDS or strays.sum() <= values.sum() / 4
    # A short scale that ends in "3+" is a list of categories.
    return strays.sum() <= _STRAY_SHARE * values.sum() and not cells.matches(words.filter(stray), r"\d").any()


def _is_another_kind(words: Text, counts: np.ndarray, stray: Flags, filled: Flags) -> bool:
    """Whether a column to score is mostly something else, such as "12 kg" or names, rather than has a stray word."""
    mostly_stray = counts[stray].sum() > counts[filled].sum() / 2
    return bool(mostly_stray and (stray.sum() > _FEW_WORDS or cells.matches(words.filter(stray), r"\d").any()))
