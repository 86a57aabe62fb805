"""The split network end to end."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from tests.helpers import load_project, make_tables
from vfl import Project
from vfl.errors import InputError, PolicyError
from vfl.federation.policy import GuestPolicy
from vfl.models.neural import halves, optimiser, schedule, training
from vfl.project.state import TrainingRows


def network_project(folder, *tables, **options):
    return load_project(folder, *(tables or make_tables()), allow="embeddings", **options)


def plain_training(start, inputs, labels, row_weights, steps):
    """The same network and update rule on pooled, dense data, in double precision."""
    host, *guests = inputs
    u, v, b, o, c, *layers = weights = [array.astype(float) for party in start for array in party["weights"]]
    turns = [(party, place) for party in start for place in range(len(party["weights"]))]
    velocities = [0 * array for array in weights]
    for step in range(steps):
        active = np.hstack([x @ w for x, w in zip(guests, layers, strict=True)]).clip(min=0)
        hidden = (active @ v + host @ u + b).clip(min=0)
        error = (1 / (1 + np.exp(-(hidden @ o + c))) - labels[:, None]) * row_weights[:, None] / len(labels)
        back = error @ o.T * (hidden > 0)
        deeper = np.hsplit(back @ v.T * (active > 0), len(guests))
        gradients = [host.T @ back, active.T @ back, back.sum(0), hidden.T @ error, error.sum(0)]
        gradients += [x.T @ part for x, part in zip(guests, deeper, strict=True)]
        for index, (party, place) in enumerate(turns):
            gradient = gradients[index]
            if place == 0:
                gradient = np.vstack([matrix @ gradient[bins] for bins, matrix in party["conditioners"]])
            velocities[index] = optimiser.MOMENTUM * velocities[index] + gradient
            rate = min(1, 2 * (1 - step / steps)) * party["paces"][place]
            weights[index] -= rate * (gradient + optimiser.MOMENTUM * velocities[index])
    return weights


def test_without_noise_it_equals_plain_training_with_the_hidden_weights(tmp_path):
    project, parties = network_project(tmp_path, *make_tables(800, (3, 3, 4))), []
    rows = project.training_rows.rows
    row_weights = np.random.default_rng(0).uniform(0.2, 1.8, len(rows))

    def watch(weights, encoder, inputs, plan, rate):
        parties.append(
            {
                "weights": [array.copy() for array in weights],
                "trained": weights,
                "inputs": inputs.dense().astype(float),
                "conditioners": optimiser.conditioners(encoder, inputs.dense().sum(axis=0), plan),
                "paces": optimiser.layer_paces(plan),
            }
        )
        return optimiser.Optimiser(weights, encoder, inputs, plan, rate)

    with (
        mock.patch.object(training, "Optimiser", watch),
        mock.patch.object(Project, "training_rows", TrainingRows(rows, row_weights)),
    ):
        run = project.train(model="neural", epsilon="none", iterations=15, learning_rate=1.0)
    # The local model's layer for guests is empty.
    joint = [party for party in parties if all(array.size for array in party["weights"])]
    parties = sorted(joint, key=lambda party: -len(party["weights"]))
    labels = project._data().labels[rows]
    expected = plain_training(parties, [party["inputs"] for party in parties], labels, row_weights, 15)
    pairs = [pair for party in parties for pair in zip(party["weights"], party["trained"], strict=True)]
    for (start, trained), plain in zip(pairs, expected, strict=True):
        assert np.linalg.norm(trained - plain) < 0.03 * np.linalg.norm(plain - start)
    assert run.epsilon is None
    assert len(run.losses) == 15
    assert run.losses[-1] < run.losses[0]


@pytest.mark.parametrize(("kind", "metric"), [("binary", "auc"), ("multiclass", "accuracy"), ("regression", "r2")])
@pytest.mark.parametrize("epsilon", [4, "none"])
def test_guests_improve_every_kind_of_label(tmp_path, kind, metric, epsilon):
    project = network_project(tmp_path, *make_tables(3000, (3, 4), kind=kind))
    run = project.train(model="neural", epsilon=epsilon, iterations=20)
    assert run.federated[metric] > run.local[metric] + 0.08
    assert run.importance["a"] > run.importance["host"]
    assert sum(run.importance.values()) == pytest.approx(1)


def test_it_learns_what_no_sum_of_the_parties_scores_can(tmp_path):
    host, guests = make_tables(2500)
    both = host.merge(guests["a"])
    host["y"] = np.where((both["h0"] > 0) ^ (both["a0"] > 0), "yes", "no")
    assert network_project(tmp_path, host, guests).train(model="neural", epsilon="none").federated["auc"] > 0.9


def test_columns_that_repeat_each_other_do_not_make_it_diverge(tmp_path):
    host, guests = make_tables(3000, kind="regression")
    guests["a"] = guests["a"].assign(**{f"copy{n}": guests["a"]["a0"] * (n + 2) for n in range(24)})
    run = network_project(tmp_path, host, guests).train(model="neural", epsilon="none")
    assert run.federated["r2"] > run.local["r2"] + 0.1


def test_a_host_without_features_and_many_valued_text_in_several_batches(tmp_path):
    host, guests = make_tables(3000)
    guests["a"]["site"] = [f"site{int(value)}" for value in np.random.default_rng(0).zipf(1.2, 3000)]
    with mock.patch.object(schedule, "_BATCH_ROWS", 900):
        run = network_project(tmp_path, host[["id", "y"]], guests).train(model="neural", epsilon="none")
    assert run.federated["auc"] > 0.72
    assert run.local["auc"] == 0.5


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    host, guests = make_tables(2000, (3, 3, 3))
    guests["b"].iloc[:, 1:] = np.random.default_rng(1).normal(size=(2000, 3))
    project = network_project(tmp_path_factory.mktemp("network"), host, guests)
    return project, project.train(model="neural", epsilon="none", iterations=20), host.drop(columns="y")


def test_a_row_scores_the_same_alone_in_blocks_and_after_reopening(trained):
    project, _, rows = trained
    together = project.predict(rows)
    assert (together["source"] == "federated").all()
    with mock.patch.object(halves, "_MESSAGE_ROWS", 300):
        pd.testing.assert_frame_equal(Project(project.folder).predict(rows), together)
    assert project.predict(rows[7:8])["probability"][0] == together["probability"][7]


def test_coalition_losses_credit_only_the_useful_guest(trained):
    from vfl.incentives.appraisal import Appraise

    project, run, _ = trained
    data, half = project._data(), project._models(run).federated.predictor.half
    task = Appraise(run.dataset, run.token, [frozenset(), frozenset("a"), frozenset("b"), frozenset("ab")])
    labels = data.labels[data.cohort.validation_rows]
    with project._federation("ledger", data) as federation:
        (neither, useful, useless, both), _ = federation.run(
            task, lambda net: task.host(net, half, data.cohort, labels)
        )
    scores = project.validation_scores()
    assert both == pytest.approx(log_loss(scores["label"] == "yes", scores["federated"]), 1e-4)
    assert neither - useful > 0.08
    assert abs(neither - useless) < 0.02


def test_a_guest_must_allow_embeddings(tmp_path):
    project = load_project(tmp_path, *make_tables())
    with pytest.raises(PolicyError, match=r"Guest 'a'.*'embeddings' permission"):
        project.train(model="neural", iterations=2)
    assert not project.runs()
    assert project.privacy().project == 0


@pytest.mark.parametrize(
    ("stated", "asked", "spent"),
    [
        ((None, None), None, 0.8),
        ((None, None), 6, 6),
        ((None, None), "none", None),
        ((2, 1.5), None, 1.5),
        ((2, None), None, 0.8),
        ((2, 1.5), 0.3, 0.3),
        ((50, 60), None, 4),
    ],
)
def test_the_run_keeps_to_the_strictest_epsilon(tmp_path, stated, asked, spent):
    policy = {guest: GuestPolicy(epsilon=own) for guest, own in zip("ab", stated, strict=True)}
    project = network_project(tmp_path, *make_tables(400, (3, 3, 3)), policy=policy)
    assert project.train(model="neural", epsilon=asked, iterations=2).epsilon == spent


@pytest.mark.parametrize("asked", [0.51, "none"])
def test_a_guest_refuses_more_than_it_stated(tmp_path, asked):
    project = network_project(tmp_path, policy=GuestPolicy(epsilon=0.5))
    with pytest.raises(PolicyError, match=r"Guest 'a'.*at most ε = 0\.5"):
        project.train(model="neural", epsilon=asked, iterations=2)
    assert project.privacy().project == 0


def test_a_note_says_when_the_noise_drowns_a_small_table(tmp_path):
    project = network_project(tmp_path)
    assert "few for" in " ".join(project.train(model="neural", iterations=2).notes)
    assert "few for" not in " ".join(project.train(model="neural", iterations=2, epsilon=8).notes)


def test_settings_that_cannot_work_are_explained(tmp_path):
    project = network_project(tmp_path / "one", *make_tables(kind="regression"))
    with pytest.raises(InputError, match="nothing could be learned"):
        project.train(model="neural", epsilon=1e-5, iterations=2)
    with pytest.raises(InputError, match="diverged"):
        project.train(model="neural", epsilon="none", learning_rate=1e9)
    with pytest.raises(InputError, match="needs a collaborator"):
        network_project(tmp_path / "two", collaborator=False).train(model="neural", iterations=2)
