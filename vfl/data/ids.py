"""When two spellings are the same id, the digests that alignment works on, and why two id columns may not match."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal, TypeAlias

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from vfl.data.cells import MISSING_WORDS, Text, among, as_text, flags, matches, quoted
from vfl.errors import InputError

Ids: TypeAlias = pd.Series | pd.Index | np.ndarray | Sequence[object]
Digests: TypeAlias = NDArray[np.uint64]

_SHAPE_SAMPLE = 10_000


class IdShape(msgspec.Struct, frozen=True):
    """Coarse facts about a column of ids. They cross between parties, so none describes a single id."""

    length: int
    style: Literal["digits", "email", "text"]
    leading_zeros: bool
    punctuated: bool
    mixed_case: bool


def canonical_ids(ids: Ids) -> Text:
    """One spelling for each id, and the empty text for a blank one.

    Outer spaces go, 7.0 is 7 and 1,234 is 1234, but 007 is not 7. Letter case is dropped from an id written in one
    case or capitalised, and from e-mail addresses and names. An id that mixes cases, such as "aB3x", comes from a
    system in which case matters, and keeps it.
    """
    given = as_text(
        ids if isinstance(ids, pd.Series) else pd.Series(ids, dtype=None if hasattr(ids, "dtype") else object)
    )
    text = given.fill_null("")
    if pc.all(pc.ascii_is_decimal(text), min_count=0).as_py():
        return text
    text = pc.utf8_trim_whitespace(text)
    unusual = matches(text, r"[^ -~]|^[=']|^-?\d+[.,]")
    if unusual.any():
        text = pc.replace_with_mask(text, pa.array(unusual), _respelled(text.filter(unusual)))
    lower = pc.utf8_lower(text)
    keeps_case = flags(pc.not_equal(lower, text)) & flags(pc.not_equal(pc.utf8_upper(text), text))
    if keeps_case.any():
        keeps_case &= flags(pc.not_equal(pc.utf8_capitalize(text), text)) & ~matches(text, "[@ ]")
        lower = pc.if_else(keeps_case, text, lower)
    return pc.if_else(among(lower, MISSING_WORDS), "", lower)


def digest_ids(ids: Ids) -> Digests:
    """Shape (n, 2): the first 128 bits of each canonical id's SHA-256. Unkeyed, so they never leave their party."""
    return digest_canonical(canonical_ids(ids))


def digest_canonical(canonical: Text) -> Digests:
    spellings = canonical.cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    digests = b"".join([sha256(spelling).digest() for spelling in spellings])
    return np.frombuffer(digests, "<u8").reshape(-1, 4)[:, :2].astype(np.uint64)


def refuse_rounded_ids(canonical: Text, owner: str) -> None:
    """Ids that passed through a floating-point number would match the wrong customers."""
    if not pc.any(pc.match_substring(canonical, "e+")).as_py():
        return
    rounded = canonical.filter(matches(canonical, r"^\d(?:[.,]\d+)?e\+\d+$"))
    if len(rounded):
        raise InputError(
            f"{owner}: ids such as {quoted(rounded[:1].to_pylist())} were stored as numbers and have lost digits. "
            "Export the data again with the id column as text."
        )


def id_shape(ids: Ids) -> IdShape:
    column = pd.Series(ids)
    text = canonical_ids(column.iloc[:: max(1, len(column) // _SHAPE_SAMPLE)])
    text = text.filter(pc.not_equal(text, ""))

    def share(pattern: str) -> float:
        return float(matches(text, pattern).sum()) / max(1, len(text))

    return IdShape(
        length=int(np.median(pc.utf8_length(text))) if len(text) else 0,
        style="digits" if share(r"^\d+$") > 0.5 else "email" if share("@") > 0.5 else "text",
        leading_zeros=share(r"^\D*0\d") > 0.05,
        punctuated=share(r"[^\pL\pN]") > 0.5,
        mixed_case=share(r"\p{Lu}") > 0.5,
    )


def explain_mismatch(name_a: str, shape_a: IdShape, name_b: str, shape_b: IdShape) -> str:
    """The likeliest reason why two parties share few ids or none, and what to do."""
    styles = {"digits": "digits only", "email": "e-mail addresses", "text": "codes with letters or punctuation"}
    if shape_a.style != shape_b.style:
        return (
            f"The ids of {name_a} are {styles[shape_a.style]}, but those of {name_b} are {styles[shape_b.style]}. "
            "Check that both use the same id column, and remove any prefix that only one of them adds."
        )
    for in_a, in_b, trait, advice in (
        (
            shape_a.leading_zeros,
            shape_b.leading_zeros,
            "have leading zeros",
            "007 and 7 are different ids, and spreadsheets drop such zeros. Export both id columns as text.",
        ),
        (
            shape_a.punctuated,
            shape_b.punctuated,
            "contain dashes, spaces or other punctuation",
            "Write them the same way in both files.",
        ),
        (
            shape_a.mixed_case,
            shape_b.mixed_case,
            "mix capital and small letters",
            "Letter case counts in such ids, so write them the same way in both files.",
        ),
    ):
        if in_a != in_b:
            having, lacking = (name_a, name_b) if in_a else (name_b, name_a)
            return f"The ids of {having} {trait}, but those of {lacking} do not. {advice}"
    if shape_a.length != shape_b.length:
        return (
            f"The ids of {name_a} typically have {shape_a.length} characters, and those of {name_b} have "
            f"{shape_b.length}. Check that both use the same id column, with the same prefix and padding."
        )
    return (
        f"The ids of {name_a} and {name_b} look alike, so the files probably cover different customers or number them "
        "differently. Check that both use the same id column."
    )


def _respelled(text: Text) -> Text:
    text = pc.utf8_trim_whitespace(pc.replace_substring_regex(pc.utf8_normalize(text, "NFC"), r"\p{Cf}", ""))
    # ="007" and '007 are the two ways to make a spreadsheet keep an id as text.
    text = pc.replace_substring_regex(text, r"""^="(.*)"$|^'(.*)$""", r"\1\2")
    text = pc.if_else(matches(text, r"^[1-9]\d{0,2}(?:,\d{3})+$"), pc.replace_substring(text, ",", ""), text)
    # 7.000 stays as it is, since it may be seven thousand.
    return pc.replace_substring_regex(text, r"^(-?\d+)[.,](?:0|00|0{4,})$", r"\1")
