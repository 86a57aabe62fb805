from unittest import mock

import numpy as np
import pandas as pd
import pytest

from tests.helpers import load_project, make_tables, wiretap
from vfl import InputError, PolicyError, Project
from vfl.data.ids import digest_ids
from vfl.data.split import keyed_tags
from vfl.federation.alignment import HostTags, TagKey
from vfl.federation.policy import GuestPolicy

ROUTES = ["all", "local", "nearest", "gate"]
MODELS = {
    "binary": {},
    "multiclass": {"kind": "multiclass"},
    "regression": {"kind": "regression"},
    "boosting": {"model": "boosting", "iterations": 4, "depth": 2},
    "neural": {"model": "neural", "iterations": 5, "epsilon": "none"},
    "no host features": {"widths": (0, 3, 3)},
    "local only": {"local_only": True},
}


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_a_row_scores_the_same_alone_in_a_batch_and_after_reload(trained, options):
    case = trained(**options)
    project, pool = case.project, case.project.pool(case.rows)
    pure = {"federated": project.predict(pool), "local": project.predict(pool, route="local")}
    for request in ({"route": "nearest"}, {"route": "gate", "hit_rate": 0.75}):
        scores = project.predict(pool, **request)
        for source, expected in pure.items():
            own = scores["source"] == source
            pd.testing.assert_frame_equal(scores[own].iloc[:, :-1], expected[own].iloc[:, :-1], check_exact=True)
        row = scores["source"].eq("federated").idxmax()
        alone = Project(project.folder).predict(case.rows.iloc[[row], ::-1], **request)
        pd.testing.assert_frame_equal(alone.set_axis([row]), scores.iloc[[row]], check_exact=True)
    backwards = Project(project.folder).predict(case.rows[::-1], **request)
    pd.testing.assert_frame_equal(backwards[::-1].reset_index(drop=True), scores, check_exact=True)
    pd.testing.assert_frame_equal(Project(project.folder).scores(), backwards)


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_an_empty_pool_gives_an_empty_table(trained, options):
    case = trained(**options)
    columns = ["id", "prediction", *["probability"] * (options.get("kind") != "regression"), "source", "reason"]
    for route in ROUTES:
        scores = case.project.predict(case.rows[:0], route=route)
        assert (len(scores), list(scores), case.project.scoring().paid_calls) == (0, columns, 0)
    assert case.project.profile().empty


def test_federated_scores_are_the_validated_models(trained):
    case = trained()
    expected = case.project.validation_scores()
    scores = case.project.predict(case.host.set_index("id").loc[expected["id"]].reset_index())
    assert scores["probability"].to_numpy() == pytest.approx(expected["federated"].to_numpy())


def test_skipped_ids_reach_nobody_and_calls_are_counted(trained):
    case = trained()
    with wiretap() as heard:
        scores = case.project.predict(case.rows, hit_rate=0.8, spot_check=0.1, price=0.5)
    sent = digest_ids(scores["id"][scores["reason"] != "routed"])
    keys = {receiver: message.key for _, receiver, message in heard if isinstance(message, TagKey)}
    lookups = [message for *_, message in heard if isinstance(message, HostTags)]
    assert len(lookups) == 2
    for lookup in lookups:
        assert sorted(lookup.tags.tolist()) == sorted(keyed_tags(sent, keys[lookup.guest]).tolist())
    scoring, paid = Project(case.project.folder).scoring(), (scores["source"] == "federated").sum()
    assert 0 < paid < 900
    assert (scoring.calls, scoring.federated_rows, scoring.cost) == ({"a": paid, "b": paid}, paid, paid / 2)
    assert scoring.skipped == 1000 - len(sent)


@pytest.mark.parametrize("request_", [{"route": "local"}, {"max_calls": 0}])
def test_no_calls_means_no_contact(trained, request_):
    case = trained()
    with wiretap() as heard:
        case.project.tradeoff(case.rows)
        case.project.predict(case.rows, **request_)
        case.project.explain(case.rows["id"][5])
    assert not heard


def test_the_spot_check_reports_what_it_saw(trained):
    case = trained()
    pool = case.project.pool(case.rows[3:])
    plain, checked = (case.project.predict(pool, hit_rate=0.8, spot_check=share) for share in (0, 0.25))
    drawn, seen = plain["source"] != checked["source"], case.project.scoring().spot_check
    assert seen.rows == drawn.sum() == np.ceil((plain["source"] == "local").sum() / 4)
    assert seen.hits == (plain["prediction"] == checked["prediction"])[drawn].sum() < seen.rows


def test_unknown_blank_and_repeated_ids(trained):
    case = trained()
    rows = case.rows.iloc[[0, 1, 2, 3, 3, 4, 5, 6, 7, 8]].reset_index(drop=True)
    rows.loc[5, "id"], rows.loc[6, "id"], rows.loc[7, "id"], rows.loc[8, "id"] = (
        f" {rows['id'][3].upper()}",
        "",
        None,
        "?!",
    )
    scores = case.project.predict(rows)
    both = "a and b lack the id"
    assert scores["reason"].tolist() == [
        "a lacks the id",
        "b lacks the id",
        both,
        "",
        "",
        "",
        "no id",
        "no id",
        both,
        "",
    ]
    assert scores["id"].tolist() == rows["id"].fillna("").tolist()
    assert (case.project.scoring().calls, case.project.scoring().federated_rows) == ({"a": 3, "b": 3}, 4)
    alone = pd.concat([case.project.predict(rows[at : at + 1]) for at in range(len(rows))], ignore_index=True)
    pd.testing.assert_frame_equal(alone, scores, check_exact=True)
    assert scores["probability"][3] == scores["probability"][4] != scores["probability"][5]
    with pytest.raises(InputError, match="identifies a customer"):
        case.project.predict(case.rows.assign(id="same"))


def test_routing_follows_the_threshold(trained):
    case = trained()
    pool, distance = case.project.pool(case.rows[3:]), {}
    for threshold in (0.2, 0.7):
        scores = case.project.predict(pool, max_calls=200, threshold=threshold)
        assert ((scores["prediction"] == "yes") == (scores["probability"] >= threshold)).all()
        distance[threshold] = pool.local[scores["source"] == "federated", 1].mean()
    assert distance[0.2] + 0.15 < distance[0.7]


@pytest.mark.parametrize("options", [{}, {"local_only": True}])
def test_a_threshold_that_finds_few_positives_is_called_out(trained, options):
    case = trained(**options)
    for threshold, warned in (("balanced", False), (0.99, True)):
        case.project.predict(case.rows, threshold=threshold)
        assert any("of the positives" in warning for warning in case.project.scoring().warnings) == warned


def test_drift_is_reported_only_when_there_is_some(trained):
    case = trained()
    assert not any(case.project.pool(case.rows[:size]).drift_warning for size in (1, 50, 200, 1000))
    case.project.predict(case.rows.assign(h3=case.rows["h3"] + 1, h5=np.nan))
    scoring = case.project.scoring()
    assert list(scoring.drift)[:2] == ["h5", "h3"]
    assert "“h5”, “h3” (" in scoring.warnings[0]
    # For normal values, the index tends to the squared shift.
    assert scoring.drift["h3"] == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"route": "cheap"}, "no route 'cheap'"),
        ({"hit_rate": 95}, "between 0 and 1"),
        ({"hit_rate": float("nan")}, "between 0 and 1"),
        ({"hit_rate": 0.9, "max_calls": 5}, "not both"),
        ({"hit_rate": 0.9, "route": "nearest"}, "Only the route 'gate'"),
        ({"max_calls": -1}, "0 or more"),
        ({"threshold": 1.5}, "between 0 and 1"),
        ({"threshold": 0.3, "costs": (1, 2)}, "one way only"),
        ({"costs": (0, 2)}, "above 0"),
        ({"tolerance": 1}, "has classes"),
        ({"price": -1}, "0 or more"),
        ({"run": 9}, "no run '9'"),
    ],
)
def test_bad_options_are_refused_before_any_call(trained, options, message):
    case = trained()
    with pytest.raises(InputError, match=message):
        case.project.predict(case.rows, **options)
    assert not case.project.scorings()


def test_missing_columns_are_named(trained):
    case = trained()
    with pytest.raises(InputError, match="“h1”, “h4”"):
        case.project.predict(case.rows.drop(columns=["h1", "h4"]))


def test_an_id_column_named_like_an_output_keeps_both(tmp_path):
    host, guests = make_tables()
    host, guest = (table.rename(columns={"id": "source"}) for table in (host, guests["a"]))
    project = Project(tmp_path)
    project.load(host, {"a": guest}, id="source", label="y")
    project.train(protection="shares")
    scores = project.predict(host)
    assert (scores["source_id"].tolist(), set(scores["source"])) == (host["source"].tolist(), {"federated"})


def test_answered_calls_stay_owed_after_a_failure(tmp_path):
    host, guests = make_tables()
    project = load_project(tmp_path, host, guests, policy=GuestPolicy(max_scored_ids=120 + 25))
    project.train(protection="shares")
    with pytest.raises(PolicyError, match="at most"):
        project.predict(pd.concat([host[:20], host[:20].assign(h0=0.0)]))
    with mock.patch("vfl.data.tables.Table.save", side_effect=OSError), pytest.raises(OSError):  # noqa: PT011
        project.predict(host[:2])
    assert [(one.calls, one.finished) for one in project.scorings()] == [({"a": 20}, False), ({"a": 2}, False)]
    with pytest.raises(InputError, match="no scored batch"):
        project.scores()


def test_old_batches_keep_their_scores_but_not_their_features(trained):
    case = trained()
    first = case.project.predict(case.rows[:9])
    for _ in range(5):
        case.project.predict(case.rows[:9], route="local")
    pd.testing.assert_frame_equal(case.project.scores(1), first)
    assert case.project.explain(first["id"][4], 2).source == "local"
    with pytest.raises(InputError, match="latest 5 batches"):
        case.project.explain(first["id"][4], 1)
