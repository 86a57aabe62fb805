"""Cells as text, and the spellings that mean "missing", "yes" and "no"."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Text: TypeAlias = pa.Array
"""An Arrow array of strings, with null where there is no cell."""

BLANK_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "null", "(null)", "\\n", "?", "(blank)"}
    | {"#n/a", "#value!", "#div/0!", "#ref!", "#num!", "#name?", "#null!"}
)
"""Spellings that are never an id or a class."""
MISSING_WORDS = BLANK_WORDS | {"none", "nil", "missing", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", ".."}
NOT_FINITE_WORDS = frozenset({"inf", "+inf", "-inf", "infinity", "-infinity", "-nan", "∞", "-∞"})
YES_WORDS = frozenset({"true", "yes", "y", "t"})
NO_WORDS = frozenset({"false", "no", "n", "f"})

SAMPLE_SIZE = 500
"""How many cells are looked at to choose a way of reading; every cell is then read that way."""


def as_text(column: pd.Series) -> Text:
    """The cells as a person would type them, so the number 7.0 is "7"."""
    if pd.api.types.is_float_dtype(column.dtype):
        return _floats_as_text(column.to_numpy(na_value=np.nan))
    if pd.api.types.is_integer_dtype(column.dtype):
        return _one_piece(pa.array(column).cast(pa.large_string()))
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        return as_text(column.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        is_float = np.array([isinstance(cell, float) for cell in column], dtype=np.bool_)
        others = [cell.hex() if isinstance(cell, bytes) else cell for cell in column.mask(is_float)]
        floats = _floats_as_text(column.where(is_float, np.nan).to_numpy(np.float64))
        return pc.coalesce(floats, as_text(pd.Series(others, dtype="str")))
    return _one_piece(pa.array(column.astype("str"), pa.large_string()))


def as_series(text: Text, name: str | None = None) -> pd.Series:
    return pd.Series(pd.array(text, dtype="str"), name=name)


def distinct(text: Text) -> tuple[Text, NDArray[np.int32]]:
    """The different cells, and each cell's position among them. An absent cell counts as the empty text."""
    encoded = text.fill_null("").dictionary_encode()
    return encoded.dictionary, encoded.indices.to_numpy()


def tidy(text: Text) -> Text:
    """Trimmed, in lower case and with one spelling for each accent and space."""
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pa.array([cell and cell.casefold() for cell in pc.utf8_normalize(text, "NFKC").to_pylist()], text.type)
    return pc.utf8_trim_whitespace(pc.ascii_lower(text))


def among(text: Text, words: frozenset[str]) -> Flags:
    return flags(pc.is_in(text, pa.array(list(words), text.type)))


def matches(text: Text, pattern: str) -> Flags:
    return flags(pc.match_substring_regex(text, pattern))


def flags(mask: pa.Array) -> Flags:
    return np.asarray(mask.fill_null(False), dtype=np.bool_)


def sample(text: Text) -> Text:
    """Filled cells from all over the column, tidied."""
    for step in (max(1, len(text) // SAMPLE_SIZE), 1):
        cells = text.take(np.arange(0, len(text), step)).drop_null()
        words = tidy(cells)
        words = words.filter(~among(words, MISSING_WORDS))
        if len(words) >= SAMPLE_SIZE // 10 or step == 1:
            break
    return words[:: max(1, len(words) // SAMPLE_SIZE)]


def read_categories(text: Text) -> pd.Categorical:
    """Text as sorted categories, where letter case, spacing and curled quotes make no difference and 1.0 is 1."""
    cells, positions = distinct(text)
    words = pc.replace_substring_regex(tidy(cells), r"\s+", " ")
    words = pc.replace_substring_regex(pc.replace_substring_regex(words, "[‘’]", "'"), "[“”]", '"')
    words = pc.replace_substring_regex(words, r"^(-?\d+)[.,]0$", r"\1")
    codes, categories = pd.factorize(as_series(words).mask(among(words, MISSING_WORDS)), sort=True)
    return pd.Categorical.from_codes(codes[positions], categories)


def quoted(cells: list[str], most: int = 3) -> str:
    """A few names or cells for a message."""
    shown = ", ".join(f"“{cell[:40]}…”" if len(cell) > 40 else f"“{cell}”" for cell in cells[:most])
    return shown if len(cells) <= most else f"{shown} and {len(cells) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _floats_as_text(values: NDArray[np.floating]) -> Text:
    whole = np.isfinite(values) & (values == np.floor(values))
    exact = whole & (np.abs(values) < min(1e15, 2.0 ** (np.finfo(values.dtype).nmant + 1)))
    text = pa.array(np.where(exact, values, 0).astype(np.int64), mask=~exact).cast(pa.large_string())
    if exact.all():
        return text
    # A whole number with more digits than its type or a spreadsheet can keep gets an exponent, which shows the loss.
    rounded = whole & ~exact
    exponents = pa.array([np.format_float_scientific(value, trim="-") for value in values[rounded]], text.type)
    text = pc.replace_with_mask(text, pa.array(rounded), exponents)
    return pc.coalesce(text, pa.array(values, mask=exact | np.isnan(values)).cast(text.type))


def _one_piece(text: pa.Array | pa.ChunkedArray) -> Text:
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
