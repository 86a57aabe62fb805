"""Saving a selection, suggesting one, and training on it, from Python and the command line."""

import json

import numpy as np
import pytest

from tests.helpers import load_project, make_tables
from vfl import InputError, Project
from vfl.cli import main


@pytest.fixture
def project(tmp_path):
    host, guests = make_tables(900, (3, 4, 3))
    rng = np.random.default_rng(5)
    guests["a"]["copy"] = 3 * host.set_index("id")["h2"].loc[guests["a"]["id"]].to_numpy() - 1
    guests["noise"] = host[["id"]].assign(**{f"n{place}": rng.normal(size=900) for place in range(3)})
    loaded = load_project(tmp_path, host.assign(constant=1), guests)
    loaded.features(protection="shares")
    return loaded


def run_cli(capsys, *arguments):
    status = main([str(argument) for argument in arguments])
    output = capsys.readouterr()
    return status, output.out, output.err


def test_a_suggestion_buys_neither_copies_nor_noise(project):
    before, suggestion = project.selection, project.suggest_features()
    assert suggestion.left_out["a", "a-05"] == "a copy of your column 'h2'"
    assert suggestion.selection.guests == {"a": ["a-01", "a-02", "a-03", "a-04"], "b": ["b-01", "b-02", "b-03"]}
    assert "h2" in suggestion.selection.host
    assert project.selection == before


def test_a_suggestion_meets_a_guests_minimum(tmp_path):
    host, guests = make_tables(900, (2, 1))
    guests["a"][["n0", "n1", "n2", "n3"]] = np.random.default_rng(5).normal(size=(900, 4))
    project = load_project(tmp_path, host, guests)
    project.features(protection="shares")
    chosen = project.select(project.suggest_features().selection).guests["a"]
    assert (len(chosen), chosen[0]) == (3, "a-01")


def test_the_selection_is_saved_and_drives_training(project):
    everything = project.estimate().seconds
    project.train(protection="shares")
    project.select({"host": ["h1", "h0"], "b": [], "noise": []})
    assert Project(project.folder).selection.columns["host"] == ["h0", "h1"]
    assert project.estimate().seconds < everything
    run = project.train(protection="shares")
    assert (run.selection, run.guests) == (project.selection, ["a"])
    assert "Own features 3 → 2" in run.changes


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"host": [], "a": [], "b": [], "noise": []}, "Nothing is selected"),
        ({"a": ["a-01", "a-02"]}, "at least 3 columns of 'a', or none"),
        ({"host": ["constant"]}, "set aside because every row has the same value"),
        ({"a": ["a0"]}, "no such column"),
        ({"nobody": []}, "no party 'nobody'"),
    ],
)
def test_a_selection_that_cannot_train_is_refused(project, columns, message):
    before = project.selection
    with pytest.raises(InputError, match=message):
        project.select(columns)
    assert project.selection == before


def test_a_guest_below_its_own_minimum_does_not_block_a_selection(tmp_path):
    project = load_project(tmp_path, *make_tables(widths=(3, 3, 2)))
    rated = project.features(top=1, protection="shares")
    assert (len(rated.selection.host), list(rated.selection.guests)) == (1, ["a"])
    assert "'b' has 2 usable" in rated.notes[0]


def test_features_on_the_command_line(project, capsys):
    status, out, _ = run_cli(
        capsys, "features", project.folder, "--top", 2, "--guest-top", 4, "--drop", "noise", "--json"
    )
    fields = json.loads(out)
    assert status == 0
    assert {"name", "anova", "chi2", "mutual_info", "impurity", "permutation", "average"} <= fields["host"][0].keys()
    assert {"guest", "id", "iv"} <= fields["guests"][0].keys()
    assert [one["selected"] for one in fields["host"]] == [True, True, False]
    assert fields["selection"] == project.selection.columns
    assert [len(ids) for ids in fields["selection"].values()] == [2, 4, 3, 0]

    assert "a copy of your column 'h2'" in run_cli(capsys, "features", project.folder, "--suggest")[1]
    assert "14 of 14 columns" in run_cli(capsys, "features", project.folder, "--all")[1]
    for flags, cause in (
        (["--top", 0], "select nothing"),
        (["--keep", "x"], "no usable column"),
        (["--components", 2], "permission"),
    ):
        status, _, err = run_cli(capsys, "features", project.folder, *flags)
        assert (status, cause in err) == (2, True)


def test_pca_on_the_command_line(project, capsys):
    fields = json.loads(
        run_cli(capsys, "pca", project.folder, "--components", 3, "--compare", "--label-wise", "--json")[1]
    )
    assert fields["explained_variance_ratio"] == project.pca().explained_variance_ratio[:3].tolist()
    assert fields["comparison"][0]["variance"] == pytest.approx(sum(fields["explained_variance_ratio"]))
    assert [one["method"] for one in fields["label_wise"]][-2:] == ["no alone", "yes alone"]
    for flags, cause in ((["--method", "peers"], "'components' permission"), (["--components", 99], "1 to 14")):
        status, _, err = run_cli(capsys, "pca", project.folder, *flags)
        assert (status, cause in err) == (2, True)


def test_a_suggestion_finds_a_column_that_matters_only_beside_another(tmp_path):
    host, guests = make_tables(3000, (2, 3))
    partner = guests["a"].set_index("id").loc[host["id"]]
    host["y"] = host["h0"] + host["h1"] + partner["a0"].to_numpy() + partner["a1"].to_numpy() > 0
    host["h0"] += 1.5 * partner["a2"].to_numpy()
    guests["a"]["noise"] = np.random.default_rng(1).normal(size=3000)
    project = load_project(tmp_path, host, guests)
    project.features(protection="shares")
    assert project.suggest_features().selection.guests == {"a": ["a-01", "a-02", "a-03"]}
