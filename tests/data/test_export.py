import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from vfl.atomic import replacing
from vfl.data.export import EXCEL_MAX_ROWS, to_csv, to_excel, write_table
from vfl.data.tables import read_table
from vfl.errors import InputError

ORDINARY = ["007", "123456789012345678", "-1", "+1", "-2.5e-3", "-", "<=50K", "c ", 'a,"b"\nc', "x;=1", "Zoë", ""]
FORMULAS = ["=1+1", "+1+1", "-A1", "@SUM(A1)", " =1+1", "\t=1+1"]


def csv_rows(frame):
    return list(csv.reader(io.StringIO(to_csv(frame).decode(), newline="")))


def test_csv_writes_ordinary_text_as_given_and_disarms_formulas():
    rows = csv_rows(pd.DataFrame({"=1+1": ORDINARY + FORMULAS}))
    assert [cell for (cell,) in rows] == ["'=1+1", *ORDINARY, *(f"'{cell}" for cell in FORMULAS)]


def test_csv_keeps_numbers_exact():
    values = np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-100, 100)
    rows = csv_rows(pd.DataFrame({"id": np.arange(200) + 10**17, "value": values, "gap": np.nan}))[1:]
    assert [(int(a), float(b), c) for a, b, c in rows] == [(10**17 + at, v, "") for at, v in enumerate(values)]


def test_an_empty_table_keeps_its_header():
    assert to_csv(pd.DataFrame(columns=["id", "prediction"])) == b"id,prediction\n"


def test_excel_stores_text_as_text():
    cells = [*ORDINARY[:-1], *FORMULAS, "<r><t>markup</t></r>", "https://example.org"]
    frame = pd.DataFrame({"=1+1": cells, "long": 123456789012345678, "probability": 0.25, "gap": np.nan})
    sheet = openpyxl.load_workbook(io.BytesIO(to_excel(frame))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(cell, "s") for cell in ["=1+1", *cells]]
    assert [cell.value for cell in sheet[2]][1:] == ["123456789012345678", 0.25, None]


def test_more_rows_than_excel_holds_are_refused():
    with pytest.raises(InputError, match="Save it as CSV"):
        to_excel(pd.DataFrame({"id": np.arange(EXCEL_MAX_ROWS + 1)}))


@pytest.mark.parametrize(
    ("name", "start"), [("a.csv", b"id,"), ("a.XLSX", b"PK"), ("a.parquet", b"PAR1"), ("a.csv.gz", b"\x1f\x8b")]
)
def test_the_suffix_picks_the_format(tmp_path, name, start):
    frame = pd.DataFrame({"id": ["007", "8"], "prediction": ["yes", "no"]})
    write_table(frame, tmp_path / "new" / name)
    assert (tmp_path / "new" / name).read_bytes().startswith(start)
    assert read_table(tmp_path / "new" / name).to_dict("list") == frame.to_dict("list")


def test_a_place_that_cannot_be_written_is_explained(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pd.DataFrame({"id": [1]}), tmp_path)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "scores.csv"
    path.write_text("old")
    with pytest.raises(TypeError), replacing(path, private=False) as file:
        file.writelines([b"new", None])
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("scores.csv", "old")]


def test_a_tsv_file_has_tabs(tmp_path):
    write_table(pd.DataFrame({"id": ["a\tb"], "score": [0.5]}), tmp_path / "scores.tsv")
    assert (tmp_path / "scores.tsv").read_text() == 'id\tscore\n"a\tb"\t0.5\n'
