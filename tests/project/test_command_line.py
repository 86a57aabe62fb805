import json
import subprocess
import sys

import pandas as pd
import pytest

from tests.helpers import make_tables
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
