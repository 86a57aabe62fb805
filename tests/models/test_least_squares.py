import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.helpers import in_plain_text, load_project, make_tables
from vfl import InputError, Project
from vfl.federation.policy import GuestPolicy
from vfl.models import normal_equations


def pooled(project, host, guests):
    """The parties' columns side by side, split as the project split them."""
    table = host
    for guest in guests.values():
        table = table.merge(guest, on="id")
    table = table.set_index("id")
    validation = table.loc[project.validation_scores()["id"]]
    return table.drop(validation.index), validation


@pytest.mark.parametrize("kind", ["binary", "regression", "multiclass"])
def test_the_encrypted_result_equals_the_same_algorithm_in_plain_text(tmp_path, kind):
    tables = make_tables(400, widths=(2, 3, 3), kind=kind)
    secret, plain = load_project(tmp_path / "secret", *tables), load_project(tmp_path / "plain", *tables)
    run = secret.train()
    with in_plain_text():
        assert plain.train().losses == run.losses
    pd.testing.assert_frame_equal(secret.validation_scores(), plain.validation_scores(), check_exact=True)
    assert run.lift.low > 0


def test_it_converges_to_ridge_regression_on_the_pooled_columns(tmp_path, monkeypatch):
    monkeypatch.setattr(normal_equations, "_own_ridge", lambda *_: 0.01)
    host, guests = make_tables(900, widths=(3, 3, 3), kind="regression")
    guests["a"]["a0"] += guests["a"]["id"].map(host.set_index("id")["h0"]) * 3
    project = load_project(tmp_path, host, guests, policy=GuestPolicy(score_step=1e-6))
    with in_plain_text():
        project.train()
    train, validation = pooled(project, host, guests)
    reference = make_pipeline(StandardScaler(), Ridge(0.01 * len(train))).fit(train.drop(columns="y"), train["y"])
    difference = project.validation_scores()["federated"] - reference.predict(validation.drop(columns="y"))
    assert difference.abs().max() < 0.005 * train["y"].std()


@pytest.mark.parametrize(
    ("data", "model", "metric"), [(load_breast_cancer, LogisticRegression, "auc"), (load_diabetes, Ridge, "r2")]
)
def test_real_tables_come_close_to_pooled_scikit_learn(tmp_path, data, model, metric):
    features, target = data(return_X_y=True, as_frame=True)
    half, gaps = features.shape[1] // 2, []
    for split in range(4):
        ids = [f"{split}-{row}" for row in range(len(target))]
        host, guests = features.iloc[:, :half].assign(id=ids, y=target), {"a": features.iloc[:, half:].assign(id=ids)}
        project = load_project(tmp_path / str(split), host, guests)
        with in_plain_text():
            run = project.train()
        train, validation = pooled(project, host, guests)
        fitted = make_pipeline(StandardScaler(), model()).fit(train.drop(columns="y"), train["y"])
        rows, truth = validation.drop(columns="y"), validation["y"]
        theirs = (
            roc_auc_score(truth, fitted.decision_function(rows))
            if metric == "auc"
            else r2_score(truth, fitted.predict(rows))
        )
        gaps.append(run.federated[metric] - theirs)
    assert np.mean(gaps) > -0.01


def test_the_papers_gradient_steps_reach_the_same_model(tmp_path):
    project = load_project(tmp_path, *make_tables(2000))
    with in_plain_text():
        default, paper = project.train(), project.train(learning_rate=1.0, iterations=60)
        with pytest.raises(InputError, match="Lower the learning rate"):
            project.train(learning_rate=50)
    assert len(paper.losses) == 60
    assert np.all(np.diff(paper.losses) <= 1e-9)
    assert paper.losses[-1] == pytest.approx(default.losses[-1], abs=1e-5)


def test_the_demo_reaches_the_papers_auc_with_calibrated_probabilities(tmp_path):
    from vfl.data.demos import load_demo

    project = Project(tmp_path)
    project.load(demo="credit")
    run = project.train()
    assert run.federated["auc"] >= 0.77 > run.local["auc"]
    scores, outcomes = project.predict(), load_demo("credit").pool_labels == "yes"
    by_fifth = outcomes.groupby(pd.qcut(scores["probability"], 5, labels=False)).mean()
    promised = scores["probability"].groupby(pd.qcut(scores["probability"], 5, labels=False)).mean()
    assert (by_fifth - promised).abs().max() < 0.04
