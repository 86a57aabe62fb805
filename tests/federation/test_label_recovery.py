"""What a curious party could work out from the gradients, curves and scores that a linear model shows it."""

import numpy as np
import pytest
from scipy.optimize import linprog

from tests.helpers import in_plain_text, load_project, make_tables, wiretap
from vfl import InputError, PolicyError
from vfl.federation.history import History
from vfl.federation.policy import GuestPolicy, HostPolicy
from vfl.models import scorecard
from vfl.models.exposure import exposing_columns
from vfl.models.terms import RoundedScores
from vfl.project.state import TrainingRows
from vfl.store.files import Vault


@pytest.fixture
def train(monkeypatch):
    """Trains, and returns the run, each party's encoded training rows, and guest a's curves with their groups."""
    design_of = scorecard.Design.matrix

    def train(project, **options):
        matrices, cohorts = {}, {}

        def keep(design, cohort, rows):
            party = "a" if "a0" in cohort.table.features else "host"
            cohorts[party] = cohort
            matrices.setdefault(party, design_of(design, cohort, rows))
            return design_of(design, cohort, rows)

        monkeypatch.setattr(scorecard.Design, "matrix", keep)
        with in_plain_text(), wiretap() as heard:
            run = project.train(**options)
        sent, cohort = next(one.columns for *_, one in heard if isinstance(one, scorecard.Curves)), cohorts["a"]
        bins = {
            id: column.bins.assign(cohort.values(column, cohort.survey_rows)) for id, column in cohort.columns.items()
        }
        return run, matrices, [(curve, curve.groups[bins[id]]) for id, curve in sent.items() if curve]

    return train


def training_labels(project):
    return project.labels[project.training_rows.rows]


def leverages(matrix):
    return (np.linalg.qr(matrix - matrix.mean(axis=0)).Q ** 2).sum(axis=1)


@pytest.mark.parametrize(("rare_rows_per_sum", "is_safe"), [(HostPolicy().rare_rows_per_sum, True), (0.01, False)])
def test_rare_positives_cannot_be_solved_for(tmp_path, train, monkeypatch, rare_rows_per_sum, is_safe):
    """Even from the exact sums behind the curves. The second case shows that it works without the limit."""
    monkeypatch.setattr(HostPolicy, "sums_allowed", lambda _, rare_rows: int(rare_rows / rare_rows_per_sum))
    host, guests = make_tables(1500, widths=(2, 50))
    host["y"] = np.arange(1500) % 75 == 0
    rng = np.random.default_rng(0)
    guests["a"].iloc[:, 1:] *= rng.random((1500, 50)) < 0.6
    project = load_project(tmp_path, host, guests)
    _, matrices, curves = train(project, protection="shares")
    sums = np.column_stack([matrices["a"], *(groups[:, None] == np.unique(groups) for _, groups in curves)]).T
    labels = training_labels(project)
    solution = linprog(np.zeros(len(labels)), A_eq=sums, b_eq=sums @ labels, bounds=(0, 1)).x
    assert ((solution > 0.5) @ labels < labels.sum() / 4) == is_safe


def test_curves_hide_exact_counts_and_repeat_across_loads(tmp_path, train):
    tables = make_tables(2000)
    project = load_project(tmp_path / "first", *tables)
    curves, again = train(project)[2], train(load_project(tmp_path / "second", *tables))[2]
    labels, errors = training_labels(project), []
    for (curve, groups), (same, _) in zip(curves, again, strict=True):
        assert np.array_equal(curve.weights, same.weights)
        rates = 1 / (1 + np.exp(-curve.weights) * (1 / labels.mean() - 1))
        errors.extend(rates * (np.bincount(groups) + 10) - 10 * labels.mean() - np.bincount(groups, labels))
    assert 1.2 < np.std(errors) < 4


def test_near_copies_do_not_single_out_a_row(tmp_path, train):
    host, guests = make_tables(800)
    guests["a"]["copy"] = guests["a"]["a0"].mask(np.arange(800) < 2, 3.0)
    run, matrices, _ = train(load_project(tmp_path, host, guests))
    assert matrices["a"].shape[1] == 3
    assert "left out 1" in run.notes[0]


def test_a_sample_may_not_leave_out_just_one_member_of_a_group(tmp_path, train):
    host, guests = make_tables(1500)
    flagged = guests["a"]["id"][(guests["a"]["a0"] > 0.3) & (np.arange(1500) % 4 == 0)]
    guests["a"]["flag"] = guests["a"]["id"].isin(flagged).astype(int)
    project = load_project(tmp_path, host, guests)
    assert train(project)[1]["a"].shape[1] == 4
    cohort, rows = project._data().cohort, project.training_rows.rows
    is_flagged = cohort.table.ids.iloc[cohort.positions[rows]].isin(flagged).to_numpy()
    left_out = np.r_[rows[is_flagged][:1], rows[~is_flagged][:300]]
    project._database.put(f"rows/{project.dataset.id}", TrainingRows(np.setdiff1d(rows, left_out)))
    assert train(project)[1]["a"].shape[1] == 3


@pytest.mark.parametrize("seed", range(10))
def test_the_columns_that_remain_expose_no_row(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.standard_t(2, (120, 20)).clip(-6, 6)
    matrix[:, 1], matrix[:, 2] = matrix[:, 0], matrix[:, 3] + matrix[:, 4]
    matrix[5, 1] += 1
    matrix[7, 2] += 1
    dropped = exposing_columns(matrix, 0.45)
    assert 2 <= len(dropped) < 20
    assert leverages(np.delete(matrix, dropped, axis=1)).max() <= 0.45
    assert exposing_columns(rng.normal(size=(500, 10)), 0.45) == []


def test_a_wide_host_cannot_solve_for_the_guests_row_scores(tmp_path, train):
    run, matrices, _ = train(load_project(tmp_path, *make_tables(150, widths=(130, 3))))
    assert matrices["host"].shape[1] <= run.rows / 5
    assert "of your 130" in " ".join(run.notes)


def test_a_tiny_class_is_refused(tmp_path):
    host, guests = make_tables(kind="multiclass")
    host.loc[:4, "y"] = "unheard of"
    with pytest.raises(InputError, match=r"Only 5 .*'unheard of'.* Merge that class"):
        load_project(tmp_path, host, guests)


def test_one_huge_amount_does_not_dominate_the_sums(tmp_path, train):
    host, guests = make_tables(kind="regression")
    host.loc[::150, "y"] = 1e6
    project = load_project(tmp_path, host, guests)
    told = project._data().tempered_targets[project.training_rows.rows]
    assert np.abs(told - told.mean()).max() < 6 * told.std()
    assert train(project)[1]["a"].shape[1] == 3


@pytest.mark.parametrize("protection", ["paillier", "shares"])
def test_scores_for_many_classes_cannot_be_unmixed_into_columns(tmp_path, protection):
    host, guests = make_tables(1000)
    host["y"] = host["id"].map(guests["a"].set_index("id").assign(zero=0).idxmax(axis=1))
    with in_plain_text(), wiretap() as heard:
        run = load_project(tmp_path, host, guests).train(protection=protection)
    (scores,) = [message.steps for *_, message in heard if isinstance(message, RoundedScores)]
    first, second, *_ = np.linalg.svd(scores, compute_uv=False)
    assert second < 0.03 * first
    assert "simplified" in run.notes[0]


def test_dropping_a_useless_column_too_still_counts_as_a_near_repeat(tmp_path):
    history, policy = History(Vault(tmp_path)), GuestPolicy(max_similar_requests=0)
    history.admit_columns("abcdefg", policy)
    history.admit_columns("abcd", policy)
    with pytest.raises(PolicyError, match="Change 3 or more"):
        history.admit_columns("cdefg", policy)


def test_pca_on_the_same_customers_again_counts_as_a_near_repeat(tmp_path):
    history, policy, digests = History(Vault(tmp_path)), GuestPolicy(max_similar_requests=1), np.arange(40)
    for allowed in (digests, digests, digests[20:]):
        history.admit_covariance(allowed, policy)
    with pytest.raises(PolicyError, match="already answered PCA"):
        history.admit_covariance(digests, policy)


def test_a_few_rows_past_the_survey_are_surveyed_too(tmp_path, train, monkeypatch):
    monkeypatch.setattr("vfl.federation.cohort.SURVEY_ROWS", 476)
    assert train(load_project(tmp_path, *make_tables(600)))[0].rows == 480


def test_pca_after_correcting_one_cell_is_refused(tmp_path):
    host, guests = make_tables()
    for _ in range(2):
        load_project(tmp_path, host, guests).pca()
    host.loc[0, "h0"] += 3
    with pytest.raises(PolicyError, match="fewer than 10 customers"):
        load_project(tmp_path, host, guests).pca()
    host["h1"] *= host["h2"]
    assert len(load_project(tmp_path, host, guests).pca().explained_variance_ratio) == 6


def test_counts_with_a_rare_value_are_refused_as_classes_and_load_as_a_number(tmp_path):
    host, guests = make_tables(300)
    host["y"] = np.repeat([0, 1, 2, 3], [200, 70, 26, 4])
    with pytest.raises(InputError, match=r"Only 4 common rows.*--kind regression"):
        load_project(tmp_path, host, guests)
    assert load_project(tmp_path, host, guests, kind="regression").dataset.aligned_rows == 300


def test_a_table_too_small_for_gradients_is_pointed_to_shares_which_train_it(tmp_path):
    host, guests = make_tables(150, (2, 3))
    host["y"] = np.arange(150) % 8
    project = load_project(tmp_path, host, guests)
    with pytest.raises(InputError, match=r"too few.*secret sharing"):
        project.train()
    assert project.train(protection="shares").federated
