"""Writing tables for people to open in a spreadsheet, where text must stay text."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from vfl.atomic import replacing
from vfl.data.cells import Text, as_text, matches
from vfl.errors import InputError

EXCEL_MAX_ROWS = 1_048_575
"""Rows under the header."""
_EXCEL_MAX_TEXT = 32_767
_EXCEL_EXACT_BELOW = 10**15

_FORMULA_START = r"^\s*[-=+@]"
_HARMLESS = r"^\s*(?:[-+]+|[-+][\d.,]+(?:[eE][-+]?\d+)?%?)\s*$"
"""Signed numbers, and the labels + and -, start like a formula but compute nothing."""


def to_csv(frame: pd.DataFrame, separator: str = ",") -> bytes:
    """UTF-8 CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front; the rest is as given."""
    header = separator.join(_csv_cells(pd.Series([str(name) for name in frame.columns])).to_pylist())
    if frame.empty:
        return f"{header}\n".encode()
    columns = [_csv_cells(column) for _, column in frame.items()]
    if len(columns) == 1:
        # An empty line would not count as a row.
        columns[0] = pc.if_else(pc.equal(columns[0], ""), '""', columns[0])
    lines = pc.binary_join_element_wise(*columns, _text(separator))
    body = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), _text("\n"))[0]
    return b"".join([header.encode(), b"\n", body.as_buffer(), b"\n"])


def to_excel(frame: pd.DataFrame) -> bytes:
    """A workbook in which text is stored as text, so that 007, 18-digit ids and =1+1 all show as given."""
    import xlsxwriter

    _check_excel_rows(len(frame))
    columns = [_excel_cells(column) for _, column in frame.items()]
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        plain, bold = book.add_format(), book.add_format({"bold": True})

        def write_text(row: int, position: int, text: str, style: object = None) -> None:
            if text.startswith("<r>"):
                # XlsxWriter would copy this into the file as markup; in two pieces, it is escaped.
                sheet.write_rich_string(row, position, text[:1], style or plain, text[1:])
            else:
                sheet.write_string(row, position, text, style)

        for position, (name, cells) in enumerate(zip(frame.columns, columns, strict=True)):
            longest = max(len(str(cell)) for cell in [name, *cells[:100]])
            sheet.set_column(position, position, min(longest, 50) + 2)
            write_text(0, position, str(name), bold)
        for row, cells_in_row in enumerate(zip(*columns, strict=True), 1):
            for position, cell in enumerate(cells_in_row):
                if isinstance(cell, str):
                    write_text(row, position, cell)
                elif cell is not None:
                    sheet.write_number(row, position, cell)
    return output.getvalue()


def check_writable(path: str | Path, n_rows: int = 0) -> None:
    """Refuse now what `write_table` would refuse later, for a table that costs something to make."""
    target = Path(path).expanduser()
    suffix = target.suffix.lower()
    if suffix in {".xls", ".xlsm", ".xlsb", ".ods"}:
        raise InputError(f"Cannot write {suffix} files. End the file's name in .csv, .xlsx or .parquet.")
    if suffix == ".xlsx":
        _check_excel_rows(n_rows)
    try:
        if target.is_dir():
            raise InputError(f"Cannot write {target}, which is a folder. Name a file to write.")
        if target.is_file() or not target.exists():
            tempfile.TemporaryFile(dir=next(place for place in target.resolve().parents if place.exists())).close()
    except OSError as error:
        raise _cannot_write(target, error) from error


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write Excel for .xlsx, Parquet for .parquet, and otherwise CSV, with tabs for .tsv and gzipped for .gz."""
    check_writable(path)
    target = Path(path).expanduser()
    suffix = target.suffix.lower()
    if suffix == ".xlsx":
        data = to_excel(frame)
    elif suffix == ".parquet":
        data = frame.to_parquet(index=False)
    else:
        data = to_csv(frame, "\t" if target.name.lower().endswith((".tsv", ".tsv.gz")) else ",")
    if suffix == ".gz":
        data = pa.compress(data, "gzip", asbytes=True)
    write_file(data, target)


def write_file(data: bytes, path: str | Path) -> None:
    target = Path(path).expanduser()
    try:
        # A pipe or a device is written to, never replaced.
        is_stream = target.exists() and not target.is_file()
        with target.open("wb") if is_stream else replacing(target.resolve(), private=False) as file:
            file.write(data)
    except OSError as error:
        raise _cannot_write(target, error) from error


def _cannot_write(target: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {target} ({error.strerror}). Choose another place.")


def _check_excel_rows(n_rows: int) -> None:
    if n_rows > EXCEL_MAX_ROWS:
        raise InputError(f"Excel holds {EXCEL_MAX_ROWS:,} rows, and this table has {n_rows:,}. Save it as CSV.")


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())


def _csv_cells(column: pd.Series) -> Text:
    if column.dtype.kind in "iuf":
        return pa.chunked_array([pa.array(column)]).combine_chunks().cast(pa.large_string()).fill_null("")
    text = as_text(column).fill_null("")
    if not matches(text, rf'{_FORMULA_START}|[",;\t\r\n]').any():
        return text
    live = matches(text, _FORMULA_START) & ~matches(text, _HARMLESS)
    text = pc.if_else(live, pc.binary_join_element_wise(_text("'"), text, _text("")), text)
    # Semicolons and tabs are quoted too: some spreadsheets split on them, and the rest could start a formula.
    enclosed = pc.binary_join_element_wise(_text('"'), pc.replace_substring(text, '"', '""'), _text('"'), _text(""))
    return pc.if_else(matches(text, r'[",;\t\r\n]'), enclosed, text)


def _excel_cells(column: pd.Series) -> list[str | float | None]:
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and not (column.abs() >= _EXCEL_EXACT_BELOW).any()):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return list(pa.array(values, mask=~np.isfinite(values)).to_pylist())
    text = as_text(column)
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > _EXCEL_MAX_TEXT:
        raise InputError(f"A cell has more than the {_EXCEL_MAX_TEXT:,} characters that Excel holds. Save it as CSV.")
    return list(text.to_pylist())
