"""What the label column asks for (two classes, several, or a number), and the labels as numbers."""

from typing import Literal, TypeAlias

import msgspec
import numpy as np
import pandas as pd

from vfl.data import cells
from vfl.data.cells import Floats, Text, quoted
from vfl.data.numbers import Numbers, read_yes_no
from vfl.errors import InputError

LabelKind: TypeAlias = Literal["binary", "multiclass", "regression"]

MAX_CLASSES = 50
_MAX_NUMBERED_CLASSES = 20
"""Whole numbers with more different values than this are taken for amounts."""
_POSITIVE_WORDS = cells.YES_WORDS | frozenset(
    {"+", "positive", "pos", "bad", "default", "fraud", "churn", "ja", "oui", "si", "sí"}
)
_NEGATIVE_WORDS = cells.NO_WORDS | frozenset({"-", "negative", "neg", "good", "none", "ok", "nein", "non"})
_YES_NO = cells.YES_WORDS | cells.NO_WORDS
_STRAY_ROWS = 3
_SYSTEMATIC_SHARE = 0.25
_MIN_SYSTEMATIC_ROWS = 5


class LabelSpec(msgspec.Struct, frozen=True):
    """`classes` are spelled as the user does: (negative, positive) if binary, and none for a regression."""

    column: str
    kind: LabelKind
    classes: tuple[str, ...] = ()


class _Class(msgspec.Struct):
    """The spellings that mean one class, the commonest first. `number` is NaN for a word."""

    name: str
    number: float
    spellings: list[int]
    rows: int


def encode_labels(
    label: pd.Series, *, kind: LabelKind | None = None, positive: str | None = None
) -> tuple[LabelSpec, Floats]:
    """Each row's class index, or its number for a regression; NaN where the row has no label."""
    column = "label" if label.name is None else str(label.name)
    where = f"The label column {quoted([column])}"
    spellings, positions = cells.distinct(cells.as_text(label))
    counts = np.bincount(positions, minlength=len(spellings))
    words = cells.tidy(spellings)
    parsed = Numbers(words)
    numbers = parsed.values(parsed.evident_mark() or ".", where)
    filled = _filled(words, numbers)
    if not filled.any():
        raise InputError(f"{where} is empty. Choose the column that holds the known outcomes.")

    if kind == "regression" or (kind is None and positive is None and _are_amounts(numbers[filled], counts[filled])):
        if (words_among := filled & np.isnan(numbers)).any():
            examples = quoted(spellings.filter(words_among).to_pylist())
            raise InputError(
                f"{where} must hold numbers to predict an amount, but has {examples}. Correct or clear them."
            )
        if len(np.unique(numbers[filled])) == 1:
            raise _one_value(where, spellings.filter(filled)[0].as_py())
        return LabelSpec(column, "regression"), numbers[positions]

    classes = _classes(spellings, _with_yes_no(words, numbers, filled), np.where(filled, counts, 0), where)
    _check_classes(classes, kind, positive, where)
    if len(classes) == 2:
        chosen = _default_positive(classes) if positive is None else _named_class(classes, str(positive), where)
        classes.sort(key=lambda one: one is chosen)
    indices = np.full(len(spellings), np.nan)
    for index, one in enumerate(classes):
        indices[one.spellings] = index
    names = tuple(one.name for one in classes)
    return LabelSpec(column, "binary" if len(classes) == 2 else "multiclass", names), indices[positions]


def _filled(words: Text, numbers: Floats) -> cells.Flags:
    """The cells "None" and "-" mean no label among numbers or yes and no, but are classes beside "mild" or "+"."""
    filled = ~cells.among(words, cells.MISSING_WORDS | cells.NOT_FINITE_WORDS)
    has_other_words = (filled & np.isnan(numbers) & np.isnan(read_yes_no(words))).any()
    return ~cells.among(words, cells.BLANK_WORDS) if has_other_words else filled


def _are_amounts(numbers: Floats, counts: np.ndarray) -> bool:
    known = ~np.isnan(numbers)
    values = np.unique(numbers[known])
    if counts[known].sum() <= counts.sum() / 2 or len(values) <= 2:
        return False
    return len(values) > _MAX_NUMBERED_CLASSES or bool((values % 1 != 0).any())


def _with_yes_no(words: Text, numbers: Floats, filled: cells.Flags) -> Floats:
    """Yes, true and 1 are one class, unless other classes show that "y" or "f" is just a letter."""
    either = np.where(np.isnan(numbers), read_yes_no(words), numbers)
    return either if np.isin(either[filled], (0, 1)).all() else numbers


def _classes(spellings: Text, numbers: Floats, counts: np.ndarray, where: str) -> list[_Class]:
    used = np.flatnonzero(counts)
    if len(used) > 20 * MAX_CLASSES:
        raise _too_many(where, len(used))
    names = {int(at): " ".join(spellings[at].as_py().split()) for at in used}
    exact: dict[float | str, _Class] = {}
    for at in sorted(names, key=lambda at: (-counts[at], names[at])):
        one = exact.setdefault(
            names[at] if np.isnan(numbers[at]) else numbers[at], _Class(names[at], numbers[at], [], 0)
        )
        one.spellings.append(at)
        one.rows += int(counts[at])
    classes: list[_Class] = []
    for one in exact.values():
        twin = next((other for other in classes if _differ_by_a_slip_of_case(other, one)), None)
        if twin is None:
            classes.append(one)
        else:
            twin.spellings += one.spellings
            twin.rows += one.rows
    return sorted(classes, key=lambda one: (np.nan_to_num(one.number, nan=np.inf), one.name.casefold(), one.name))


def _differ_by_a_slip_of_case(common: _Class, rarer: _Class) -> bool:
    """The spellings "Good", "good" and "GOOD" are one class. "hid" and "hId" are two, if both are in regular use."""
    if common.name.casefold() != rarer.name.casefold():
        return False
    both_usual = all(_is_usual_case(one.name) for one in (common, rarer))
    return both_usual or rarer.rows < max(_MIN_SYSTEMATIC_ROWS, _SYSTEMATIC_SHARE * common.rows)


def _is_usual_case(name: str) -> bool:
    return all(word in {word.lower(), word.upper(), word.capitalize(), word.title()} for word in name.split())


def _check_classes(classes: list[_Class], kind: LabelKind | None, positive: str | None, where: str) -> None:
    if len(classes) == 1:
        raise _one_value(where, classes[0].name)
    if len(classes) > MAX_CLASSES:
        raise _too_many(where, len(classes))
    if len(classes) > 2 and (kind == "binary" or positive is not None):
        names = quoted([one.name for one in sorted(classes, key=lambda one: -one.rows)], 6)
        raise InputError(
            f"{where} has {len(classes)} classes ({names}), but a positive class needs exactly two. "
            "Correct or clear the other cells, or name no positive class."
        )
    words = [one for one in classes if np.isnan(one.number) and one.name.casefold() not in _YES_NO]
    word_rows, rows = sum(one.rows for one in words), sum(one.rows for one in classes)
    if kind is None and len(classes) > 2 and 0 < word_rows <= max(rows / 100, min(_STRAY_ROWS, rows / 5)):
        raise InputError(
            f"{where} has a few stray words: {quoted([one.name for one in words])}. Correct or clear them."
        )


def _one_value(where: str, value: str) -> InputError:
    return InputError(
        f"{where} has only one value, {quoted([value])}, so there is nothing to learn. "
        "A blank cell counts as not labelled: fill in the other outcome, or choose another column."
    )


def _too_many(where: str, count: int) -> InputError:
    return InputError(
        f"{where} has {count:,} different values, and the limit is {MAX_CLASSES} classes. "
        "Choose the column that holds the outcome, or group its values."
    )


def _default_positive(classes: list[_Class]) -> _Class:
    low, high = classes
    if low.number <= 0 < high.number:
        return high

    def unlikeliness(one: _Class) -> tuple[bool, bool, int]:
        return one.name.casefold() not in _POSITIVE_WORDS, one.name.casefold() in _NEGATIVE_WORDS, one.rows

    return min(high, low, key=unlikeliness)


def _named_class(classes: list[_Class], positive: str, where: str) -> _Class:
    word = cells.tidy(cells.as_text(pd.Series([positive])))
    number = np.fmax(Numbers(word).values(".", where), read_yes_no(word))[0]
    alike = [one for one in classes if one.name.casefold() == positive.strip().casefold() or one.number == number]
    if not alike:
        names = quoted([one.name for one in classes])
        raise InputError(f"{where} has no value {quoted([positive])}. Choose the positive class from {names}.")
    return max(alike, key=lambda one: one.name == positive.strip())
