"""Against scikit-learn on the same encoded columns, pooled."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from tests.helpers import load_project, make_tables, wiretap
from vfl.errors import InputError
from vfl.federation.messages import HOST, Release
from vfl.models import exact_logistic
from vfl.models.exact_logistic import ExactLogistic


@pytest.fixture
def fitted(monkeypatch):
    """Trains, and returns the model's probabilities on its training rows, scikit-learn's, and the run."""
    fit, agree = ExactLogistic.fit, exact_logistic.agree_on_design

    def train(project, weigh=None, **options):
        designs, halves = {}, {}

        async def agree_and_keep(net, protection, plan, seat, **options):
            design = await agree(net, protection, plan, seat, **options)
            designs.setdefault(net.me, (design, design.matrix(seat.cohort, plan.rows), seat.lesson, plan.rows))
            return design

        async def fit_and_keep(task, net, seat):
            if weigh and seat.lesson and net.roster.guests:
                weights = weigh(seat.lesson.labels[task.plan.rows])
                seat = replace(seat, lesson=replace(seat.lesson, weights=weights / weights.mean()))
            half = await fit(task, net, seat)
            halves.setdefault(net.me, half)  # The joint model is fitted before the local one.
            return half

        monkeypatch.setattr(exact_logistic, "agree_on_design", agree_and_keep)
        monkeypatch.setattr(ExactLogistic, "fit", fit_and_keep)
        run = project.train(model="logistic", protection="shares", **options)
        design, _, lesson, rows = designs[HOST]
        pooled = np.hstack([matrix for _, matrix, _, _ in designs.values()])
        reference = LogisticRegression(C=4 / design.ridge / len(rows), tol=1e-12, solver="newton-cholesky")
        reference.fit(pooled, lesson.labels[rows], sample_weight=lesson.weights)
        scores = sum(designs[party][1] @ half.weights + half.intercept for party, half in halves.items())
        ours = softmax(scores, axis=1) if scores.shape[1] > 1 else expit(np.hstack([-scores, scores]))
        return ours, reference.predict_proba(pooled), run, halves[HOST]

    return train


@pytest.mark.parametrize(
    ("widths", "kind"),
    [((3, 3), "binary"), ((0, 3, 4, 3), "binary"), ((2, 4, 4), "multiclass")],
    ids=["one guest", "three guests and a host without columns", "three classes"],
)
def test_probabilities_match_scikit_learn(tmp_path, fitted, widths, kind):
    ours, reference, run, half = fitted(load_project(tmp_path, *make_tables(1200, widths, kind=kind)))
    np.testing.assert_allclose(ours, reference, atol=1e-3)
    assert not half.needs_calibration
    assert run.losses[0] == pytest.approx(np.log(ours.shape[1]), abs=1e-4)
    assert np.all(np.diff(run.losses) < 1e-5)


@pytest.mark.parametrize(("rows", "kind"), [(200, "binary"), (4000, "binary"), (900, "multiclass")])
def test_separable_classes_with_columns_repeated_across_parties(tmp_path, fitted, rows, kind):
    host, guests = make_tables(rows, (3, 4), seed=1)
    joined = host.merge(guests["a"], on="id")
    guests["a"] = joined[guests["a"].columns].assign(a3=joined.h0 + 0.01 * joined.a3)
    margin = joined.a0 + joined.a1 - joined.h1
    host["y"] = (
        np.where(margin > 0, "yes", "no") if kind == "binary" else np.array([*"xyz"])[np.digitize(margin, [-1, 1])]
    )
    ours, reference, run, _ = fitted(load_project(tmp_path, host, guests))
    assert reference.max() > 0.999
    np.testing.assert_allclose(ours, reference, atol=1e-3)
    assert not any("still changing" in note for note in run.notes)


def test_hidden_weights_count_and_call_for_calibration(tmp_path, fitted):
    ours, reference, _, half = fitted(load_project(tmp_path, *make_tables(800)), lambda labels: 1 + 9.0 * labels)
    np.testing.assert_allclose(ours, reference, atol=1e-3)
    assert half.needs_calibration


def test_the_local_model_is_the_same_fit_in_plain(tmp_path, fitted):
    ours, reference, run, _ = fitted(load_project(tmp_path, *make_tables(800, (5, 3))), local_only=True)
    np.testing.assert_allclose(ours, reference, atol=1e-3)
    assert run.traffic.bytes == 0


def test_on_a_sample_the_hosts_columns_still_learn_from_every_row(tmp_path, monkeypatch):
    host, guests = make_tables(4000, (20, 3))
    project = load_project(tmp_path, host, guests)

    def mean_auc():
        aucs = []
        for seed in range(3):
            project.sample(200, random=True, seed=seed)
            aucs.append(project.train(protection="shares").federated["auc"])
        return np.mean(aucs)

    async def no_correction(*_):
        return 0.0

    corrected = mean_auc()
    monkeypatch.setattr(ExactLogistic, "_sampling_error", no_correction)
    assert corrected > mean_auc() + 0.01


def test_a_learning_rate_takes_plain_steps_and_too_large_a_one_is_refused(tmp_path, fitted):
    project = load_project(tmp_path, *make_tables(500))
    ours, reference, run, _ = fitted(project, learning_rate=2.0, iterations=5)
    assert len(run.losses) == 6
    assert 1e-3 < np.abs(ours - reference).max() < 0.2
    with pytest.raises(InputError, match="diverged"):
        project.train(protection="shares", learning_rate=500.0)


def test_a_guest_is_opened_only_its_final_weights_and_the_host_only_totals(tmp_path):
    project = load_project(tmp_path, *make_tables(600, (3, 4, 5)))
    with wiretap() as heard:
        run = project.train(protection="shares")
    for guest, width in (("a", 4), ("b", 5)):
        opened = [m for _, to, m in heard if to == guest and m.release in (Release.GRADIENTS, Release.LOSS)]
        assert {message.values.shape for message in opened} == {(1, width)}
        assert len(opened) == (1 if guest == "a" else 2)
    totals = [m.values.size for _, to, m in heard if to == HOST and m.release == Release.LOSS]
    assert totals == [number + 2 for number in range(len(run.losses))]
