"""The project's ε, the sweep, and how the command line and the page show them."""

import json
import math

import pytest

from tests.dashboard import finish_jobs, open_page, page_text
from tests.helpers import load_project, make_tables
from tests.neural.test_network_noise import closed_form
from vfl import Project
from vfl.cli import main
from vfl.errors import CancelledError, InputError, PolicyError
from vfl.federation.policy import GuestPolicy
from vfl.models.neural.accounting import multiplier_for
from vfl.progress import Progress, watching


@pytest.fixture
def project(tmp_path):
    return load_project(tmp_path / "project", *make_tables(500, (3, 6)), allow=["embeddings", "components"])


def together(*epsilons):
    return pytest.approx(closed_form(math.hypot(*(1 / multiplier_for(one) for one in epsilons))), 1e-6)


def cancelling_after(losses):
    return watching(Progress(on_change=lambda progress: len(progress.losses) >= losses and progress.cancel()))


def test_runs_add_up_across_loads_until_one_has_no_noise(project):
    assert (project.privacy().run, project.privacy().project) == (None, 0)
    project.train(model="neural", iterations=2)
    project.load(*make_tables(500), id="id", label="y", allow="embeddings")
    project.train(model="neural", iterations=3, epsilon=2)
    assert project.train(model="neural", iterations=2, local_only=True).epsilon is None
    assert [project.privacy(run).run for run in (1, 2, 3)] == [0.8, 2, 0]
    assert project.privacy().project == together(0.8, 2)
    project.train(protection="shares")
    spent = Project(project.folder).privacy()
    assert (spent.run, spent.project, spent.unbounded_by) == (math.inf, math.inf, ["run 4"])
    assert spent.noised == together(0.8, 2)


def test_steps_that_tell_guests_nothing_of_the_labels_spend_nothing(project):
    project.train(model="neural", iterations=2)
    project.guest_worth("shares")
    project.redundancy()
    project.pca()
    project.ledger()
    project.predict(make_tables(500, (3, 6))[0])
    assert project.privacy().project == 0.8


def test_a_cancelled_run_counts_for_what_it_released(project):
    with cancelling_after(3), pytest.raises(CancelledError):
        project.train(model="neural", iterations=10)
    assert not project.runs()
    share = 0.03 + 0.97 * 3 / 10
    assert project.privacy().project == pytest.approx(closed_form(math.sqrt(share) / multiplier_for(0.8)), 1e-6)
    with cancelling_after(3), pytest.raises(CancelledError):
        project.train(model="neural", iterations=10, epsilon="none")
    assert project.privacy().project == math.inf


def test_the_sweep_is_counted_and_changes_nothing_else(project):
    selection, progress = project.selection, Progress()
    with watching(progress):
        sweep = project.sweep([1, 0.5], iterations=2)
    shape = [(point.epsilon, point.offered, point.features) for point in sweep.points]
    assert shape == [(0.5, False, 9), (0.5, True, 6), (1, False, 9), (1, True, 6)]
    assert project.privacy().project == together(0.5, 0.5, 1, 1)
    assert (project.runs(), project.selection) == ([], selection)
    assert Project(project.folder).last_sweep().points[3].value == sweep.points[3].value
    assert progress.stage == "Training 4 of 4, at ε = 1"


def test_a_sweep_that_cannot_finish_spends_nothing(tmp_path):
    project = load_project(tmp_path, *make_tables(), allow="embeddings", policy=GuestPolicy(epsilon=0.4))
    assert project.sweep_epsilons() == [0.05, 0.1, 0.2, 0.4]
    with pytest.raises(PolicyError, match=r"Guest 'a' allows at most ε = 0\.4"):
        project.sweep([0.1, 0.5])
    for epsilons in ([], [0.1, math.nan], [-1]):
        with pytest.raises(InputError, match="values of ε"):
            project.sweep(epsilons)
    assert project.privacy().project == 0


def test_the_command_line(tmp_path, capsys):
    host, guests = make_tables(400)
    host.to_csv(tmp_path / "host.csv", index=False)
    guests["a"].to_csv(tmp_path / "a.csv", index=False)
    files = ["--host", f"{tmp_path}/host.csv", "--guest", f"a={tmp_path}/a.csv", "--id", "id", "--label", "y"]

    def vfl(verb, *options):
        status = main([verb, str(tmp_path / "project"), "--json", *options])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)

    for wrong, reason in [("b=1", "called 'b'"), ("much", "as a number"), ("0", "above 0"), ("nan", "above 0")]:
        assert reason in vfl("load", *files, "--guest-epsilon", wrong)
    vfl("load", *files, "--allow", "embeddings", "--guest-epsilon", "a=1.5")
    train = ["--model", "neural", "--iterations", "2"]
    assert vfl("train", *train)["epsilon"] == 1.5
    assert "at most ε = 1.5" in vfl("train", *train, "--epsilon", "2")
    assert vfl("privacy", "--sweep", "0.5")["project"] == together(1.5, 0.5)
    vfl("load", *files, "--allow", "embeddings")
    assert vfl("train", *train, "--epsilon", "none")["epsilon"] is None
    spent = vfl("privacy")
    assert (spent["run"], spent["project"], spent["unbounded_by"]) == (None, None, ["run 2"])


def test_the_training_page(project, monkeypatch):
    monkeypatch.setattr("vfl.models.neural.schedule._NOISY_STEPS", 2)
    project.train(model="neural")
    app = open_page("training", project.folder, monkeypatch)
    assert "ε = 0.8" in page_text(app)
    assert "Not against you" in page_text(app)
    finish_jobs(app.button(key="sweep").click().run(), project.folder)
    assert "For 9 trainings with noise" in page_text(app)
    project.train(model="neural", epsilon="none", iterations=2)
    assert "without noise in run 2" in page_text(app.run())
