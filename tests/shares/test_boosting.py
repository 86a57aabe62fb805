"""Trees on shares against the same algorithm in plain, a floating-point search by brute force, and scikit-learn."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logsumexp
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, mean_squared_error, roc_auc_score

from tests.helpers import load_project, make_tables, run_everywhere, wiretap
from vfl.errors import InputError, PolicyError
from vfl.federation.messages import HOST, Release
from vfl.federation.policy import GuestPolicy, HostPolicy
from vfl.federation.shares import masked
from vfl.models.boosting import forest, teaching
from vfl.models.boosting.fit import Boosting
from vfl.models.fitting import Half, Lesson, Plan, Seat

SPREAD = {HOST: ["age", "noise"], "a": ["town", "income"], "b": ["gain"]}
POOLED = {HOST: [name for names in SPREAD.values() for name in names]}
FINE = GuestPolicy(score_step=1e-6)


def make_rows(count, kind="binary", seed=0):
    """Steps, a category, informative missing values and a rare but decisive amount."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(0, 8, count).astype(float),
            "noise": rng.integers(0, 3, count).astype(float),
            "town": pd.Categorical(rng.choice([*"pqrs"], count)),
            "income": np.where(rng.random(count) < 0.2, np.nan, rng.integers(0, 6, count)),
            "gain": np.where(rng.random(count) < 0.04, 9000.0, 0.0),
        }
    )
    signal = 2.0 * (table.age > 4) + 1.5 * (table.town == "r") - 2.0 * ~(table.income > 1) + 5.0 * (table.gain > 0)
    noisy = signal.to_numpy() + 0.6 * rng.logistic(size=count)
    labels = {"binary": noisy > 0.5, "multiclass": np.digitize(noisy, [-0.5, 1.5]), "regression": noisy / noisy.std()}
    return table, labels[kind].astype(float)


class Model:
    def __init__(self, folder, holdings, table, labels, kind="binary", weights=None, policy=FINE, **options):
        self.folder, self.guests, self.policy, self.notes = folder, list(holdings)[1:], policy, []
        plan = Plan("", np.arange(len(table)), {}, (), kind, 3 if kind == "multiclass" else 1, "shares", 0)
        lesson = Lesson(None, labels, weights, {}, HostPolicy(), {}, self.notes)

        async def side(net, vault):
            own = SimpleNamespace(table=SimpleNamespace(features=table[holdings[net.me]]), positions=plan.rows)
            columns = [SimpleNamespace(name=name) for name in holdings[net.me]]
            seat = Seat(own, columns, lesson) if net.is_host else Seat(own, columns, policy=policy)
            return Half.unpack((await Boosting("", plan, **options).fit(net, seat)).pack())

        self.halves = run_everywhere(folder, self.guests, side)

    def everywhere(self, call):
        return run_everywhere(self.folder, self.guests, lambda net, vault: call(net, self.halves[net.me]))[HOST]

    def score(self, table):
        return self.everywhere(
            lambda net, half: half.score(net, table[half.names()], None if net.is_host else self.policy)
        ).total

    def coalition_losses(self, table, labels, coalitions):
        return self.everywhere(
            lambda net, half: half.coalition_losses(net, table, labels if net.is_host else None, coalitions)
        )

    def splits(self):
        return {
            (split.tree, split.node): (half.columns[split.column].name, split.left.tolist())
            for half in self.halves.values()
            for split in half.splits
        }

    def leaves(self):
        return sum(half.leaves for half in self.halves.values()).view(np.int64)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_trees_on_shares_equal_the_same_algorithm_in_plain(tmp_path, kind):
    table, labels = make_rows(1500, kind)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(table))
    shared, plain = (Model(tmp_path, held, table, labels, kind, weights, trees=4, depth=2) for held in (SPREAD, POOLED))
    assert len(plain.splits()) == 12
    assert shared.splits() == plain.splits()
    np.testing.assert_array_equal(shared.leaves(), plain.leaves())
    fresh = make_rows(333, kind, seed=1)[0]
    np.testing.assert_array_equal(shared.score(fresh), plain.score(fresh))
    assert shared.halves[HOST].needs_calibration == (kind != "regression")


def test_a_tree_equals_a_search_by_brute_force(tmp_path):
    table, labels = make_rows(1000)
    ways = [
        table[name] <= edge for name in ("age", "noise", "income", "gain") for edge in table[name].dropna().unique()
    ]
    ways += [~(table.income > edge) for edge in range(6)] + [table.town == town for town in "pqrs"]
    chance, expected, gains = labels.mean(), np.zeros(len(table)), []

    def grow(rows, depth):
        def gain(way):
            left, right, n = (labels - chance)[rows & way], (labels - chance)[rows & ~way], rows.sum()
            gap = left.sum() * len(right) - right.sum() * len(left)
            return gap**2 / n / (len(left) * len(right) + 5 * n) * (min(len(left), len(right)) >= 10)

        if depth and gain(best := max(ways, key=gain)):
            gains.append((rows, best, gain(best)))
            grow(rows & best, depth - 1)
            grow(rows & ~best, depth - 1)
        else:
            expected[rows] = (labels - chance)[rows].sum() / (rows.sum() * chance * (1 - chance) + 1)

    grow(np.ones(len(table), bool), 3)
    model = Model(tmp_path, SPREAD, table, labels, trees=1, depth=3, learning_rate=1.0)
    scores = model.score(table)[:, 0] - np.log(chance / (1 - chance))
    np.testing.assert_allclose(scores, expected, rtol=0.07, atol=1 / 32)
    owner = {name: party for party, names in SPREAD.items() for name in names}
    totals = pd.Series([gain for *_, gain in gains]).groupby([owner[way.name] for _, way, _ in gains]).sum()
    assert model.halves[HOST].importance() == pytest.approx(dict(totals / totals.sum()), abs=0.07)


def test_it_stops_early_and_is_as_good_as_pooled_scikit_learn(tmp_path):
    (table, labels), (fresh, truth) = make_rows(3000), make_rows(4000, seed=1)
    model = Model(tmp_path, SPREAD, table, labels, depth=2, learning_rate=0.5)
    reference = HistGradientBoostingClassifier(max_iter=30).fit(table, labels).predict_proba(fresh)[:, 1]
    scores = model.score(fresh)[:, 0]
    assert roc_auc_score(truth, scores) > roc_auc_score(truth, reference) - 0.01
    assert expit(scores[fresh.gain > 0]).mean() > 0.9
    assert 3 < model.leaves().shape[2] < 80


def test_labels_that_no_tree_can_explain_leave_the_base_rate(tmp_path):
    table = make_rows(3000)[0]
    # Every held-back row contradicts the rows that grow the trees.
    held_back = np.isin(np.arange(3000), np.random.default_rng(0).permutation(3000)[2700:])
    model = Model(tmp_path, SPREAD, table, 1.0 * ((table.age > 3).to_numpy() ^ held_back), depth=1)
    assert not model.splits()
    np.testing.assert_allclose(expit(model.score(table[:9])), (table.age > 3)[~held_back].mean())


def test_a_regression_with_a_wild_label_stays_in_range(tmp_path):
    table, labels = make_rows(1000, "regression")
    labels[table.gain > 0] += 10_000
    labels = 3 * (labels - labels.mean()) / labels.std()
    model = Model(tmp_path, SPREAD, table, labels, "regression", trees=12, depth=1, learning_rate=0.5)
    assert np.mean((model.score(table)[:, 0] - labels) ** 2) < 0.01


def test_scores_are_rounded_and_do_not_depend_on_the_batch(tmp_path, monkeypatch):
    table, labels = make_rows(600)
    model = Model(tmp_path, SPREAD, table, labels, policy=GuestPolicy(score_step=0.25), trees=5)
    table.loc[0, "age"], table["town"] = np.nan, table.town.cat.rename_categories({"s": "unseen"})
    whole = model.score(table)
    assert np.diff(np.unique(whole)).min() >= 0.25
    np.testing.assert_array_equal(model.score(table[:1]), whole[:1])
    assert model.score(table[:0]).shape == (0, 1)
    monkeypatch.setattr(forest, "_BLOCK_ROWS", 101)
    monkeypatch.setattr(forest, "_BLOCK_WORDS", 4000)
    np.testing.assert_array_equal(model.score(table), whole)
    model.policy = FINE
    assert np.abs(model.score(table) - whole).max() <= 0.25


def test_blocks_of_rows_change_nothing(tmp_path, monkeypatch):
    table, labels = make_rows(3100, "regression")
    whole = Model(tmp_path, POOLED, table, labels, "regression", trees=3)
    monkeypatch.setattr(teaching, "_BLOCK_SCORES", 290)
    np.testing.assert_array_equal(
        Model(tmp_path, POOLED, table, labels, "regression", trees=3).leaves(), whole.leaves()
    )


def test_a_guest_hears_only_its_own_splits_and_no_more_than_the_host_allows(tmp_path):
    table, labels = make_rows(150)
    with wiretap() as heard:
        model = Model(tmp_path, {HOST: [], "a": POOLED[HOST][:3], "b": POOLED[HOST][3:]}, table, labels)
    assert "too much about the labels" in model.notes[0]
    assert 30 < len(model.splits()) <= HostPolicy().numbers_allowed(150)
    opened = [(sender, m.values) for sender, to, m in heard if to == "b" and m.release == Release.SPLITS]
    tags = sum(np.concatenate([values for sender, values in opened if sender == holder]) for holder in (HOST, "a"))
    assert np.count_nonzero(tags) == len(model.halves["b"].splits)
    quiet = {Release.MASKED, Release.KEYS, Release.SETTINGS, Release.SPLITS}
    assert {m.release for _, to, m in heard if to != HOST} == quiet
    assert {m.release for _, to, m in heard if to == HOST} == quiet | {Release.LOSS}


def test_no_leaf_is_smaller_than_a_guest_allows(tmp_path):
    table, labels = make_rows(900)
    model = Model(tmp_path, SPREAD, table, labels, policy=GuestPolicy(min_group=120, score_step=1e-6), trees=1)
    assert np.unique(model.score(table), return_counts=True)[1].min() >= 120


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_coalition_losses_follow_the_stated_rule(tmp_path, kind):
    (table, labels), (fresh, truth) = make_rows(900, kind), make_rows(500, kind, seed=1)
    model = Model(tmp_path, SPREAD, table, labels, kind, trees=4)
    coalitions = [frozenset(), frozenset("a"), frozenset("b"), frozenset("ab")]
    expected = []
    for coalition in coalitions:
        absent = [name for guest in {"a", "b"} - coalition for name in SPREAD[guest]]
        turned = [fresh.take((np.arange(500) + shift) % 500).reset_index(drop=True) for shift in (100, 200, 300, 400)]
        scores = np.mean([model.score(fresh.assign(**other[absent])) for other in turned], axis=0)
        wide = np.hstack([0 * scores, scores]) if kind == "binary" else scores
        if kind == "regression":
            expected.append(np.mean((scores[:, 0] - truth) ** 2))
        else:
            expected.append(np.mean(logsumexp(wide, axis=1) - wide[np.arange(500), truth.astype(int)]))
    np.testing.assert_allclose(model.coalition_losses(fresh, truth, coalitions), expected, atol=1e-4)
    assert expected[3] < expected[1] < expected[0]


def test_a_project_trains_saves_and_scores_with_a_host_that_has_no_columns(tmp_path):
    host, guests = make_tables(500, (0, 3))
    project = load_project(tmp_path, host, guests)
    run = project.train(model="boosting", iterations=8)
    assert run.federated["auc"] > 0.7
    assert run.local["auc"] == 0.5
    assert run.importance == {HOST: 0, "a": 1}
    validation = project.validation_scores()
    scored = type(project)(tmp_path).predict(validation[["id"]])
    np.testing.assert_allclose(scored["probability"], validation["federated"])


@pytest.mark.parametrize("kind", ["binary", "regression"])
def test_trees_on_a_small_table_of_noise_do_about_as_well_as_a_constant(tmp_path, kind):
    host, guests = make_tables(3000, (6, 3), kind=kind)
    host["y"] = np.random.default_rng(0).permutation(host.y)
    project, fresh = load_project(tmp_path, host[:600], guests), host[600:]
    project.train(model="boosting")
    truth, loss = (fresh.y == "yes", log_loss) if kind == "binary" else (fresh.y, mean_squared_error)
    for route in ("local", "all"):
        scored = project.predict(fresh, route=route)["probability" if kind == "binary" else "prediction"]
        assert loss(truth, scored) < 1.04 * loss(truth, np.full(len(truth), truth.mean()))


def test_the_ledger_values_the_shrunk_trees(tmp_path):
    host, guests = make_tables(500, (6, 3))
    project = load_project(tmp_path, host, guests)
    run = project.train(model="boosting", learning_rate=1.0)
    assert project.valuation().loss_together == pytest.approx(run.federated["loss"], abs=2e-3)


def test_what_cannot_work_is_refused_before_any_matrix_is_masked(tmp_path, monkeypatch):
    table, labels = make_rows(400)
    with pytest.raises(InputError, match="learning rate"):
        Model(tmp_path, SPREAD, table, labels, learning_rate=3.0)
    with pytest.raises(PolicyError, match="so few splits"):
        Model(tmp_path, SPREAD, table, labels, trees=2, depth=1)
    monkeypatch.setattr(masked.psutil, "virtual_memory", lambda: SimpleNamespace(available=10_000))
    with wiretap() as heard, pytest.raises(InputError, match="memory"):
        Model(tmp_path, SPREAD, table, labels)
    assert not any(message.release == Release.MASKED for *_, message in heard)
