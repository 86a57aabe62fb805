"""From a CSV, Excel or Parquet file to a frame of its cells, as given."""

import csv
import gzip
import io
import itertools
import os
import re
import zipfile
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from vfl.data.cells import quoted
from vfl.data.layout import HEAD_ROWS, find_header, name_columns, trim_rows
from vfl.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 250_000_000
MAX_WORKBOOK_CELLS = 25_000_000

_SEPARATORS = "\t;|,"
"""In order of preference: a comma is the likeliest to be part of a cell."""
_HEAD_BYTES = 1 << 20
_TAIL_BYTES = 1 << 12
_SHEET_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


@dataclass(frozen=True)
class Upload:
    """A file that is held in memory."""

    name: str
    data: bytes = field(repr=False)
    allowance: float = 1.0  # The share of the limits on bytes and cells that it may use. A small server lowers it.


Source: TypeAlias = str | Path | pd.DataFrame | Upload


def source_name(source: Source) -> str:
    if isinstance(source, pd.DataFrame):
        return "a table"
    if not isinstance(source, str | os.PathLike | Upload):
        raise InputError(f"A table is a file's path or a pandas DataFrame, not {type(source).__name__}.")
    return source.name if isinstance(source, Upload) else Path(source).name


def read_table(source: Source) -> pd.DataFrame:
    """The cells under the header, with unique column names. The format is told from the content, not the file's name.

    `attrs` carries what the cells cannot: "separator", "notes", and the names that were "repeated" in the header.
    """
    if isinstance(source, pd.DataFrame):
        _check_size("The table", *source.shape)
        return name_columns(source, list(source.columns))
    name = quoted([source_name(source)])
    allowance = source.allowance if isinstance(source, Upload) else 1.0
    try:
        data = _content(source, name, allowance)
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return _read_parquet(data, name, allowance)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _read_workbook(data, name, allowance)
        return _read_delimited(data, name)
    except FileNotFoundError:
        raise InputError(f"There is no file at {source}. Check the path.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, CalamineError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read ({reason}). Give a complete CSV, Excel or Parquet file.") from error


def _content(source: str | Path | Upload, name: str, allowance: float) -> bytes:
    if isinstance(source, Upload):
        data = source.data
    else:
        path = Path(source).expanduser()
        _check_bytes(name, path.stat().st_size, allowance)
        data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        with gzip.open(io.BytesIO(data)) as unpacked:
            data = unpacked.read(int(MAX_BYTES * allowance) + 1)
    _check_bytes(name, len(data), allowance)
    return data


def _check_bytes(name: str, size: int, allowance: float) -> None:
    if size > (limit := MAX_BYTES * allowance):
        raise InputError(f"{name} is over the limit of {limit / 1e9:g} GB unpacked. Keep fewer rows or columns.")


def _check_size(name: str, rows: int, columns: int, max_cells: int = MAX_CELLS) -> None:
    limits = {"rows": (rows, MAX_ROWS), "columns": (columns, MAX_COLUMNS), "cells": (rows * columns, max_cells)}
    for what, (count, limit) in limits.items():
        if count > limit:
            raise InputError(f"{name} has {count:,} {what}, and the limit is {limit:,}. Keep fewer rows or columns.")


def _read_parquet(data: bytes, name: str, allowance: float) -> pd.DataFrame:
    file = pq.ParquetFile(pa.BufferReader(data))
    _check_size(name, file.metadata.num_rows, file.metadata.num_columns, int(MAX_CELLS * allowance))
    # Arrow's own integers, because NumPy's would turn 18-digit ids into floats as soon as one is missing.
    frame = file.read().to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None)
    return name_columns(frame, list(frame.columns))


def _read_workbook(data: bytes, name: str, allowance: float) -> pd.DataFrame:
    if data.startswith(b"PK"):
        _check_packed_workbook(data, name, allowance)
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in visible or book.sheet_names]
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    _check_size(name, sheet.height, sheet.width, int(MAX_WORKBOOK_CELLS * allowance))
    rows = sheet.to_python()
    header = _header_of([[str(cell) for cell in row] for row in rows[:HEAD_ROWS]], name)
    body = pd.DataFrame(rows[header + 1 :], columns=range(len(rows[header])), dtype=object)
    if sum(other.height > 0 for other in sheets) > 1:
        body.attrs["notes"] = [f"the workbook has several sheets; the largest, {quoted([sheet.name])}, was read."]
    return trim_rows(name_columns(body.mask(body == ""), list(rows[header]))).infer_objects()


def _check_packed_workbook(data: bytes, name: str, allowance: float) -> None:
    """Refuse by the sizes that the workbook declares, since one stray cell far out makes a sheet fill the memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_bytes(name, sum(member.file_size for member in archive.infolist()), allowance)
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                with archive.open(member) as sheet:
                    extent = _SHEET_EXTENT.search(sheet.read(4096))
                if extent:
                    columns = sum((letter - 64) * 26**place for place, letter in enumerate(extent[1][::-1]))
                    _check_size(name, int(extent[2]), columns, int(MAX_WORKBOOK_CELLS * allowance))


def _read_delimited(data: bytes, name: str) -> pd.DataFrame:
    from bs4.dammit import UnicodeDammit

    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or "\0" in text:
        raise InputError(f"{name} holds bytes that are not text. Give an Excel or Parquet file, or a CSV in UTF-8.")
    lines = io.StringIO(text[:_HEAD_BYTES], newline="").readlines()
    separator = max(_SEPARATORS, key=lambda candidate: _regularity(lines, candidate))
    if not _regularity(lines, separator):
        separator = ","
    head = _head(lines, separator)
    header = _header_of([row for row, _ in head], name)
    names, header_lines = head[header]
    rest = text[sum(map(len, lines[:header_lines])) :].encode()
    _check_size(name, rest.count(b"\n") or rest.count(b"\r"), len(names))
    body = _parse_rows(rest, separator, len(names), name, header_lines)
    body.attrs["separator"] = separator
    return trim_rows(name_columns(body, list(names)))


def _head(lines: list[str], separator: str) -> list[tuple[list[str], int]]:
    """The first rows that are not blank lines, each with the number of the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head: list[tuple[list[str], int]] = []
    # A broken row ends the look; reading the whole file names its line.
    with suppress(csv.Error):
        head.extend((row, reader.line_num) for row in itertools.islice(filter(None, reader), HEAD_ROWS))
    return head


def _regularity(lines: list[str], separator: str) -> int:
    """How many of the first rows the separator splits, counting double those that it splits into the usual number."""
    widths = [len(row) for row, _ in _head(lines, separator)]
    split = Counter(width for width in widths if width > 1)
    if not split or (widths[-1] == 1 and split.total() <= len(widths) / 2):
        return 0
    return split.total() + max(split.values())


def _header_of(rows: list[list[str]], name: str) -> int:
    header = find_header(rows)
    if header is None:
        raise InputError(f"{name} is empty. It needs a row of column names, then one row for each customer.")
    return header


def _parse_rows(body: bytes, separator: str, width: int, name: str, lines_above: int) -> pd.DataFrame:
    names = [str(position) for position in range(width)]
    if (frame := _parse_even_rows(body, separator, names)) is not None:
        return frame
    # Most often only a remark under the table is uneven.
    cut = body.rfind(b"\n", 0, max(0, len(body) - _TAIL_BYTES)) + 1
    if (frame := _parse_even_rows(body[:cut], separator, names)) is None:
        return _parse_uneven_rows(body, separator, names, name, lines_above)
    tail = _parse_uneven_rows(body[cut:], separator, names, name, lines_above + body.count(b"\n", 0, cut))
    return pd.concat([frame, tail], ignore_index=True)


def _parse_even_rows(body: bytes, separator: str, names: list[str]) -> pd.DataFrame | None:
    """The fast way. None for rows of different lengths, and for quotes that Arrow would misread."""
    has_quotes = b'"' in body
    if has_quotes and (body.count(b'"') % 2 or f'{separator} "'.encode() in body):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return pd.DataFrame(table.to_pandas())


def _parse_uneven_rows(body: bytes, separator: str, names: list[str], name: str, lines_above: int) -> pd.DataFrame:
    """Short rows are filled with blanks, and long ones refused unless the extra cells are blank."""
    lines = io.TextIOWrapper(io.BytesIO(body), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    width, line = len(names), lines_above + 1
    rows: list[list[str]] = []
    blocks: list[pd.DataFrame] = []

    def close_block() -> None:
        block = pd.DataFrame(rows, columns=names, dtype="str")
        blocks.append(block.mask(block == ""))
        rows.clear()

    try:
        for row in reader:
            if len(row) > width and "".join(row[width:]).strip():
                raise InputError(
                    f"{name}: line {line:,} has {len(row)} cells, but the header has {width}. "
                    f"Put quotes around any cell that contains {separator!r}, or name every column."
                )
            rows.append(row[:width] + [""] * (width - len(row)))
            line = lines_above + reader.line_num + 1
            if len(rows) == 50_000:
                close_block()
    except csv.Error as error:
        raise InputError(f'{name}: a quote (") on line {line:,} is not closed properly. Close or remove it.') from error
    close_block()
    return pd.concat(blocks, ignore_index=True)
