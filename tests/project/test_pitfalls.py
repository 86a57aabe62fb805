"""Inputs on which other federated-learning products fail, from load to scores."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from tests.helpers import load_project, make_tables, wiretap
from vfl import InputError, Project


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    host, guests = make_tables(widths=(3, 3, 3))
    host["shop"] = np.random.default_rng(0).choice(["web", "store", "phone"], len(host))
    project = load_project(tmp_path_factory.mktemp("project"), host, guests)
    project.train()
    return project, host


def test_scale_does_not_matter(tmp_path):
    host, guests = make_tables()
    guests["a"]["flag"] = (guests["a"]["a0"] > 0.8).astype(int)
    plain = load_project(tmp_path / "plain", host, guests).train()
    host["h0"] = host["h0"] * 1e4 + 1e5
    guests["a"]["a1"] *= 1e9
    guests["a"]["a2"] *= 1e200
    scaled = load_project(tmp_path / "scaled", host, guests).train()
    assert scaled.federated["auc"] == pytest.approx(plain.federated["auc"], abs=1e-3)


def test_one_wild_training_value_does_not_flatten_its_column(tmp_path):
    host, guests = make_tables()
    plain = load_project(tmp_path / "plain", host, guests).train()
    guests["a"].iloc[:2, 1] = 1e12
    assert load_project(tmp_path / "wild", host, guests).train().federated["auc"] > plain.federated["auc"] - 0.015


def test_far_out_missing_and_unseen_values_are_scored(trained):
    project, host = trained
    rows = host.head(4).assign(h0=[1e300, -1e300, np.nan, 0], shop=["web", "web", None, "never seen"])
    scores = project.predict(rows)
    assert scores["probability"].between(0, 1, inclusive="neither").all()
    assert (scores["source"] == "federated").all()


def test_a_few_hundred_rows_work_and_fewer_name_the_minimum(tmp_path):
    assert load_project(tmp_path, *make_tables(200)).train().federated["auc"] > 0.7
    with pytest.raises(InputError, match="the minimum is 125"):
        load_project(tmp_path, *make_tables(60))


def test_random_labels_give_chance_and_metrics_follow_from_the_export(tmp_path):
    host, guests = make_tables(2500)
    host["y"] = np.random.default_rng(5).permutation(host["y"])
    guests["a"]["branch"] = np.random.default_rng(6).integers(0, 30, 2500).astype(str).astype(object) + "x"
    project = load_project(tmp_path, host, guests)
    run, scores = project.train(), project.validation_scores()
    truth = scores["label"] == "yes"
    for name, shown in (("local", run.local), ("federated", run.federated)):
        assert shown["auc"] == pytest.approx(0.5, abs=0.07)
        assert shown["auc"] == pytest.approx(metrics.roc_auc_score(truth, scores[name]))
        assert shown["loss"] == pytest.approx(metrics.log_loss(truth, scores[name]))
        assert shown["accuracy"] == pytest.approx(metrics.accuracy_score(truth, scores[name] > 0.5))


def test_rows_never_multiply(tmp_path):
    host, guests = make_tables(200)
    host = pd.concat([host, host.head(5), host.head(1).assign(id="")])
    guests["a"] = pd.concat([guests["a"]] * 3)
    assert load_project(tmp_path, host, guests).dataset.aligned_rows == 200
    guests["a"].iloc[0, 1] = 99.0
    with pytest.raises(InputError, match=guests["a"]["id"].iloc[0]):
        load_project(tmp_path, host, guests)


def test_ids_match_across_spellings_and_come_back_as_given(tmp_path):
    host, guests = make_tables(200)
    numbers = {id: 10**17 + int(id[1:]) if id[-1] < "5" else int(id[1:]) for id in host["id"]}
    host["id"] = [f"{numbers[id]} " for id in host["id"]]
    guest = guests["a"].assign(**{"Customer ID": [f"{numbers[id]}.0" for id in guests["a"]["id"]]}).drop(columns="id")
    project = load_project(tmp_path, host, {"a": guest})
    project.train()
    scores = project.predict(host)
    assert scores["id"].tolist() == host["id"].tolist()
    assert (scores["source"] == "federated").all()


def test_leading_zeros_are_diagnosed_not_merged(tmp_path):
    host, guests = make_tables(200)
    host["id"] = host["id"].str[1:]
    guests["a"]["id"] = guests["a"]["id"].str[1:].astype(int)
    with pytest.raises(InputError, match="leading zeros"):
        load_project(tmp_path, host, guests)


def test_useless_columns_are_set_aside_with_the_reason(tmp_path):
    host, guests = make_tables(3000)
    host = host.assign(empty=np.nan, constant=7, name=[f"person {row}" for row in range(3000)])
    host["postcode"] = [f"p{code}" for code in np.random.default_rng(0).zipf(1.2, 3000)]
    project = load_project(tmp_path, host, guests)
    reasons = {column.id: column.reason for column in project.dataset.host.set_aside}
    assert list(reasons) == ["empty", "constant", "name"]
    assert "missing" in reasons["empty"]
    assert project._data().cohort.columns["postcode"].bins.size <= 33
    project.train(local_only=True)
    assert len(project.predict(host.drop(columns=list(reasons)).head(3))) == 3


def test_an_id_that_a_guest_lacks_gets_the_local_answer(trained):
    project, host = trained
    known = project.validation_scores().iloc[0]
    row = host[host["id"] == known["id"]]
    scores = project.predict(pd.concat([row, row.assign(id="stranger")]))
    assert scores["source"].tolist() == ["federated", "local"]
    assert scores["probability"].tolist() == pytest.approx([known["federated"], known["local"]])
    assert "a" in scores["reason"].iloc[1]


def test_a_row_scores_the_same_however_it_arrives(trained):
    project, host = trained
    batch = project.predict(host)["probability"].iloc[7]
    assert project.predict(host.iloc[[7]])["probability"].item() == batch
    assert project.predict(host.iloc[[7], ::-1])["probability"].item() == batch
    assert Project(project.folder).predict(host.iloc[[7]])["probability"].item() == batch


def test_a_host_with_labels_and_no_features(tmp_path):
    host, guests = make_tables(widths=(0, 3))
    project = load_project(tmp_path, host, guests)
    run = project.train()
    assert (run.local["auc"], run.federated["auc"] > 0.75) == (0.5, True)
    assert project.predict(host[["id"]].head(3))["source"].tolist() == ["federated"] * 3


def test_a_local_model_contacts_no_guest(trained):
    project, host = trained
    with wiretap() as heard:
        run = project.train(local_only=True)
        scores = project.predict(host.head(3))
    project.choose(1)
    assert (heard, run.federated, run.local) == ([], None, project.run().local)
    assert (scores["source"] == "local").all()


def test_the_split_ignores_row_order_and_unlabelled_rows_stay_out(tmp_path):
    host, guests = make_tables(300)
    host.loc[:19, "y"] = None
    splits = []
    for name, rows in (("given", host), ("sorted", host.sort_values("y"))):
        project = load_project(tmp_path / name, rows, guests)
        project.train(local_only=True)
        splits.append(project.validation_scores()["id"].tolist())
    assert splits[0] == splits[1]
    assert project.dataset.aligned_rows == 280


def test_validation_rows_do_not_shape_the_model(tmp_path):
    host, guests = make_tables(1500)
    first = load_project(tmp_path / "first", host, guests)
    losses, held_back = first.train().losses, first.validation_scores()["id"]
    for table, column in ((host, "h0"), (guests["a"], "a0")):
        table.loc[table["id"].isin(held_back), column] = 1e6
    assert load_project(tmp_path / "second", host, guests).train().losses == losses
