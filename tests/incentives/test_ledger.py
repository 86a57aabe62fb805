import json
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss

from tests.helpers import load_project, make_tables, wiretap
from vfl import InputError, Project
from vfl.cli import main
from vfl.federation.messages import HOST, Release
from vfl.federation.policy import GuestPolicy


def renamed(table, prefix):
    return table.rename(columns=lambda name: name if name == "id" else prefix + name)


def noise_for(host, seed):
    values = np.random.default_rng(1000 + seed).normal(size=(len(host), 4))
    return pd.DataFrame(values, columns=list("pqrs")).assign(id=host["id"])


def mixed_company(folder, seed=0, kind="binary", rows=2000, **options):
    """A strong guest, two identical ones, one with noise, and one that repeats the host's own columns."""
    host, guests = make_tables(rows, (3, 5, 3), seed, kind)
    guests["twin"] = renamed(guests["b"].iloc[::-1, ::-1], "twin_")
    guests["noise"], guests["echo"] = noise_for(host, seed), renamed(host.drop(columns="y"), "echo_")
    return load_project(folder, host, guests, **options)


def assert_fair(ledger):
    paid = ledger.paid
    assert paid["a"] > paid["b"] == paid["twin"] > paid["noise"] == paid.get("echo", 0) == 0
    assert sum(paid.values()) == ledger.budget
    assert ledger.round.next_guests == ["a", "b"]


@pytest.fixture
def project(tmp_path):
    host, guests = make_tables(1500, (3, 4, 3))
    made = load_project(tmp_path / "project", host, guests | {"noise": noise_for(host, 0)})
    made.train(protection="shares")
    made.customers = host.drop(columns="y")
    return made


@pytest.mark.parametrize(
    ("kind", "seed"), [*(("binary", seed) for seed in range(6)), ("regression", 0), ("multiclass", 0)]
)
def test_the_useful_guest_is_paid_most_noise_nothing_and_twins_equally(tmp_path, kind, seed):
    project = mixed_company(tmp_path, seed, kind)
    project.train(protection="shares")
    with wiretap() as heard:
        assert_fair(project.ledger(settle=True, budget=1001 + seed))
    assert not heard


def test_trees_are_valued_from_one_total_for_each_coalition(tmp_path):
    project = mixed_company(tmp_path)
    run = project.train(model="boosting", iterations=25)
    with wiretap() as heard:
        ledger = project.ledger(settle=True, budget=999)
    assert_fair(ledger)
    assert ledger.round.valuation.loss_together == pytest.approx(run.federated["loss"], abs=0.005)
    assert {message.release for _, receiver, message in heard if receiver == HOST} <= {
        Release.MASKED,
        Release.KEYS,
        Release.LOSS,
    }
    with wiretap() as heard:
        project.ledger()
    assert not heard


def test_the_network_is_valued_and_its_privacy_counts(tmp_path):
    project = mixed_company(tmp_path, rows=4000, policy=GuestPolicy(allow=("embeddings",), epsilon=4.0))
    project.select({"echo": []})  # A network may lean on it by chance, and is valued as trained.
    project.train(model="neural")
    ledger = project.ledger(settle=True)
    assert_fair(ledger)
    assert {guest: award.privacy for guest, award in ledger.round.awards.items()} == {
        **dict.fromkeys(["a", "b", "twin"], 0.2),
        "noise": 0.0,
    }


def test_values_equal_brute_force_with_scikit_learn(project):
    run, data = project.run(), project._data()
    models, labels = project._models(run), data.labels[data.cohort.validation_rows]
    parts, total = models.federated.parts, models.federated.scores

    @cache
    def loss(present):
        known = np.hstack([models.local.scores, *(parts[party] for party in (HOST, *present))])
        score = LinearRegression().fit(known, total).predict(known)
        fitted = LogisticRegression(C=1e9).fit(score, labels)
        return min(log_loss(labels, fitted.predict_proba(score)), run.local["loss"])

    valuation, orders = project.valuation(), list(permutations(run.guests))
    for guest, worth in valuation.guests.items():
        before = [frozenset(order[: order.index(guest)]) for order in orders]
        assert worth.shapley == pytest.approx(np.mean([loss(one) - loss(one | {guest}) for one in before]), abs=1e-3)
        everyone = frozenset(run.guests)
        assert worth.leave_one_out == pytest.approx(loss(everyone - {guest}) - loss(everyone), abs=1e-3)
    gain = sum(worth.shapley for worth in valuation.guests.values())
    assert gain == pytest.approx(valuation.loss_alone - valuation.loss_together)


def test_seven_guests_are_sampled_with_an_error_bar(tmp_path):
    project = load_project(tmp_path, *make_tables(3000, (3,) * 8))
    project.train(protection="shares")
    ledger = project.ledger(settle=True)
    assert not ledger.round.valuation.is_exact
    assert all(0 < worth.margin < worth.shapley for worth in ledger.round.valuation.guests.values())
    assert sum(ledger.paid.values()) == 1000


def test_random_labels_pay_nobody(tmp_path):
    host, guests = make_tables(1500, (3, 3, 3))
    project = load_project(tmp_path, host.assign(y=np.random.default_rng(1).permutation(host["y"])), guests)
    project.train(protection="shares")
    ledger = project.ledger(settle=True, rule="rank")
    assert ledger.paid == {"a": 0, "b": 0}
    with pytest.raises(InputError, match="No guest would be left"):
        project.drop_guests(ledger)


def test_a_preview_pays_nothing_and_a_run_is_paid_once(project):
    preview = project.ledger(budget=700)
    assert (preview.paid, preview.book.entries) == ({}, [])
    assert project.ledger(settle=True, budget=700).paid == preview.round.rewards
    again = Project(project.folder).ledger(settle=True, budget=5000, rule="rank")
    assert (again.settlement, again.budget, again.book.balances) == (None, 700, preview.round.rewards)
    assert all(award.cost > 0 for award in again.round.awards.values())


def test_each_call_earns_its_fee_once_and_only_for_a_guest_that_helps(project):
    project.predict(project.customers[:250])
    first = project.ledger(settle=True, fee=10)
    assert (first.fees, sum(first.paid.values())) == ({"a": 2, "b": 2, "noise": 0}, 1000)
    project.predict(project.customers[250:500])
    assert project.unpaid_runs() == [1]
    assert project.ledger(settle=True, fee=10).fees == {"a": 5, "b": 5, "noise": 0}
    assert project.ledger(settle=True).settlement is None
    assert project.unpaid_runs() == []


def test_the_next_round_trains_without_the_dropped_guest(project):
    project.drop_guests(project.ledger(settle=True))
    assert project.train(protection="shares").guests == ["a", "b"]
    project.train(local_only=True)
    ledger = project.ledger(settle=True, budget=500)
    assert (ledger.run.number, list(ledger.book.rounds)) == (2, [1, 2])
    assert sum(ledger.book.balances.values()) == 1500
    with pytest.raises(InputError, match="nobody to pay"):
        project.ledger(run=3)


def test_the_command_line_previews_settles_exports_and_verifies(project, tmp_path, capsys):
    def run(*flags):
        status = main(["ledger", str(project.folder), *flags])
        return status, *capsys.readouterr()

    assert "Add --settle to pay 1,000 tokens" in run()[1]
    fields = json.loads(run("--settle", "--budget", "333", "--json", f"--statement=a={tmp_path}/a.csv")[1])
    assert fields["budget"] == sum(fields["paid"].values()) == 333
    assert fields["contribution"]["a"] > fields["contribution"]["noise"] == fields["paid"]["noise"] == 0
    statement = pd.read_csv(tmp_path / "a.csv")
    assert statement[["guest", "tokens"]].to_numpy().tolist() == [["a", fields["paid"]["a"]]]
    assert "paid only once" in run("--settle")[2]
    assert "intact" in run("--verify", statement["seal"][0])[1]
    for flags in (["--verify", "0f"], ["--budget", "-1"], ["--run", "9"], [f"--statement=nobody={tmp_path}/x.csv"]):
        assert run(*flags)[0] == 2
