import numpy as np
import pytest

from tests.helpers import in_plain_text, load_project, make_tables, wiretap
from vfl import InputError, PolicyError
from vfl.features.survey import Counts
from vfl.federation.history import History
from vfl.federation.messages import Release
from vfl.federation.policy import GuestPolicy
from vfl.models.scorecard import Curves
from vfl.project.state import Selection, TrainingRows
from vfl.store.files import Vault


@pytest.fixture(autouse=True)
def _quickly():
    with in_plain_text():
        yield


def use_rows(project, rows):
    project._database.put(f"rows/{project.dataset.id}", TrainingRows(np.sort(rows)))


def use_columns(project, ids):
    project._database.put(f"selection/{project.dataset.id}", Selection({"host": ["h0"], "a": ids}))


def curves_sent(project):
    with wiretap() as heard:
        run = project.train()
    return run, next(message.columns for *_, message in heard if isinstance(message, Curves))


def test_a_category_with_one_member_is_merged_before_anything_crosses(tmp_path):
    host, guests = make_tables()
    guests["a"]["town"] = ["lonely"] + ["north", "south", "east"] * 199 + ["pair", "pair"]
    guests["a"]["flag"] = [1] * 3 + [0] * 597
    with wiretap() as heard:
        project = load_project(tmp_path, host, guests)
        project.train()
    (counts,) = [message.columns for *_, message in heard if isinstance(message, Counts)]
    assert len(counts["a-04"].counts) == 3
    assert min(column.counts.min() for column in counts.values()) >= 10
    assert [column.id for column in project.dataset.guests[0].set_aside] == ["a-05"]


def test_a_guest_hears_of_no_pure_group(tmp_path):
    host, guests = make_tables(1500)
    positive = guests["a"]["id"].isin(host["id"][host["y"] == "yes"]).to_numpy()
    chosen = positive & (np.arange(1500) % 6 == 0)
    guests["a"]["town"] = np.where(chosen, "doomed", np.random.default_rng(0).choice(["n", "s", "e"], 1500))
    guests["a"]["flag"] = chosen.astype(int)
    run, curves = curves_sent(load_project(tmp_path, host, guests))
    doomed = 3  # Categories are in order of size.
    assert (curves["a-04"].groups == curves["a-04"].groups[doomed]).sum() > 1
    assert "a-05" not in curves
    assert "a-05" in run.notes[0]


def test_a_group_that_is_pure_only_in_the_sample_is_left_out(tmp_path):
    host, guests = make_tables(1500)
    guests["a"]["flag"] = (guests["a"]["a0"] > 1.2).astype(int)
    project = load_project(tmp_path, host, guests)
    assert "a-04" in curves_sent(project)[1]
    data = project._data()
    rows = data.cohort.training_rows
    ids = data.cohort.table.ids.iloc[data.cohort.positions[rows]]
    flagged = ids.isin(guests["a"]["id"][guests["a"]["flag"] == 1]).to_numpy()
    use_rows(project, rows[~flagged | (data.labels[rows] == 0)])
    assert "a-04" not in curves_sent(project)[1]


def test_a_wide_guest_on_few_rows_uses_only_its_strongest_columns(tmp_path):
    host, guests = make_tables(400)
    noise = np.random.default_rng(1).normal(size=(60, 400))
    guests["a"] = guests["a"].assign(**{f"n{index}": column for index, column in enumerate(noise)})
    run, curves = curves_sent(load_project(tmp_path, host, guests))
    assert {"a-01", "a-02", "a-03"} <= set(curves)
    assert len(curves) * (len(run.losses) + 1) <= run.rows / 3


def test_the_papers_iteration_count_cannot_exceed_the_allowance(tmp_path):
    run = load_project(tmp_path, *make_tables(300)).train(learning_rate=0.1, iterations=500)
    assert 3 * (len(run.losses) + 1) <= run.rows / 3
    assert "Stopped after" in run.notes[0]


def test_a_score_over_too_few_columns_is_refused_by_the_guest_itself(tmp_path, monkeypatch):
    project = load_project(tmp_path, *make_tables(widths=(3, 2)))
    with pytest.raises(InputError, match="minimum is 3"):
        project.train()
    monkeypatch.setattr("vfl.project.training._check_selection", lambda *_: None)
    with pytest.raises(PolicyError, match=r"Guest 'a' refused.*fewer than 3"):
        project.train()


def test_runs_that_differ_by_one_row_are_refused_by_either_side(tmp_path, monkeypatch):
    project = load_project(tmp_path, *make_tables())
    rows = project.training_rows.rows[:300]
    use_rows(project, rows)
    project.train()
    use_rows(project, rows[1:])
    with pytest.raises(PolicyError, match=r"^These rows differ"):
        project.train()
    monkeypatch.setattr("vfl.project.training._admit_rows", lambda *_: None)
    with pytest.raises(PolicyError, match="Guest 'a' refused: These rows differ"):
        project.train()
    use_rows(project, rows[50:])
    assert project.train().rows == 250


def test_runs_that_differ_by_one_column_are_rationed(tmp_path):
    project = load_project(tmp_path, *make_tables(widths=(1, 6)), policy=GuestPolicy(max_similar_requests=1))
    ids = project.selection.guests["a"]
    for allowed in (ids, ids[1:], ids, ids[:3]):
        use_columns(project, allowed)
        project.train()
    use_columns(project, ids[:-1])
    with pytest.raises(PolicyError, match="used up"):
        project.train()


@pytest.mark.parametrize("seed", range(10))
def test_a_small_change_of_rows_never_slips_through(tmp_path, seed):
    rng = np.random.default_rng(seed)
    digests, history = rng.integers(0, 2**63, (5000, 2)).astype(np.uint64), History(Vault(tmp_path))
    history.admit_rows(digests[:4000], 10)
    history.admit_rows(rng.permutation(digests[:4000]), 10)
    dropped = int(rng.integers(1, 10))
    with pytest.raises(PolicyError):
        history.admit_rows(digests[dropped : 4000 + int(rng.integers(0, 10 - dropped))], 10)


@pytest.mark.parametrize("release", [Release.EMBEDDINGS, Release.COMPONENTS])
def test_row_level_releases_need_permission(release):
    with pytest.raises(PolicyError, match=release.value):
        GuestPolicy().permit(release)
    GuestPolicy(allow=(release.value,)).permit(release)
