"""Importances, information value, redundancy and offers, against plain-text references."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from scipy.stats.contingency import association
from sklearn.feature_selection import chi2, f_classif, f_regression
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import minmax_scale

from tests.helpers import load_project, make_tables, wiretap
from vfl import Project
from vfl.features.offer import Ranking, rank_by_loadings
from vfl.features.vectors import unit_vector
from vfl.federation.messages import Release


def training_table(project, host, guests):
    """Everyone's columns pooled, for the training rows."""
    cohort = project._data().cohort
    ids = cohort.table.ids.to_numpy()[cohort.positions[cohort.training_rows]]
    return pd.concat([table.set_index("id") for table in (host, *guests.values())], axis=1).loc[ids]


def scores(rated, method, names):
    return [next(getattr(one, method) for one in rated if one.name == name) for name in names]


def graded_tables(kind="binary", rows=900):
    """Host columns h0..h4 with a few values each, of which h0 tells most and h4 nothing."""
    rng = np.random.default_rng(1)
    host, guests = make_tables(rows, (0, 3), kind=kind)
    level = host["y"].rank(pct=True).to_numpy()
    for place, noise in enumerate([0.25, 0.5, 0.9, 2, 1e6]):
        host[f"h{place}"] = pd.qcut(level + noise * rng.normal(size=rows), 3, labels=False)
    return host, guests, [f"h{place}" for place in range(5)]


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_univariate_scores_equal_scikit_learn(tmp_path, kind):
    host, guests, names = graded_tables(kind)
    project = load_project(tmp_path, host, guests)
    rated, table = project.host_importance(), training_table(project, host, guests)
    x, y = table[names], table["y"]
    assert scores(rated, "anova", names) == pytest.approx(minmax_scale(f_classif(x, y)[0]), abs=1e-6)
    assert scores(rated, "chi2", names) == pytest.approx(minmax_scale(chi2(minmax_scale(x), y)[0]), abs=1e-6)
    information = minmax_scale([mutual_info_score(x[name], y) for name in names])
    assert scores(rated, "mutual_info", names) == pytest.approx(information, abs=0.02)
    assert (rated[0].name, rated[0].scores, rated[0].leak) == ("h0", [1.0] * 5, False)
    assert all(one.average == pytest.approx(np.mean(one.scores)) for one in rated)


def test_a_number_as_label_is_rated_and_says_what_differs(tmp_path):
    host, guests, names = graded_tables("regression")
    project = load_project(tmp_path, host, guests)
    rated, table = project.features(protection="shares"), training_table(project, host, guests)
    expected = minmax_scale(f_regression(table[names], table["y"])[0])
    assert scores(rated.host, "anova", names) == pytest.approx(expected, abs=1e-6)
    assert "Information value applies to a label with two classes" in " ".join(rated.notes)
    assert all(0.03 < one.iv < 0.3 for one in rated.guests)


def test_only_the_forest_sees_an_interaction(tmp_path):
    host, guests = make_tables(1500, (4, 3))
    host["y"] = np.where(host["h0"] * host["h1"] > 0, "yes", "no")
    rated = load_project(tmp_path, host, guests).host_importance()
    for method in ("impurity", "permutation"):
        pair, others = np.split(np.array(scores(rated, method, ["h0", "h1", "h2", "h3"])), 2)
        assert pair.min() > 0.6 > 0.2 > others.max()


def test_validation_rows_play_no_part(tmp_path):
    host, guests = make_tables()
    first = load_project(tmp_path / "first", host, guests)
    held_back = ~host["id"].isin(training_table(first, host, guests).index)
    host.loc[held_back, "h0"] = 100.0 * (host["y"] == "yes")
    second = load_project(tmp_path / "second", host, guests)
    assert [one.scores for one in second.host_importance()] == [one.scores for one in first.host_importance()]


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_leaks_are_flagged_and_never_suggested(tmp_path, kind):
    host, guests = make_tables(1000, kind=kind)
    codes = host["y"] if kind == "regression" else host["y"].factorize()[0]
    host["refund"] = np.exp((codes - np.mean(codes)) / np.std(codes) + np.random.default_rng(0).normal(0, 0.02, 1000))
    project = load_project(tmp_path, host, guests)
    rated = project.features(protection="shares")
    assert rated.leaks == {("host", "refund")}
    assert "refund" in rated.notes[0]
    assert max(one.anova for one in rated.host if not one.leak) == 1
    assert "leak" in project.suggest_features().left_out["host", "refund"]


@pytest.mark.parametrize("protection", ["paillier", "shares"])
def test_secure_value_and_correlation_equal_plain_ones(tmp_path, protection):
    host, guests = make_tables(500, (2, 3, 3))
    rng, a = np.random.default_rng(0), guests["a"].set_index("id").loc[host["id"]]
    a["band"] = np.array(["low", "middle", "high"])[np.digitize(a["a0"] + a["a1"] + a["a2"], [-1, 1])]
    a["negated"] = -np.exp(host["h0"].to_numpy())
    host["grade"] = np.where(rng.random(500) < 0.6, a["band"], rng.choice(["low", "middle", "high"], 500))
    guests["a"] = a.reset_index()
    guests["b"]["b0"] += a["a0"].loc[guests["b"]["id"]].to_numpy()
    project = load_project(tmp_path, host, guests)
    with wiretap() as heard:
        rated = project.features(protection=protection)
    table = training_table(project, host, guests)

    counts = pd.crosstab(table["band"], table["y"]) + 0.5
    good, bad = (counts / counts.sum()).T.to_numpy()
    assert {one.id: one.iv for one in rated.guests}["a-04"] == pytest.approx(((bad - good) * np.log(bad / good)).sum())

    ids = [id for _, id in rated.redundancy.columns]
    likeness = pd.DataFrame(rated.redundancy.likeness, ids, ids)
    numbers = {"h0": "h0", "h1": "h1", "a-01": "a0", "a-02": "a1", "a-05": "negated", "b-01": "b0", "b-02": "b1"}
    expected = np.abs(spearmanr(table[list(numbers.values())]).statistic)
    assert likeness.loc[list(numbers), list(numbers)].to_numpy() == pytest.approx(expected, abs=0.014)
    assert likeness.loc["grade", "a-04"] == pytest.approx(
        association(pd.crosstab(table["grade"], table["band"])), abs=0.014
    )
    assert rated.redundancy.closest_elsewhere()["a", "a-05"][:2] == ("host", "h0")

    hidden = {Release.SETTINGS, Release.KEYS, Release.ROWS, Release.CIPHERTEXT, Release.MASKED}
    assert {message.release for _, receiver, message in heard if receiver != "host"} <= hidden
    assert not any(b"negated" in message.pack() or b"middle" in message.pack() for _, _, message in heard)


def test_an_offer_covers_each_factor_before_repeating_one():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(2000, 3))
    owners = [0, 0, 0, 0, 1, 1, 1, 2, 2]
    blocks = [unit_vector(factors[:, owner] + 0.3 * rng.normal(size=2000))[:, None] for owner in owners]
    ranked = rank_by_loadings([*blocks, np.empty((2000, 0))], 2000)
    assert [owners[place] for place in ranked[:3]] == [0, 1, 2]
    assert (sorted(ranked), ranked[-1]) == (list(range(10)), 9)


def test_only_a_ranking_crosses_for_an_offer(tmp_path):
    project = load_project(tmp_path, *make_tables(widths=(2, 8)))
    with wiretap() as heard:
        offered = project.offered_selection(4)
    assert [type(message) for sender, _, message in heard if sender == "a"] == [Ranking]
    assert offered.guests == {"a": project.offers()["a"][:4]}
    assert len(project.offered_selection(1).guests["a"]) == 3


def test_awkward_columns(tmp_path):
    host, guests = make_tables(400)
    for table, first in ((host, "h0"), (guests["a"], "a0")):
        table["constant"], table["empty"] = 7, np.nan
        table["negative"], table["copy"] = -1e9 * table[first].abs(), table[first]
        table["text"] = np.where(table[first] > 0, "![x](y)", "=1+1")
        table["gappy"] = table[first].where(np.arange(400) % 3 > 0)
        table["only_missingness"] = np.where(np.arange(400) % 4, 1.0, np.nan)
    project = load_project(tmp_path, host, guests)
    rated = project.features(protection="shares")
    assert (len(rated.host), len(rated.guests)) == (8, 8)
    assert all(0 <= score <= 1 for one in rated.host for score in one.scores)
    assert np.isfinite(rated.redundancy.likeness).all()
    assert not {"h0", "copy"} <= set(project.suggest_features().selection.host)
    assert project.pca().explained_variance_ratio.sum() == pytest.approx(1)
    assert len(project.offers()["a"]) == 8


def test_a_host_without_columns(tmp_path):
    project = load_project(tmp_path, *make_tables(widths=(0, 4)))
    assert project.features(top=2, protection="shares").host == []
    assert project.suggest_features().selection.size == 4
    assert project.pca().shares["a"] == pytest.approx(1)


def test_five_hundred_columns(tmp_path):
    rng = np.random.default_rng(0)
    host, guest = (pd.DataFrame(rng.normal(size=(700, 250))).add_prefix("c").assign(id=range(700)) for _ in range(2))
    host["y"] = host["c7"] + guest["c8"] + 0.5 * rng.normal(size=700) > 0
    project = load_project(tmp_path, host, {"a": guest})
    rated = project.features(protection="shares")
    assert (rated.host[0].name, rated.guests[0].id) == ("c7", "a-09")
    assert len(rated.redundancy.columns) == 2 * (project.dataset.training_rows // 5)
    assert "went unchecked" in rated.notes[-1]
    assert project.suggest_features().selection.size < 50
    pca = project.pca()
    assert len(pca.explained_variance_ratio) == 500
    assert "too few rows" in pca.notes[0]


def test_nothing_is_computed_twice(tmp_path):
    project = load_project(tmp_path, *make_tables())
    assert not project.has_features
    before = project.features(protection="shares"), project.pca()
    reopened = Project(tmp_path)
    with wiretap() as heard:
        after = reopened.features(top=2), reopened.pca(components=2)
        reopened.suggest_features()
        reopened.compare_pca()
    assert reopened.has_features
    assert not heard
    assert np.array_equal(after[0].redundancy.likeness, before[0].redundancy.likeness)
