"""Federated PCA against scikit-learn on pooled data, and what it keeps to itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.helpers import load_project, make_tables, wiretap
from vfl import InputError, PolicyError, Project
from vfl.features import exact_pca, spectra
from vfl.features.spectra import Eigenpairs
from vfl.features.vectors import unit_vector
from vfl.federation.messages import Release


def related_tables(rows=300, widths=(3, 4, 3), kind="binary"):
    """Columns of very different sizes that share two factors, and all of them pooled, by id."""
    host, guests = make_tables(rows, widths, kind=kind)
    rng = np.random.default_rng(2)
    factors = pd.DataFrame(rng.uniform(-2, 2, size=(rows, 2)), host["id"])
    for table in (host, *guests.values()):
        for name in table.columns.difference(["id", "y"]):
            shared = factors.loc[table["id"]].to_numpy() @ rng.normal(size=2)
            table[name] = (table[name].clip(-2.5, 2.5) + shared + 5) * 10.0 ** rng.integers(-3, 9)
    return host, guests, pool(host, guests)


def pool(host, guests):
    return pd.concat([table.set_index("id") for table in (host.drop(columns="y"), *guests.values())], axis=1)


def aligned_ids(project, rows):
    cohort = project._data().cohort
    return cohort.table.ids.to_numpy()[cohort.positions[rows]]


@pytest.mark.parametrize(("protection", "collaborator"), [("shares", True), ("paillier", True), (None, False)])
def test_exact_pca_equals_scikit_learn(tmp_path, protection, collaborator):
    host, guests, pooled = related_tables()
    project = load_project(tmp_path, host, guests, collaborator=collaborator)
    with wiretap() as heard:
        pca = project.pca(protection=protection)
    expected = PCA().fit(StandardScaler().fit_transform(pooled))
    assert pca.explained_variance_ratio == pytest.approx(expected.explained_variance_ratio_, abs=1e-4)
    assert pca.shares["a"][:2] == pytest.approx((expected.components_[:2, 3:7] ** 2).sum(axis=1), abs=1e-3)
    assert pca.host_loadings.abs().T.to_numpy()[:2] == pytest.approx(np.abs(expected.components_[:2, :3]), abs=1e-3)
    hidden = {Release.SETTINGS, Release.KEYS, Release.ROWS, Release.CIPHERTEXT, Release.MASKED}
    assert {message.release for _, receiver, message in heard if receiver != "host"} <= hidden
    assert {message.release for _, _, message in heard} <= hidden | {Release.GROUP_SUMS}


def test_missing_values_duplicates_and_text(tmp_path):
    host, guests, _ = related_tables()
    guests["a"]["again"] = guests["a"]["a0"]
    guests["b"]["shared"] = host.set_index("id")["h0"].loc[guests["b"]["id"]].to_numpy()
    host["h1"] = host["h1"].where(np.arange(300) % 7 > 0)
    pooled = pool(host, guests)
    pca = load_project(tmp_path, host.assign(town=["x", "y", "z"] * 100), guests).pca()
    expected = PCA().fit(StandardScaler().fit_transform(pooled.fillna(pooled.mean())))
    assert pca.explained_variance_ratio == pytest.approx(expected.explained_variance_ratio_, abs=1e-4)
    assert "other columns are left out (1)" in pca.notes[0]


@pytest.mark.parametrize("trap", ["outlier", "two outliers", "near copy", "rare flags"])
def test_no_combination_of_what_is_multiplied_singles_out_a_row(trap):
    values = np.random.default_rng(0).normal(size=(400, 4))
    if trap == "near copy":
        values[:, 1] = values[:, 0]
    elif trap == "rare flags":
        values[:, 0], values[:, 1] = (np.arange(400) >= 8) & (np.arange(400) < 20), 0
        values[8:20, 1] = 1
    values[7, 1] += 1e7 if "outlier" in trap else 1
    values[9, 1] += 1e3 * (trap == "two outliers")
    matrix = np.column_stack([unit_vector(column) for column in values.T])

    def best_isolation(vectors):
        """The host knows that a guest's components sum to zero, so a constant is among its vectors."""
        basis, sizes, _ = np.linalg.svd(np.column_stack([vectors, np.ones(400) / 20]), full_matrices=False)
        return (basis[:, sizes > 1e-6] ** 2).sum(axis=1).max()

    assert best_isolation(matrix) > 0.99
    assert best_isolation(exact_pca._safe_to_cross(spectra.left_vectors(matrix), 80)[1]) < 0.3


def test_the_host_learns_nothing_of_a_single_guest_column(tmp_path):
    """A guest with other columns, which are a rotation of the first one's, gives the host the same view."""
    host, guests, _ = related_tables(widths=(3, 2))
    first, second = StandardScaler().fit_transform(guests["a"][["a0", "a1"]]).T
    views = [
        load_project(tmp_path / name, host, {"a": guests["a"].assign(a0=left, a1=right)})
        for name, left, right in (("one", first, second), ("other", -second, first))
    ]
    one, other = (np.abs(project._covariance(project._data(), None).matrix) for project in views)
    assert one == pytest.approx(other, abs=1e-3)


def plain_merge(blocks, count):
    """The paper's steps as written, on the rows × rows matrices."""
    joint = np.zeros((len(blocks[0]), count))
    for block in blocks:
        values, vectors = np.linalg.eigh(block @ block.T)
        for k in range(min(count, block.shape[1])):
            joint[:, k] += values[-1 - k] * vectors[:, -1 - k] * (-1 if joint[:, k] @ vectors[:, -1 - k] < 0 else 1)
    return joint


def test_both_modes_give_the_papers_result(tmp_path):
    host, guests, pooled = related_tables()
    project = load_project(tmp_path, host, guests, allow=["components"])
    with wiretap() as heard:
        peers = project.pca(method="peers", components=4)
    assert "collaborator" not in {receiver for _, receiver, _ in heard}
    server = project.pca(method="server", components=4)
    scaled = StandardScaler().fit_transform(pooled)
    basis = np.linalg.qr(plain_merge(np.hsplit(scaled, [3, 7]), 4)).Q
    expected = ((basis.T @ scaled) ** 2).sum(axis=1) / (scaled**2).sum()
    assert server.explained_variance_ratio == pytest.approx(expected)
    assert peers.explained_variance_ratio == pytest.approx(expected)
    assert peers.host_loadings.to_numpy() == pytest.approx(server.host_loadings.to_numpy())

    compared = project.compare_pca(components=4)
    assert compared.merged == pytest.approx(expected.cumsum(), abs=1e-3)
    own = np.linalg.svd(scaled[:, 3:7], full_matrices=False).U
    assert compared.isolated["a"][-1] == pytest.approx(((own.T @ scaled) ** 2).sum() / (scaled**2).sum(), abs=1e-3)
    assert all((curve <= compared.unsplit + 1e-9).all() for curve in compared.curves.values())


@pytest.mark.parametrize("seed", range(10))
def test_merging_ignores_the_signs_of_eigenvectors(seed):
    rng = np.random.default_rng(seed)
    parties = [spectra.left_vectors(rng.normal(size=(40, rng.integers(1, 6)))) for _ in range(rng.integers(2, 5))]
    flipped = [Eigenpairs(one.values, one.vectors * rng.choice([-1, 1], len(one.values))) for one in parties]
    for weighted in (True, False):
        assert spectra.merge(flipped, weighted=weighted) == pytest.approx(spectra.merge(parties, weighted=weighted))


def test_without_permission_no_score_leaves_anyone(tmp_path):
    project = load_project(tmp_path, *related_tables()[:2])
    requests = [lambda: project.pca(method="server"), lambda: project.pca(method="peers"), project.component_scores]
    with wiretap() as heard:
        for request in requests:
            with pytest.raises(PolicyError, match="'components' permission"):
                request()
        with pytest.raises(InputError, match="'components' permission"):
            project.select(components=2)
    assert Release.COMPONENTS not in {message.release for _, _, message in heard}


def test_plotted_scores_equal_scikit_learn(tmp_path):
    host, guests, pooled = related_tables()
    project = load_project(tmp_path, host, guests, allow=["components"])
    plotted, ids = project.component_scores(), aligned_ids(project, project.training_rows.rows)
    expected = make_pipeline(StandardScaler(), PCA(2)).fit(pooled).transform(pooled.loc[ids])
    assert plotted[["first", "second"]].abs().to_numpy() == pytest.approx(np.abs(expected), abs=0.01)
    assert list(plotted["label"]) == list(host.set_index("id")["y"].loc[ids])


def test_a_guest_with_too_few_numbers_sends_no_scores(tmp_path):
    project = load_project(tmp_path, *related_tables(widths=(3, 3, 1))[:2], allow=["components"])
    with wiretap() as heard:
        project.component_scores()
        notes = project.pca(method="peers").notes
    sent = [message for sender, _, message in heard if sender == "b" and message.release == Release.COMPONENTS]
    assert sent
    assert not any((message.pairs.vectors if hasattr(message, "pairs") else message.values).any() for message in sent)
    assert "'b' shares no scores" in notes[0]


def test_the_label_wise_variant(tmp_path):
    host, guests, _ = related_tables(widths=(6, 3), kind="multiclass")
    compared = load_project(tmp_path / "classes", host, guests).label_wise_pca(components=2)
    assert set(compared.isolated) == {"low", "middle", "high"}
    assert compared.bias(compared.merged) < 0.02
    with pytest.raises(InputError, match="does not apply to a number"):
        load_project(tmp_path / "number", *related_tables(kind="regression")[:2]).label_wise_pca()


@pytest.mark.parametrize(
    ("kind", "protection"), [("binary", "paillier"), ("multiclass", "shares"), ("regression", "shares")]
)
def test_a_model_on_joint_components_equals_a_pooled_pipeline(tmp_path, kind, protection):
    host, guests, pooled = related_tables(400, kind=kind)
    project = load_project(tmp_path, host, guests, allow=["components"])
    project.select(components=4)
    run = project.train(protection=protection)
    labels, ids = host.set_index("id")["y"], aligned_ids(project, project.training_rows.rows)
    model = Ridge() if kind == "regression" else LogisticRegression()
    pipeline = make_pipeline(StandardScaler(), PCA(4), model).fit(pooled.loc[ids], labels.loc[ids])
    scored, rows = Project(tmp_path).predict(host.drop(columns="y")), pooled.loc[host["id"]]
    if kind == "regression":
        assert scored["prediction"].to_numpy() == pytest.approx(pipeline.predict(rows), abs=0.05)
    else:
        expected = pipeline.predict_proba(rows)
        expected = expected[:, 1] if kind == "binary" else expected.max(axis=1)
        assert scored["probability"].to_numpy() == pytest.approx(expected, abs=0.005)
    assert run.selection.components == 4
    with pytest.raises(InputError, match="logistic and linear"):
        project.train(model="boosting")


def test_a_copy_of_the_label_stays_out_of_the_hosts_shared_scores(tmp_path):
    host, guests, _ = related_tables()
    project = load_project(tmp_path, host.assign(refund=1 * (host["y"] == "yes")), guests, allow=["components"])
    with wiretap() as heard:
        notes = project.pca(method="peers", components=4).notes
    shared = next(sent.pairs.vectors for sender, _, sent in heard if sender == "host" and hasattr(sent, "pairs"))
    assert spectra.captured(unit_vector(project._data().labels)[:, None], shared).sum() < 0.3
    assert "refund" in notes[0]
