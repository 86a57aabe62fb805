"""The gate and the paper's rule, on made-up scores with no federation."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.linear_model import Ridge

from vfl.data.encoding import fit_column
from vfl.features.space import Space
from vfl.inference import gate
from vfl.inference.customers import Customers, Known
from vfl.inference.decision import Decision, decide
from vfl.inference.nearest import Scene
from vfl.inference.rates import Rate
from vfl.inference.routing import Request, Router
from vfl.ui.inference.sankey import layout


def world(seed, known=1000, fresh=4000, threshold=0.5, offset=-1.0, features=("x", "z", "town")):
    """A router, and whether the two models agree on each fresh row. The guests matter only where z is positive."""
    rng, n = np.random.default_rng(seed), known + fresh
    x, z = rng.normal(size=(2, n))
    frame = pd.DataFrame({"x": x, "z": z, "town": pd.Categorical(rng.choice(list("abc"), n))})[list(features)]
    own = offset + x * ("x" in features)
    local, federated = (
        np.column_stack([1 - p, p]) for p in 1 / (1 + np.exp(-np.array([own, own + 2 * (z > 0) * rng.normal(size=n)])))
    )
    labels = (rng.random(n) < federated[:, 1]).astype(float)
    digests, decision = rng.integers(2**64, size=(n, 2), dtype=np.uint64), Decision(threshold)
    scene = Scene(
        Space([fit_column(name, name, frame[name][:known], 10) for name in frame]),
        Known(digests[:known], frame[:known], local[:known], federated[:known], labels[:known]),
        Customers(digests[known:], frame[known:], local[known:]),
    )
    return Router(scene, decision), (decision.answers(local) == decision.answers(federated))[known:]


def test_the_rule_equals_brute_force(monkeypatch):
    monkeypatch.setattr("vfl.inference.blocks._ROWS", 150)
    router, _ = world(0, known=300, fresh=400)
    known, pool, space = router.scene.known, router.scene.pool, router.scene.space
    reference, expected = space.points(known.features), []
    for point, own in zip(space.points(pool.features), pool.local[:, 1] >= 0.5, strict=True):
        at = min(range(len(known)), key=lambda row: np.linalg.norm(reference[row] - point))
        expected.append(not own == known.labels[at] == (known.local[at, 1] >= 0.5) == (known.federated[at, 1] >= 0.5))
    assert router.route(Request("nearest")).asked.tolist() == expected
    assert 0 < sum(expected) < len(expected)


def test_a_known_customer_is_not_routed_by_their_own_label():
    scene = world(0, known=300, fresh=1)[0].scene
    assert (scene.nearest_of_known != np.arange(300)).all()


def test_sankey_flows_add_up():
    router, _ = world(1, fresh=900)
    flows, asked = router.flows(("no", "yes")), router.route(Request("nearest")).asked
    assert [len(flows.columns[0]), len(flows.columns)] == [8, 4]
    for arriving, leaving in zip(flows.counts, flows.counts[1:], strict=False):
        assert (arriving.sum(axis=0) == leaving.sum(axis=1)).all()
    assert flows.counts[-1].sum(axis=(0, 2)).tolist() == [900 - asked.sum(), asked.sum()]
    assert not flows.counts[0][1:7, :, 0].any(), "only the two unanimous cases can be skipped"
    nodes, bands = layout(flows)
    assert nodes.groupby("x")["Customers"].sum().tolist() == [900] * 4
    assert bands.drop_duplicates("band")["Customers"].sum() == 3 * 900


@pytest.mark.parametrize(("threshold", "hit_rate"), [(0.5, 0.95), (0.3, 0.9)])
def test_the_promised_hit_rate_holds_on_fresh_rows(threshold, hit_rate):
    observed, skipped = [], []
    for seed in range(20):
        router, agrees = world(seed, threshold=threshold)
        routing = router.route(Request.checked("gate", hit_rate))
        assert agrees.mean() < hit_rate <= routing.forecast.hit_rate.low
        observed.append(agrees[~routing.asked].mean())
        skipped.append((~routing.asked).mean())
    assert np.mean(np.array(observed) >= hit_rate) >= 0.9
    assert min(observed) > hit_rate - 0.01
    assert np.mean(skipped) > 0.5


def test_the_gate_needs_far_fewer_calls_than_the_rule():
    router, agrees = world(0)
    rule = router.route(Request("nearest")).asked
    half = router.route(Request("gate", max_calls=int(rule.sum()) // 2)).asked
    assert agrees[~half].mean() >= agrees[~rule].mean()


def test_left_out_predictions_equal_refitting_without_the_row(monkeypatch):
    monkeypatch.setattr(gate, "_PENALTIES", np.array([0.3]))
    rng = np.random.default_rng(0)
    inputs, targets = rng.normal(size=(30, 6)), rng.random((30, 2))
    penalty = 0.3 * np.square(inputs - inputs.mean(axis=0)).sum() / 6
    refits = [Ridge(penalty).fit(np.delete(inputs, row, 0), np.delete(targets, row, 0)) for row in range(30)]
    expected = [refit.predict(row[None])[0] for refit, row in zip(refits, inputs, strict=True)]
    assert gate.ridge(inputs, targets)[2] == pytest.approx(np.array(expected))


def test_no_route_exceeds_its_budget():
    router, rng = world(2, fresh=300)[0], np.random.default_rng(0)
    for _ in range(300):
        route, budget = rng.choice(["all", "local", "nearest", "gate"]), int(rng.choice([0, 1, rng.integers(400)]))
        routing = router.route(Request.checked(route, None, budget, rng.choice([0, 0.02, 0.5, 1])))
        assert routing.asked.sum() + routing.checked.sum() == routing.forecast.calls <= budget
        assert not (routing.asked & routing.checked).any()
        assert route != "gate" or routing.forecast.calls >= min(budget, 300) - 1


def test_with_nothing_to_go_on_the_gate_promises_no_more_than_chance():
    router, agrees = world(0, features=())
    request = Request.checked("gate", 0.95)
    routing = router.route(request)
    assert routing.asked.all()
    assert "no group that is safe to skip" in router.cautions(request, routing.forecast)[-1]
    halved = router.route(Request("gate", max_calls=2000)).forecast.hit_rate
    assert halved.value == pytest.approx(agrees.mean(), abs=0.05)


def test_the_curve_runs_from_all_local_to_all_federated():
    router, _ = world(3)
    curve = router.curve()
    assert (curve[0], curve[-1]) == (router.forecast("local"), router.forecast("all"))
    assert curve[len(curve) // 2].hit_rate.low > curve[0].hit_rate.high


def test_answering_no_to_everyone_is_not_called_a_success():
    router, _ = world(0, known=3000, offset=-4.5)
    forecast = router.route(Request.checked("gate")).forecast
    assert (forecast.calls, forecast.hit_rate.value > 0.98) == (0, True)
    assert "of the positives" in router.cautions(Request.checked("gate"), forecast)[0]


@pytest.mark.parametrize(("hits", "rows"), [(0, 7), (19, 20), (940, 1000), (50, 50)])
def test_intervals_are_wilsons(hits, rows):
    expected = binomtest(hits, rows).proportion_ci(method="wilson")
    assert (Rate(hits, rows).low, Rate(hits, rows).high) == pytest.approx(tuple(expected), abs=1e-6)


def test_thresholds_from_a_rate_from_costs_and_from_the_labels():
    known = world(0)[0].scene.known

    def threshold(**options):
        return decide("binary", known.labels, known.federated, options).threshold

    assert (known.federated[:, 1] >= threshold(positive_rate=0.1)).mean() == pytest.approx(0.1)
    assert (threshold(), threshold(costs=(1, 9)), threshold(threshold="balanced")) == (0.5, 0.1, known.labels.mean())
