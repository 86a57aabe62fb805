import io
import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.helpers import make_tables
from vfl import Project
from vfl.cli import main


@pytest.fixture
def files(tmp_path, monkeypatch):
    host, guests = make_tables(300)
    monkeypatch.chdir(tmp_path)
    host.rename(columns={"h0": "![x](y)", "h1": "__id__"}).to_csv("host.csv", index=False)
    guests["a"].to_csv("a.csv", index=False, sep=";")


LOAD = "load p --host host.csv --guest a=a.csv --id id --label y"


def test_load_train_predict(files, capsys):
    def vfl(command):
        assert main([*command.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert vfl(LOAD)["aligned_rows"] == 300
    run = vfl("train p --validation-out validation.csv")
    assert (run["run"], run["epsilon"]) == (1, None)
    assert run["federated"]["auc"] > run["local"]["auc"]
    assert list(pd.read_csv("validation.csv")) == ["id", "label", "local", "federated"]
    counts = vfl("predict p --rows host.csv --out scores.csv")
    assert (counts["rows"], counts["federated_rows"]) == (300, 300)
    scores = pd.read_csv("scores.csv")
    assert list(scores) == ["id", "prediction", "probability", "source", "reason"]
    assert ((scores["prediction"] == "yes") == (scores["probability"] >= 0.5)).all()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("load q --host missing.csv --guest a=a.csv --id id --label y", "missing.csv"),
        ("load q --host host.csv --guest a.csv --id id --label y", "NAME=FILE"),
        ("load q --host host.csv --guest host=a.csv --id id --label y", "cannot name a guest"),
        ("load q --host host.csv --guest a=a.csv --id id --label outcome", "outcome"),
        ("load q --demo nothing", "credit"),
        ("load q --demo credit --label y", "has its own tables, id and label"),
        ("load q --demo credit --validation-share 0%", "between 0.05 and 0.5"),
        ("load q --host host.csv --guest a=a.csv --id id", "needs the label column's name."),
        (f"{LOAD} --guest-min-columns 0", "1 or more"),
        (f"{LOAD} --guest-min-columns z=1", "called 'z'"),
        ("load host.csv --demo credit", "is a file"),
        ("train q", "No data is loaded"),
        ("train p --model linear", "does not fit"),
        ("train p --model boosting --protection paillier", "runs under shares"),
        ("train p --iterations 0", "between 1 and"),
        ("train p --epsilon 1", "neural"),
        ("predict p --rows host.csv --out scores.csv", "Train one first"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(files, capsys, command, cause):
    assert main(LOAD.split()) == 0
    capsys.readouterr()
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert (printed.out, cause in printed.err) == ("", True)


def test_help_loads_no_heavy_library():
    script = "import sys; from vfl.cli import main\ntry: main(['--help'])\nfinally: print(sorted(sys.modules))"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "predict" in printed
    assert not any(f"'{library}'" in printed for library in ("numpy", "pandas", "streamlit"))


@pytest.fixture
def vfl(files, capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


def test_load_says_how_it_understood_the_label(vfl):
    assert "whether “y” is “no”" in vfl(f"{LOAD} --positive no").out
    assert "“h2” as a number" in vfl(LOAD.replace("--label y", "--label h2")).out


def test_load_notices_the_label_in_a_guests_file(vfl):
    assert "also has a column" not in vfl(LOAD).err
    assert "Guest 'a' also has a column “y”" in vfl(LOAD.replace("a.csv", "host.csv")).err


def test_a_narrow_guest_is_left_out_until_it_lowers_its_minimum(vfl):
    make_tables(300, widths=(3, 3, 1))[1]["b"].to_csv("b.csv", index=False)
    notes = vfl(f"{LOAD} --guest b=b.csv").err
    assert ("'b' has 1 usable column," in notes, "--guest-min-columns" in notes) == (True, True)
    assert Project("p").train(protection="shares").guests == ["a"]
    assert "usable" not in vfl(f"{LOAD} --guest b=b.csv --guest-min-columns b=1 --guest-epsilon 2").err
    policies = [(guest.policy.min_columns, guest.policy.epsilon) for guest in Project("p").dataset.guests]
    assert policies == [(3, 2), (1, 2)]
    assert Project("p").train(protection="shares").guests == ["a", "b"]


def test_a_file_that_cannot_be_written_costs_no_run(vfl):
    vfl(LOAD)
    assert "Cannot write .xls" in vfl("train p --validation-out scores.xls", 2).err
    assert Project("p").runs() == []


def test_an_error_after_the_costly_step_says_that_it_was_done(vfl):
    vfl(LOAD)
    vfl("train p --protection shares")
    assert "were written to out.csv" in vfl("predict p --rows host.csv --out out.csv --explain nobody", 2).err
    assert len(pd.read_csv("out.csv")) == 300
    assert "was settled all the same" in vfl("ledger p --settle --statement nobody=s.csv", 2).err
    assert "was settled" not in vfl("ledger p --statement nobody=s.csv", 2).err


def test_a_column_to_drop_may_be_typed_in_any_case(vfl):
    vfl(LOAD)
    vfl("features p --protection shares --drop H2")
    assert Project("p").selection.host == ["![x](y)", "__id__"]


def test_output_survives_an_encoding_without_greek(vfl, monkeypatch):
    vfl(LOAD)
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252", write_through=True))
    assert main(["privacy", "p"]) == 0
    assert b"noised trainings" in printed.getvalue()
