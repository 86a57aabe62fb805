"""A file as people save it gives the same table as a clean one, or a message that names the cause."""

import datetime as dt
import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from vfl.data import files
from vfl.data.tables import Upload, load_table, read_table
from vfl.errors import InputError

CLEAN = """\
id,city,income,joined,label
1,Zürich,52000.5,2021-03-15,yes
2,Köln,,2020-11-02,no
3,Paris,-450.25,2019-07-28,no
"""
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = [
    ["id", "city", "income", "joined", "label"],
    [1, "Zürich", 52000.5, dt.date(2021, 3, 15), "yes"],
    [2, "Köln", None, dt.date(2020, 11, 2), "no"],
    [3, "Paris", -450.25, dt.date(2019, 7, 28), "no"],
]


def workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()


def load(data):
    upload = Upload("bank.csv", data.encode() if isinstance(data, str) else data)
    return load_table(upload, owner="bank", id_column="id", label_column="label")


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Customers, spring\n\nExported:,2024-01-05\n" + CLEAN,
    "padded title": "Customers,,,,\n,,,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n2", "\n\n,,,,\n   \n2") + "\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "header again": CLEAN.replace("\n3", f"\n{HEADER}\n3"),
    "total and remark": CLEAN + "Total,,51550.25,,\n\n-----\nMade by the risk team\n",
    "quotes after spaces": CLEAN.replace(",Paris,", ', "Paris",'),
    "pandas row numbers": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
    "a column twice": "".join(f"{line},{line.split(',')[-1]}\n" for line in CLEAN.splitlines()),
    "excel": workbook(ROWS),
    "excel with a cover and a title": workbook([["Read me"]], [["Customers"], [], *([None, *row] for row in ROWS)]),
    "parquet": pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet(),
    "parquet indexed by id": pd.DataFrame(ROWS[1:], columns=ROWS[0]).set_index("id").to_parquet(),
}


@pytest.mark.parametrize("style", SAVED)
def test_every_way_of_saving_gives_the_same_table(style):
    table = load(SAVED[style])
    assert list(table.ids) == ["1", "2", "3"]
    assert list(table.label) == ["yes", "no", "no"]
    assert list(table.features) == ["city", "income", "joined"]
    assert list(table.features["city"]) == ["zürich", "köln", "paris"]
    np.testing.assert_array_equal(table.features["income"], [52000.5, np.nan, -450.25])
    assert list(table.features["joined"]) == [18701, 18568, 18105]


def test_cells_are_as_given():
    frame = read_table(Upload("a.csv", b'id,note\n007,"a, ""b""\nc"\n123456789012345678,NA\n'))
    assert frame.to_dict("list") == {"id": ["007", "123456789012345678"], "note": ['a, "b"\nc', "NA"]}


def test_a_single_column_is_not_split():
    assert read_table(Upload("a.csv", b"customer id\na;1\nb\nc\n")).to_dict("list") == {
        "customer id": ["a;1", "b", "c"]
    }


def test_a_header_may_leave_a_column_unnamed():
    frame = read_table(Upload("a.csv", b"id,a,b,\n1,x,y,z\n2,x,y,z\n"))
    assert list(frame) == ["id", "a", "b", "Unnamed: 3"]


def test_a_category_called_total_is_no_total_row():
    assert len(read_table(Upload("a.csv", b"loss,id\ntotal,1\npartial,2\ntotal,3\n"))) == 3


def test_a_long_file_with_a_remark_keeps_every_row():
    rows = "".join(f"{number},{number % 2}\n" for number in range(3_000))
    table = load(f"id,label\n{rows}End of the report\n")
    assert list(table.ids) == [str(number) for number in range(3_000)]
    assert "End of the report" in table.notes[0]
    with pytest.raises(InputError, match="line 3,002 has 3 cells"):
        load(f"id,label\n{rows}a,b,c\n")


def test_different_columns_with_one_name_are_both_kept():
    table = load("id,x,x,x,label\n1,1,2,3,a\n2,4,5,6,b\n")
    assert table.features.to_dict("list") == {"x": [1, 4], "x (2)": [2, 5], "x (3)": [3, 6]}
    assert "more than one column" in table.notes[0]


def test_excel_ids_of_mixed_type_stay_as_typed():
    assert list(load(workbook([["id", "label"], [7, 1], ["007", 0], ["A8", 1]])).ids) == ["7", "007", "A8"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (workbook(), "is empty"),
        (workbook(ROWS[:1]), "no rows"),
        (CLEAN.replace("Köln", "Köln, Rhine"), "line 3 has 6 cells"),
        (CLEAN.replace("Köln", '"Köln'), "quote .* on line 3"),
        (CLEAN.replace("Köln", '"Köln') + BODY * 2_000, "quote .* on line 3"),
        ("id,label,label\n1,a,b\n2,b,b\n", "all called “label”"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "cannot be read"),
        (workbook(ROWS)[:-100], "cannot be read"),
        (workbook([["id", "label"], [1234567890123456, 1], [7, 0]]), "lost digits"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_gets_a_message_with_the_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        load(data)


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(InputError, match="no file at"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path)


@pytest.mark.parametrize("style", ["clean", "gzip", "excel", "parquet"])
@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_COLUMNS"])
def test_limits_are_enforced(monkeypatch, style, limit):
    monkeypatch.setattr(files, limit, 2)
    with pytest.raises(InputError, match="limit"):
        load(SAVED[style])


def test_a_workbook_with_a_far_stray_cell_is_refused_before_it_is_read():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["ZZ100000"] = "x"
    output = io.BytesIO()
    book.save(output)
    with pytest.raises(InputError, match="70,200,000 cells"):
        load(output.getvalue())
