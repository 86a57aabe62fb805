import json

import numpy as np
import pandas as pd
import pytest

from tests.helpers import load_project, make_tables, wiretap
from vfl import InputError, Project
from vfl.cli import main


@pytest.fixture
def project(tmp_path):
    return load_project(tmp_path / "p", *make_tables(1500))


def labels_of(project):
    data = project._data()
    return data.labels[data.cohort.training_rows]


def test_a_sample_is_reproducible_and_survives_a_reload(project, tmp_path):
    sample, rows = project.sample(400, seed=7), project.training_rows.rows
    reopened = Project(project.folder)
    assert sample.rows == len(rows) == 400
    assert np.array_equal(reopened.training_rows.rows, rows)
    assert np.array_equal(reopened.samples()[-1].rates, sample.rates)

    host, guests = make_tables(1500)
    twin = load_project(tmp_path / "twin", host[::-1], guests)
    twin.sample(400, seed=7)
    assert np.array_equal(twin.training_rows.rows, rows)
    twin.sample(400, seed=8)
    assert len(np.setdiff1d(twin.training_rows.rows, rows)) > 100


def test_validation_rows_are_never_sampled(project):
    validation = project._data().cohort.validation_rows
    for options in ({"rows": 1100}, {"rows": 1100, "random": True}, {"all": True}, {"rates": {1: "boundary"}}):
        project.sample(**options)
        assert not np.isin(project.training_rows.rows, validation).any()


def test_each_ring_gives_the_rows_that_its_rate_asks_for(project):
    atlas, ramp = project.clusters().atlas, np.linspace(0, 1, 11)
    counts = atlas.counts(project.sampled(project.sample(rates={1: ramp, 2: "none", 3: 0.5})))
    assert np.abs(counts[0] - ramp * atlas.sizes[0]).max() < 1
    assert counts[1].sum() == 0
    assert np.abs(counts[2] - atlas.sizes[2] / 2).max() < 1
    assert np.array_equal(counts[3:], atlas.sizes[3:])
    later = atlas.counts(project.sampled(project.sample(rates={2: "all"})))
    assert np.array_equal(np.delete(later, 1, axis=0), np.delete(counts, 1, axis=0))


def test_within_a_ring_being_sampled_does_not_predict_the_label(project):
    cells, labels = project.clusters().atlas.cell_of, labels_of(project)
    surprise = labels - (np.bincount(cells, labels) / np.bincount(cells).clip(min=1))[cells]
    sums = [surprise[project.sampled(project.sample(400, seed=seed))].sum() for seed in range(40)]
    assert abs(np.mean(sums)) < 3 * np.std(sums) / np.sqrt(len(sums))


def test_other_labels_give_the_same_rows(project):
    project.sample(400)
    rows, other = project.training_rows.rows, Project(project.folder)
    other._data().labels = np.random.default_rng(0).permutation(other._data().labels)
    other.sample(400)
    assert np.array_equal(other.training_rows.rows, rows)


def test_sampling_sends_nothing_and_balances_labels_with_weights(project):
    with wiretap() as heard:
        project.sample(400)
    sample = project.training_rows
    positive = project._data().labels[sample.rows] == 1
    assert heard == []
    assert positive.mean() < 0.47
    assert sample.weights[positive].sum() == pytest.approx(200)
    assert sample.weights[~positive].sum() == pytest.approx(200)


@pytest.mark.parametrize("model", ["logistic", "boosting"])
def test_probabilities_stay_calibrated_to_the_population(tmp_path, model):
    host, guests = make_tables(3000, kind="regression")
    host["y"] = host["y"] > host["y"].quantile(0.85)
    project = load_project(tmp_path, host, guests)
    project.sample(800)
    run = project.train(model=model, protection="shares", iterations=5 if model == "boosting" else None)
    assert run.rows == 800
    assert run.federated["auc"] > run.local["auc"]
    assert project.validation_scores()["federated"].mean() == pytest.approx(0.15, abs=0.015)


def test_small_adjustments_can_each_be_trained(project):
    for rows in (400, 401, project.sample_limits().most):
        project.sample(rows)
        assert project.train(protection="shares").rows == rows


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"rows": 99}, "too few.*at least 100"),
        ({"rows": 1195}, "only 5 of 1,200 rows would single those customers out"),
        ({"rows": 5000}, "only 1,200 training rows"),
        ({"rows": -1}, "whole number"),
        ({"rows": 300.5}, "whole number"),
        ({"rows": 300, "seed": -1}, "seed"),
        ({"rows": 300, "all": True}, "exactly one"),
        ({}, "exactly one"),
        ({"rates": {}}, "at least one cluster"),
        ({"rates": {0: "all"}}, "no cluster 0"),
        ({"rates": {1: "even"}, "share": 20}, "between 0 and 1"),
    ],
)
def test_a_bad_sample_is_refused_and_the_saved_one_kept(project, options, reason):
    project.sample(400)
    with pytest.raises(InputError, match=reason):
        project.sample(**options)
    assert len(project.training_rows.rows) == project.samples()[-1].rows == 400


def test_a_sample_of_one_class_is_refused(tmp_path):
    host, guests = make_tables(800)
    host = host[["id", "y"]].assign(flag=host["y"] == "yes")
    with pytest.raises(InputError, match="only one class, 'no'"):
        load_project(tmp_path, host, guests).sample(rates={2: "none"})


def test_drafts_do_not_train_and_undo_restores_each_step(project):
    project.sample(400)
    rows = project.training_rows.rows
    nothing = dict.fromkeys(range(1, len(project.clusters().sizes) + 1), "none")
    empty = project.sample(rates=nothing, draft=True)
    assert (empty.rows, empty.homogeneity, empty.diversity) == (0, None, None)
    assert "too few" in empty.problem
    assert np.array_equal(project.training_rows.rows, rows)
    project.sample(rates={1: "all", 2: "all"})
    assert [sample.rows for sample in project.samples()] == [1200, 400, 0, project.clusters().sizes[:2].sum()]

    assert project.undo_sample().rows == 0
    assert np.array_equal(project.training_rows.rows, rows)
    assert [project.undo_sample().rows, project.undo_sample().rows] == [400, 1200]
    assert project.training_rows.weights is None
    with pytest.raises(InputError, match="no sampling step"):
        project.undo_sample()


def test_other_clusters_or_features_keep_the_rows_and_show_their_rates(project):
    before, rows = project.sample(400), project.training_rows.rows
    project.regroup(3)
    project.select({"host": ["h0", "h1"]})
    after, sizes = project.samples()[-1], project.clusters().atlas.sizes
    assert sizes.shape == after.rates.shape == (3, 11)
    assert (after.rates * sizes).sum() == pytest.approx(400)
    assert after.diversity != before.diversity
    assert np.array_equal(project.training_rows.rows, rows)
    with pytest.raises(InputError, match="from 1 to 24"):
        project.regroup(25)


def test_a_host_without_features_gets_the_populations_proportions(tmp_path):
    host, guests = make_tables(1500, widths=(0, 3))
    project = load_project(tmp_path, host, guests)
    sample = project.sample(300)
    assert sample.rows == 300
    assert abs(sample.outcomes[1] - 300 * labels_of(project).mean()) < 1
    assert sample.diversity is None
    for refused in (project.learning_curve, lambda: project.sample(rates={1: "even"})):
        with pytest.raises(InputError, match="features of your own"):
            refused()


@pytest.mark.parametrize(("kind", "groups"), [("multiclass", 3), ("regression", 4)])
def test_other_kinds_of_label(tmp_path, kind, groups):
    project = load_project(tmp_path, *make_tables(1500, kind=kind))
    sample = project.sample(600)
    assert len(sample.outcomes) == groups
    assert 1.8 < sample.homogeneity <= 2
    assert (project.training_rows.weights is None) == (kind == "regression")
    assert project.train(protection="shares").rows == 600
    assert project.learning_curve().rows[-1] == 1200


def test_the_learning_curve_rises_to_the_local_model(tmp_path):
    project = load_project(tmp_path, *make_tables(4000, widths=(16, 3)))
    curve = project.learning_curve()
    means = curve.scores.mean(axis=0)
    assert means[-1] == pytest.approx(project.train(local_only=True).local["auc"], abs=0.003)
    assert means[0] < means[-1] - 0.03
    assert (means[curve.rows > 1.05 * curve.enough] >= means[-1] - 0.005).all()
    assert means[curve.rows < 0.95 * curve.enough][-1] < means[-1] - 0.005


def test_a_curve_of_noise_recommends_nothing(tmp_path):
    host, guests = make_tables(12_000)
    host["y"] = np.random.default_rng(0).permutation(host["y"].to_numpy())
    assert load_project(tmp_path, host, guests).learning_curve().enough is None


def test_awkward_columns(tmp_path):
    host, guests = make_tables(900)
    rng = np.random.default_rng(0)
    host = host.assign(
        huge=rng.lognormal(size=900) * 1e15,
        gaps=np.where(rng.random(900) < 0.4, np.nan, rng.normal(size=900)),
        present=np.where(rng.random(900) < 0.5, np.nan, 1.0),
        town=rng.integers(0, 25, 900).astype(str).astype(object) + "a",
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 900), "D"),
    )
    project = load_project(tmp_path, host, guests)
    overview = project.clusters()
    assert 0 < project.sample(300).diversity < 1
    assert np.isfinite(overview.layout.dots).all()
    for feature in overview.features:
        assert np.isfinite(feature.distances).all()
        assert feature.counts.shape == (len(overview.sizes), len(feature.bars))
        assert np.array_equal(feature.counts.sum(axis=1), overview.sizes)


def test_the_command_line(project, capsys):
    def run(*options):
        assert main(["sample", str(project.folder), "--json", *options]) == 0
        return json.loads(capsys.readouterr().out)

    fields = run("--rows", "400", "--clusters", "3", "--curve")
    saved = project.samples()[-1]
    assert [fields[name] for name in ("rows", "homogeneity", "diversity")] == [400, saved.homogeneity, saved.diversity]
    assert fields["curve"]["rows"][-1] == 1200
    clusters = run("--rate", "all=even", "--rate", "2,3=1", "--share", "0.5")["clusters"]
    assert [round(one["sampled"] / one["rows"], 2) for one in clusters] == [0.5, 1, 1]
    assert [run("--undo")["rows"], run()["rows"], run("--all")["rows"]] == [400, 400, 1200]
    assert main(["sample", str(project.folder)]) == 0
    assert "Cluster 3" in capsys.readouterr().out

    for options, reason in (["--rows", "5"], "too few"), (["--rate", "1"], "not a rate"), (["--random"], "--rows"):
        assert main(["sample", str(project.folder), *options, "--clusters", "5"]) == 2
        assert reason in capsys.readouterr().err
    assert project.cluster_count == 3
