import numpy as np
import pandas as pd
import pytest

from tests.helpers import load_project, make_tables
from tests.inference.test_predict import MODELS
from vfl import InputError, Project
from vfl.data.encoding import fit_column
from vfl.inference.effects import ProbedEffects


@pytest.mark.parametrize("options", MODELS.values(), ids=MODELS)
def test_contributions_sum_to_the_score(trained, options):
    case = trained(**options)
    scores, project = case.project.predict(case.rows[:6]), Project(case.project.folder)
    for row in scores.iloc[[0, 4, 5]].itertuples():
        why = project.explain(row.id)
        assert why.base + sum(part.amount for part in why.contributions) == pytest.approx(why.score, abs=1e-5)
        assert (why.prediction, why.source) == (row.prediction, row.source)
        if options.get("kind") == "regression":
            assert why.score == row.prediction
        elif "kind" not in options:
            assert 1 / (1 + np.exp(-why.score)) == pytest.approx(row.probability)
        others = {part.name for part in why.contributions if part.kind != "feature"}
        assert others == (
            set() if row.source == "local" else {"The guests together"} if "model" in options else {"a", "b"}
        )
    card = project.scorecard()
    assert card.attrs["model"] == ("local" if options.keys() & {"model", "local_only"} else "federated")
    assert set(card["feature"]) <= set(case.rows.columns)
    assert (card["effect"] * card["share"]).sum() == pytest.approx(0, abs=1e-6)
    with pytest.raises(InputError, match="no customer “nobody”"):
        project.explain("nobody")


def test_a_contribution_is_the_change_that_the_feature_makes(trained):
    case = trained()
    row, amounts, odds = case.rows[5:6], [], []
    for value in (-1.0, 1.5):
        probability = case.project.predict(row.assign(h2=value))["probability"][0]
        amounts.append({part.name: part.amount for part in case.project.explain(row["id"][5]).contributions}["h2"])
        odds.append(np.log(probability / (1 - probability)))
    assert amounts[1] - amounts[0] == pytest.approx(odds[1] - odds[0])
    assert amounts[1] > 0 > amounts[0]


def test_probing_gives_shapley_values_and_partial_dependence():
    rng = np.random.default_rng(0)
    typical = pd.DataFrame(rng.normal(size=(100, 3)), columns=list("xyz")).assign(town=pd.Categorical(["a", "b"] * 50))
    effects = ProbedEffects(
        lambda rows: (rows.x * rows.y + 2 * rows.z + (rows.town == "a")).to_numpy()[:, None], typical
    )
    found = effects.of_row(pd.DataFrame({"x": [2.0], "y": [3.0], "z": [1.0], "town": pd.Categorical(["new"])}))
    x, y, z = typical.x, typical.y, typical.z
    expected = {
        "x": ((2 - x) * (3 + y) / 2).mean(),
        "y": ((3 - y) * (2 + x) / 2).mean(),
        "z": 2 - 2 * z.mean(),
        "town": -0.5,
    }
    assert {name: amount[0] for name, amount in found.items()} == pytest.approx(expected)
    town = fit_column("town", "town", typical.town, 10)
    assert effects.of_bins(town, town.bins.assign(typical.town))[:, 0] == pytest.approx([0.5, -0.5])


def test_the_scorecard_and_the_profile_speak_in_own_units(tmp_path):
    host, guests = make_tables(1500)
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta((host["h1"] * 300).round(), "D")
    host = host.assign(
        h0=(50_000 + 10_000 * host["h0"]).round(), h1=joined, h2=np.where(host["h2"] > 0, "gold", "basic")
    )
    project = load_project(tmp_path, host, guests)
    project.train(local_only=True)
    card = project.scorecard().groupby("feature")
    assert card.get_group("h0")["range"].iloc[0].startswith("under 3")
    assert card.get_group("h0")["points"].is_monotonic_increasing
    assert card.get_group("h1")["range"].iloc[0].startswith("before 201")
    top = host.loc[project.predict(host)["probability"].nlargest(150).index]
    traits = project.profile().set_index("feature")
    expected = ["gold", (top["h2"] == "gold").mean(), (host["h2"] == "gold").mean()]
    assert traits.loc["h2", ["trait", "top", "all"]].tolist() == expected
    assert traits.loc["h1", "trait"].endswith("or later")
    assert project.profile(of="no").set_index("feature").loc["h2", "trait"] == "basic"
    assert not project.scoring().notes
    assert len(project.predict(host[:3].assign(h2=["gold", "glod", None]))) == 3
    assert "never saw on 1 row (“glod”)" in project.scoring().notes[0]
