"""Finding the table in a sheet: its header, its column names, and the rows that are not customers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from vfl.data.cells import as_text, counted, matches, quoted

HEAD_ROWS = 60
"""The header is looked for among this many rows."""
UNNAMED = "Unnamed: "
"""The start of the name of a column with a blank header, as pandas writes it."""

_FOOT_ROWS = 5
_TOTAL = re.compile(r"(?:grand |sub)?(?:totals?|sum):?", re.IGNORECASE)
_REMARK = re.compile(r" |^\W+$")
_VALUE = re.compile(r"[-+$€£]?\d[-\d.,/: %]*")


def find_header(rows: list[list[str]]) -> int | None:
    """The position of the header among a sheet's first rows, below any title. None if they are all blank."""
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    width = max(map(len, filled), default=0)
    if width == 0:
        return None
    wide = [position for position, row in enumerate(filled) if len(row) > width / 2 or _spans(rows[position], width)]
    for position, below in pairwise(wide):
        # A line such as "Exported by, Ann" can be nearly as wide as a narrow table, but a fuller row of names follows.
        names_follow = len(filled[below]) == width and not any(map(_VALUE.fullmatch, filled[below]))
        is_comment = filled[position][0].startswith("# ") and len(filled[position]) != len(filled[below])
        is_title = len(filled[position]) < width or filled[position][0].endswith(":")
        if not is_comment and not (is_title and names_follow and rows[position][0].strip()):
            return position
    return wide[-1]


def _spans(row: list[str], width: int) -> bool:
    """Whether this is the header of a single column beside an unnamed row counter."""
    return width == len(row) == 2 and not row[0].strip() and bool(row[1].strip())


def name_columns(frame: pd.DataFrame, header: Sequence[object]) -> pd.DataFrame:
    """Give every column a distinct name, and drop those that are nameless and empty or an exact copy."""
    columns: dict[str, pd.Series] = {}
    seen: Counter[str] = Counter()
    notes, repeated = list(frame.attrs.get("notes", [])), list(frame.attrs.get("repeated", []))
    body = frame.reset_index(drop=True)
    body.attrs = {}
    for position, cell in enumerate(header):
        column = body.iloc[:, position]
        name = " ".join(str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).split())
        if (not name or name.startswith(UNNAMED)) and not matches(as_text(column), r"\S").any():
            continue
        name = name or f"{UNNAMED}{position}"
        seen[name] += 1
        if name in columns:
            if column.equals(columns[name]):
                continue
            repeated.append(name)
            first_name = name
            while name in columns or name in header:
                name = f"{first_name} ({seen[first_name]})"
                seen[first_name] += name in columns or name in header
            notes.append(f"{quoted([first_name])} heads more than one column; a later one is called {quoted([name])}.")
        columns[name] = column
    # An index with a name is a column that its owner set aside, most often the id.
    levels = [level for level in frame.index.names if isinstance(level, str) and level not in columns]
    index = {level: pd.Series(frame.index.get_level_values(level)) for level in levels}
    named = pd.DataFrame(index | columns, index=body.index, copy=False)
    named.attrs = frame.attrs | {"notes": notes, "repeated": repeated}
    return named


def trim_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop empty rows, repeats of the header, and totals or remarks under the table."""
    empty = repeats = np.arange(len(frame))
    for name in frame.columns:
        if len(empty) or len(repeats):
            column = frame[name]
            empty = empty[~matches(as_text(column.iloc[empty]), r"[^\s\p{Zs}]")]
            repeats = repeats[(column.iloc[repeats] == name).to_numpy(bool)]
    keep = np.ones(len(frame), dtype=bool)
    keep[empty] = keep[repeats] = False
    last = np.flatnonzero(keep)[-_FOOT_ROWS - 1 :]
    footer = _footer([[str(cell).strip() for cell in frame.iloc[row].fillna("")] for row in last])
    # A word that other rows have too is a category.
    if footer and (frame.iloc[:, 0] == footer[0]).sum() <= 1:
        keep[last[-len(footer) :]] = False
        note = f"{counted(len(footer), 'row')} of totals or remarks under the table left out ({quoted(footer)})."
        frame.attrs["notes"] = [*frame.attrs["notes"], note]
    return frame if keep.all() else frame[keep].reset_index(drop=True)


def _footer(last_rows: list[list[str]]) -> list[str]:
    """The first words of each closing row that is a total, or a remark under a column of single words."""
    footer: list[str] = []
    for row in reversed(last_rows[1:]):
        filled = [cell for cell in row if cell]
        is_total = _TOTAL.fullmatch(filled[0]) and all(map(_VALUE.fullmatch, filled[1:]))
        is_remark = len(row) > 1 and filled == row[:1] and _REMARK.search(row[0]) and " " not in last_rows[0][0]
        if not (is_total or is_remark):
            break
        footer.insert(0, filled[0])
    return footer
