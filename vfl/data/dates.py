"""Dates as people write them, read as days since 1970-01-01 UTC."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vfl.data.cells import Floats, Text, distinct
from vfl.errors import InputError

_EPOCH = dt.date(1970, 1, 1)
_SECONDS_A_DAY = 86_400
_LAST_SHORT_YEAR = 49
"""Two-digit years run from 1950 to 2049, as in Windows."""

# Not the calendar module's names, which follow the machine's locale.
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, len(name))}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ")
_PARTS = re.compile(r"([a-z]+|\d+)(?:st|nd|rd|th)?[-/., ]+([a-z]+|\d+)(?:st|nd|rd|th)?(?:[-/., ]+(\d+))?")
_TIME = (
    r"(?:t|,? +)(?P<hours>\d\d?):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)? ?"
    r"(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?$"
)


def days_of(moments: pd.Series) -> Floats:
    elapsed = pd.to_datetime(moments, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(elapsed.dt.total_seconds(), dtype=np.float64) / _SECONDS_A_DAY


class Dates:
    """Tidy cells read both day first and month first; NaN where a reading does not fit."""

    def __init__(self, words: Text) -> None:
        self._words = words
        seconds, dates = _split_time(words)
        spellings, positions = distinct(dates)
        days = np.array([_both_readings(spelling) for spelling in spellings.to_pylist()]).reshape(-1, 2)[positions]
        self._day_first, self._month_first = (days.T * _SECONDS_A_DAY + seconds) / _SECONDS_A_DAY
        self.readable = ~(np.isnan(self._day_first) & np.isnan(self._month_first))
        self._open_order = np.asarray(pc.match_substring_regex(dates, r"^\d\d?[-/ ]\d\d?[-/ ]\d+$"), dtype=np.bool_)

    def evident_day_first(self) -> bool | None:
        """Whether the day comes first, if the cells themselves show exactly one order."""
        telling = self.readable & self._open_order
        day_first = bool((telling & np.isnan(self._month_first)).any())
        month_first = bool((telling & np.isnan(self._day_first)).any())
        return None if day_first == month_first else day_first

    def values(self, day_first: bool | None, where: str) -> Floats:
        """Each cell's moment. The order settles cells such as 01/02/2024, which read both ways."""
        in_doubt = np.abs(self._day_first - self._month_first) > 0
        if day_first is None and in_doubt.any():
            raise InputError(
                f"{where} has “{self._words[int(in_doubt.argmax())]}”, and the other dates do not settle whether the "
                "day or the month comes first. Write the dates as year-month-day, such as 2024-01-31."
            )
        usual, other = (self._day_first, self._month_first) if day_first else (self._month_first, self._day_first)
        return np.asarray(np.where(np.isnan(usual), other, usual), dtype=np.float64)


def _split_time(words: Text) -> tuple[Floats, Text]:
    """Seconds since midnight UTC, and the cells without their time of day."""
    if not pc.any(pc.match_substring(words, ":")).as_py():
        return np.zeros(len(words)), words
    time = pc.extract_regex(words, _TIME)

    def field(name: str) -> Text:
        return pc.struct_field(time, name).fill_null("")

    def number(name: str) -> Floats:
        return np.asarray(pc.ascii_lpad(field(name), 1, "0").cast(pa.float64()), dtype=np.float64)

    def where(name: str, value: str) -> Floats:
        return np.asarray(pc.equal(field(name), value), dtype=np.float64)

    hours = np.where(where("half", ""), number("hours"), number("hours") % 12 + 12 * where("half", "pm"))
    zone = (number("zone_hours") * 60 + number("zone_minutes")) * (1 - 2 * where("sign", "-"))
    seconds = (hours * 60 + number("minutes") - zone) * 60 + number("seconds")
    return seconds, pc.replace_substring_regex(words, _TIME, "")


def _both_readings(spelling: str) -> tuple[float, float]:
    """The day number if the day comes first, and if the month does. They agree where the spelling leaves no doubt."""
    parts = _PARTS.fullmatch(_WEEKDAY.sub("", spelling))
    if parts is None:
        return np.nan, np.nan
    first, second, third = parts.groups()
    year_first = first.isdigit() and len(first) == 4
    if third is None:
        # A month alone. Ranges such as 10-12 and 1000-2000 are not months.
        year, month = (first, second) if year_first else (second, first)
        is_month = month in _MONTHS or (len(month) == 2 and re.fullmatch(r"(?:19|20)\d\d", year))
        day = _day(year, month, "1") if is_month else np.nan
    elif year_first:
        day = _day(first, second, third)
    elif first in _MONTHS:
        day = _day(third, first, second)
    elif second in _MONTHS or "." in spelling:
        day = _day(third, second, first)
    else:
        return _day(third, second, first), _day(third, first, second)
    return day, day


def _day(year: str, month: str, day: str) -> float:
    if len(year) not in {2, 4}:
        return np.nan
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) <= _LAST_SHORT_YEAR else 1900
        return (dt.date(century + int(year), _MONTHS.get(month) or int(month), int(day)) - _EPOCH).days
    except (ValueError, OverflowError):
        return np.nan
