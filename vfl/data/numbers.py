"""Numbers as people write them: 1,234.50, 1.234,50, $1 234, (12), 7%."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vfl.data.cells import MISSING_WORDS, NO_WORDS, SAMPLE_SIZE, YES_WORDS, Floats, Text, among, matches, sample
from vfl.errors import InputError

DecimalMark: TypeAlias = Literal[".", ","]

_MISSING_SPELLINGS = frozenset(case(word) for word in MISSING_WORDS for case in (str.lower, str.upper, str.title))
_CURRENCY = r"(?:(?:us|nt|hk|au|ca|nz|[acrs])?\p{Sc}|usd|eur|gbp|chf|jpy|cny|rmb|inr|cad|aud|twd|sek|nok|dkk|pln|kr|zł)"
_DECORATION = rf"^([-+(]?) *{_CURRENCY} *| *(?:{_CURRENCY}|%)(\)?)$"


def read_plain_numbers(text: Text, mark: DecimalMark | None) -> Floats | None:
    """The quick way, for a column of bare numbers. None if any cell needs a closer look."""
    if mark != "." and pc.any(pc.match_substring(text, ".")).as_py():
        return None
    if mark == ",":
        text = pc.replace_substring(text, ",", ".")
    values = _cast(text)
    return _cast(pc.if_else(among(text, _MISSING_SPELLINGS), None, text)) if values is None else values


def _cast(text: Text) -> Floats | None:
    try:
        # A cast goes on past its first failure, and slowly, so a few cells go first.
        text[:SAMPLE_SIZE].cast(pa.float64())
        return np.asarray(text.cast(pa.float64()), dtype=np.float64)
    except pa.ArrowInvalid:
        return None


class Numbers:
    """Tidy cells read both with a decimal point and with a decimal comma; NaN where a reading does not fit."""

    def __init__(self, words: Text) -> None:
        self._words = words
        self._bare = _undecorated(words)
        scale = np.where(matches(words, r"%\)?$"), 100.0, 1.0)
        self._with_point = _read(self._bare, decimal=".", thousands=",") / scale
        self._with_comma = _read(self._bare, decimal=",", thousands=".") / scale
        self.readable = ~(np.isnan(self._with_point) & np.isnan(self._with_comma))
        self.in_doubt = np.abs(self._with_point - self._with_comma) > 0

    def evident_mark(self) -> DecimalMark | None:
        """The decimal mark that the cells themselves show, if they show exactly one."""
        point = bool((self.readable & np.isnan(self._with_comma)).any())
        comma = bool((self.readable & np.isnan(self._with_point)).any())
        if not point and not comma and self.in_doubt.any() and matches(self._bare, r"^-?[1-9]\d{0,2}$").any():
            # Whoever writes 950 without decimals does not pad 1,200 with zeros: those are thousands.
            doubtful = self._bare.filter(self.in_doubt)
            point, comma = bool(matches(doubtful, r",\d\d0$").any()), bool(matches(doubtful, r"\.\d\d0$").any())
        return None if point == comma else "." if point else ","

    def values(self, mark: DecimalMark | None, where: str) -> Floats:
        """Each cell's number. The mark settles cells such as 1,234, which read both ways."""
        if mark is None and self.in_doubt.any():
            first = int(self.in_doubt.argmax())
            readings = sorted([self._with_point[first], self._with_comma[first]], key=abs)
            raise InputError(
                f"{where} has “{self._words[first]}”, which could mean {readings[0]:g} or {readings[1]:g}. "
                "Save the file without thousands separators, with commas between columns and a point for decimals."
            )
        usual, other = (self._with_comma, self._with_point) if mark == "," else (self._with_point, self._with_comma)
        return np.where(np.isnan(usual), other, usual)


def read_yes_no(words: Text) -> Floats:
    return np.select([among(words, YES_WORDS), among(words, NO_WORDS)], [1.0, 0.0], np.nan)


def prevailing_mark(columns: Iterable[Text]) -> DecimalMark | None:
    """The decimal mark that most of a file's number columns show."""
    marks = []
    for text in columns:
        words = sample(text)
        if matches(words, r"\d[.,]\d").any() and (numbers := Numbers(words)).readable.mean() > 0.5:
            marks.append(numbers.evident_mark())
    lead = marks.count(".") - marks.count(",")
    return None if lead == 0 else "." if lead > 0 else ","


def _undecorated(words: Text) -> Text:
    decorated = matches(words, r"[^-\d.,]|.-")
    if not decorated.any():
        return words
    bare = pc.replace_substring(words.filter(decorated), "\N{MINUS SIGN}", "-")
    for pattern, replacement in (
        (_DECORATION, r"\1\2"),
        (r"^\(([^-+].*)\)$|^([^-+].*)-$", r"-\1\2"),
        (r"^\+", ""),
        ("['\N{RIGHT SINGLE QUOTATION MARK}]", " "),
    ):
        bare = pc.replace_substring_regex(bare, pattern, replacement)
    return pc.replace_with_mask(words, pa.array(decorated), pc.utf8_trim_whitespace(bare))


def _read(bare: Text, *, decimal: str, thousands: str) -> Floats:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[ {thousands}]\d{{3}})+"
    if thousands == ",":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # The Indian grouping: 12,34,567.
    fits = matches(bare, rf"^-?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d{{1,3}})?$")
    digits = pc.replace_substring(pc.replace_substring(bare.filter(fits), thousands, ""), " ", "")
    values = np.full(len(bare), np.nan)
    values[fits] = pc.replace_substring(digits, decimal, ".").cast(pa.float64())
    return np.where(np.isinf(values), np.nan, values)
