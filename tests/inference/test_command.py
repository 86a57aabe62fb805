import json

import openpyxl
import pandas as pd
import pytest

from vfl.cli import main, predict_text


@pytest.fixture
def case(trained, tmp_path, capsys, monkeypatch):
    case = trained()
    monkeypatch.chdir(tmp_path)
    case.rows.loc[:2, "id"] = ["007", "=1+1", "123456789012345678"]
    case.rows.to_csv("rows.csv", index=False)

    def predict(line, status=0):
        assert main(["predict", str(case.project.folder), *line.split()]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in line else printed.out

    case.predict = predict
    return case


def test_a_budget_is_kept_and_the_files_keep_text(case):
    result = case.predict("--rows rows.csv --out out.csv --route gate --max-calls 120 --spot-check 5% --price 2 --json")
    scores = pd.read_csv("out.csv", dtype=str)
    assert list(scores) == ["id", "prediction", "probability", "source", "reason"]
    assert scores["id"][:3].tolist() == ["007", "'=1+1", "123456789012345678"]
    assert 115 <= result["federated_rows"] == (scores["source"] == "federated").sum() == result["cost"] / 2 <= 120
    assert (result["rows"], result["spot_check"]["rows"] > 40) == (1000, True)
    assert "Batch 1: 1,000 rows" in case.predict("--batch 1 --out out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook("out.xlsx").active.iter_rows(min_row=2, max_row=4)]
    assert [(cell.value, cell.data_type) for cell in cells] == [(id, "s") for id in case.rows["id"][:3]]
    assert len(case.project.scorings()) == 1


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("--out rows.csv/out.csv", "Cannot write"),
        ("--out project", "is a folder"),
        ("--out out.xls", "Cannot write .xls"),
        ("--out out.xlsx", "Excel holds 999 rows"),
        ("--out rows.csv", "would be lost"),
        ("", "--out FILE"),
    ],
)
def test_an_output_that_cannot_be_written_costs_nothing(case, monkeypatch, out, message):
    monkeypatch.setattr("vfl.data.export.EXCEL_MAX_ROWS", 999)
    before = len(case.project.transcript())
    assert message in case.predict(f"--rows rows.csv {out}", status=2)
    assert (case.project.scorings(), len(case.project.transcript())) == ([], before)


def test_the_preview_foretells_the_calls_and_makes_none(case):
    options = "--rows rows.csv --hit-rate 0.8 --costs 1 2 --price 0.5"
    assert "positives found" in case.predict(f"{options} --preview")
    preview = case.predict(f"{options} --preview --json")
    assert {point["route"] for point in preview["tradeoff"]} == {"local", "nearest", "all", "gate"}
    assert not case.project.scorings()
    assert preview["forecast"]["calls"] == 1000 - case.predict(f"{options} --out out.csv --json")["skipped"]


def test_reports_on_the_latest_batch(case):
    case.predict("--rows rows.csv --out out.csv")
    reports = f"--explain {case.rows['id'][9]} --scorecard --profile 5%"
    assert all(words in case.predict(reports) for words in ("A typical customer", "share of the signal", "top 5%"))
    assert case.predict(f"{reports} --json").keys() == {"explanations", "scorecard", "importance", "profile"}
    assert len(case.project.scorings()) == 1


def test_the_scorecard_prints_rounding_error_as_zero():
    card = pd.DataFrame({"range": ["low", "missing"], "share": 0.5, "effect": [-1.54, 1.9e-17]})
    card.attrs["model"] = "local"
    lines = predict_text.scorecard(card, {"host": 1.0}).text.splitlines()
    assert [line.split()[-1] for line in lines[2:4]] == ["-1.54", "+0"]
