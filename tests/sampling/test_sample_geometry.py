from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from vfl.data.encoding import fit_column
from vfl.errors import InputError
from vfl.features.clusters import find_clusters, nearest
from vfl.features.space import Space
from vfl.sampling import layout, rings
from vfl.sampling.atlas import Atlas, draw_in_proportion
from vfl.sampling.profiles import contrasts, describe, wasserstein
from vfl.sampling.quality import Diversity, balancing_weights, homogeneity


def columns_of(frame):
    return [fit_column(name, name, frame[name], 5) for name in frame]


def blobs(k, rows=900, width=6, seed=0):
    rng = np.random.default_rng(seed)
    kinds = rng.integers(0, k, rows)
    return 9 * np.eye(k, width)[kinds] + rng.normal(size=(rows, width)), kinds


def atlas_of(points, k=None):
    frame = pd.DataFrame(points).rename(columns="x{}".format)
    return Atlas(columns_of(frame), frame, k)


@pytest.mark.parametrize("seed", range(4))
def test_homogeneity_follows_its_definition(seed):
    labels = np.random.default_rng(seed).integers(0, 2 + seed, 200).tolist()
    squares = [(labels.count(one) / 200 - 1 / (2 + seed)) ** 2 for one in range(2 + seed)]
    assert homogeneity(np.bincount(labels)) == pytest.approx(2 - sum(squares) ** 0.5)


def test_homogeneity_of_the_papers_split():
    assert round(homogeneity(np.array([80, 20])), 2) == 1.58


@pytest.mark.parametrize("with_text", [False, True])
def test_diversity_equals_the_mean_over_all_pairs(with_text):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"a": rng.lognormal(size=120) * 1e9, "b": rng.normal(size=120), "c": rng.random(120)})
    frame.iloc[0] = frame.min()
    frame.loc[5:20, "b"] = np.nan
    scaled = (frame - frame.min()) / (frame.max() - frame.min())
    vectors = scaled.fillna(scaled.mean()).to_numpy()
    if with_text:
        frame["town"] = pd.Categorical(rng.choice(list("xyz"), 120))
        vectors = np.hstack([vectors, pd.get_dummies(frame["town"])])
    kept = rng.random(120) < 0.5
    kept[0] = True
    cosines = [a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1) for a, b in combinations(vectors[kept], 2)]
    assert Diversity(columns_of(frame), frame).of(kept) == pytest.approx(1 - np.mean(cosines), abs=1e-6)


def test_weights_balance_classes_but_are_bounded():
    classes = np.repeat([0, 1, 3], [600, 150, 6])
    weights = balancing_weights(classes)
    assert weights.mean() == pytest.approx(1)
    assert weights[classes == 0].sum() == pytest.approx(weights[classes == 1].sum())
    assert weights.max() / weights.min() == pytest.approx(10)


def test_rings_have_equal_areas():
    grid = np.linspace(-2.5, 2.5, 1001)
    counts = np.bincount(rings.ring_of(np.hypot(*np.meshgrid(grid, grid)).ravel()))
    assert len(counts) == 11
    np.testing.assert_allclose(counts[:10] * (grid[1] - grid[0]) ** 2, np.pi * 0.5, rtol=2e-3)


def test_an_even_disc_fills_the_rings_evenly():
    points = np.random.default_rng(0).uniform(-70, 70, (60_000, 2))
    squared = np.square(points).sum(axis=1)
    counts = np.bincount(rings.ring_of(rings.radii(squared[squared < 70**2])))
    np.testing.assert_allclose(counts / counts.sum(), 1 / 11, atol=0.011)


@pytest.mark.parametrize("width", [1, 2, 20, 300])
def test_every_ring_is_populated_in_any_dimension(width):
    sizes = atlas_of(np.random.default_rng(0).normal(size=(1200, width)), k=1).sizes
    assert sizes.sum() == 1200
    assert sizes.min() >= 10


def test_rings_follow_the_distance_from_the_centre():
    atlas = atlas_of(blobs(3)[0])
    points = atlas.space.points(atlas.head)
    distances = np.linalg.norm(points[:, None] - atlas.clusters.centres, axis=2)
    assert (atlas.cell_of // 11 == distances.argmin(axis=1)).all()
    for cluster in range(3):
        members = atlas.cluster_of == cluster
        assert (np.diff(atlas.cell_of[members][distances[members, cluster].argsort()]) >= 0).all()


@pytest.mark.parametrize("seed", range(8))
def test_any_budget_is_met_exactly(seed):
    rng = np.random.default_rng(seed)
    sizes, weights = rng.integers(0, 40, (3, 11)), rng.lognormal(size=(3, 11))
    budget = int(sizes.sum() if seed == 0 else rng.integers(sizes.sum()))
    rates = rings.in_proportion(weights, sizes, budget)
    counts = rings.whole_rows(rates, sizes)
    assert counts.sum() == budget
    assert (counts <= sizes).all()
    assert np.abs(counts - rates * sizes).max() < 1
    assert len(np.unique((rates / weights)[rates < 1].round(9))) <= 1


def test_presets_keep_the_share_and_lean_the_right_way():
    sizes = np.arange(110, 0, -10)
    rates = {name: rings.rates_for(name, sizes, 0.3) for name in rings.PRESETS}
    assert [round(one @ sizes / sizes.sum(), 9) for one in rates.values()] == [0.3, 0.3, 0.3, 1, 0]
    assert rates["boundary"][-1] > 10 * rates["boundary"][0]
    assert rates["centre"][0] > 10 * rates["centre"][-1]
    assert (rings.rates_for(" Center", sizes, 0.3) == rates["centre"]).all()


@pytest.mark.parametrize("rate", ["edge", 1.5, -0.1, float("nan"), [0.5] * 10, ["a"] * 11, None])
def test_bad_rates_are_refused(rate):
    with pytest.raises(InputError, match=r"preset|between 0 and 1"):
        rings.rates_for(rate, np.ones(11), 0.2)


def test_a_proportional_draw_gives_every_class_the_same_chance():
    outcomes = np.repeat(np.int8([0, 1]), [93, 7])
    draws = np.array([draw_in_proportion(outcomes, 30, seed) for seed in range(1000)])
    assert set(draws.sum(axis=1)) == {30}
    assert set(draws[:, 93:].sum(axis=1)) == {2, 3}
    assert draws[:, 93:].mean() == pytest.approx(0.3, abs=0.005)


@pytest.mark.parametrize("k", [2, 3, 6])
def test_the_elbow_finds_the_clusters_that_are_there(k):
    points, kinds = blobs(k)
    clusters = find_clusters(points)
    assert clusters.elbow == len(clusters) == k
    assert len(set(zip(kinds, clusters.assign(points), strict=True))) == k
    assert (np.diff(clusters.spread) <= 0).all()


def test_clusters_are_as_tight_as_scikit_learns():
    from sklearn.cluster import KMeans

    points = np.random.default_rng(0).gamma(2, size=(1500, 5))
    error = nearest(points, find_clusters(points, 9).centres)[1].sum()
    assert error < 1.03 * KMeans(9, n_init=3, random_state=0).fit(points).inertia_


def test_there_are_no_more_clusters_than_distinct_rows():
    atlas = atlas_of(np.arange(300)[:, None] % 2.0, k=8)
    assert atlas.sizes[:, 0].tolist() == [150, 150]
    assert atlas.suggest(100)[:, 0] == pytest.approx(1 / 3)


def test_the_space_is_bounded_and_takes_unseen_values():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=400) * 1e9, "town": pd.Categorical(rng.integers(0, 40, 400).astype(str))}
    )
    space = Space(columns_of(frame))
    points = space.points(pd.DataFrame({"x": [1e300, np.nan], "town": pd.Categorical(["new", None])}))
    assert points.shape == (2, space.width) == (2, 13)
    assert np.abs(points).max() < 6


def test_wasserstein_distances_equal_scipys():
    from scipy.stats import wasserstein_distance

    rng = np.random.default_rng(0)
    values = rng.gamma(2, size=500).round(1)
    members = np.array([values > 3, rng.random(500) < 0.2])
    assert wasserstein(values, members) == pytest.approx([wasserstein_distance(values[m], values) for m in members])


def test_the_sentence_names_what_sets_a_cluster_apart():
    rng = np.random.default_rng(0)
    rich = np.arange(800) % 4 == 0
    frame = pd.DataFrame(
        {
            "noise": rng.normal(size=800),
            "income": np.where(rich, 90_000.0, 20_000.0),
            "town": pd.Categorical(np.where(rich, "Oslo", rng.choice(["Rome", "Bern"], 800))),
            "joined": np.where(rich, 365.0, 0.0),
        }
    )
    features = contrasts(Atlas(columns_of(frame.iloc[:, :3]), frame, 2))
    assert describe(features, 1) == (
        "These customers have higher income (typically 90,000, against 20,000 overall) "
        "and town “Oslo” more often (100%, against 25% overall)."
    )
    assert all(feature.counts.sum(axis=1).tolist() == [600, 200] for feature in features)
    dated = contrasts(Atlas(columns_of(frame[["joined"]]), frame, 2), dates=["joined"])
    assert "later joined (typically 1971-01-01" in describe(dated, 1)
    assert "much like the rest" in describe(contrasts(Atlas(columns_of(frame), frame, 1)), 0)


def test_a_cluster_in_the_middle_is_narrower_and_not_higher():
    atlas = atlas_of(np.random.default_rng(0).normal(size=(900, 1)), k=3)
    middle = int(np.abs(atlas.clusters.centres).argmin())
    assert "a narrower range of x0" in describe(contrasts(atlas), middle)


def test_tsne_keeps_neighbours_as_well_as_scikit_learns():
    from sklearn.manifold import TSNE, trustworthiness

    points = blobs(4, rows=200)[0]
    theirs = TSNE(random_state=0, max_iter=400).fit_transform(points)
    assert trustworthiness(points, layout.tsne(points)) > trustworthiness(points, theirs) - 0.01


@pytest.mark.parametrize("k", [1, 2, 7, 24])
def test_glyphs_stay_on_the_map_and_never_overlap(k):
    placed = layout.lay_out(atlas_of(np.random.default_rng(k).lognormal(size=(600, 1 + k % 4)), k))
    for centres, radii in ((placed.centres, placed.radii), layout.separate(np.zeros((k, 2)), np.full(k, 0.2))):
        assert (centres - radii[:, None] >= 0).all()
        assert (centres + radii[:, None] <= [layout.WIDTH, layout.HEIGHT]).all()
        assert all(np.hypot(*centres[a] - centres[b]) > radii[a] + radii[b] for a, b in combinations(range(k), 2))
    assert (np.diff(placed.radii) <= 0).all()
