import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest

from tests.helpers import load_project, make_tables
from vfl import CancelledError, InputError, PartyError, Project
from vfl.federation.endpoint import Endpoint
from vfl.progress import Progress, watching


@pytest.fixture
def project(tmp_path):
    project = load_project(tmp_path / "project", *make_tables(300))
    project.train()
    return project


def test_progress_rises_and_a_cancelled_run_saves_nothing(project):
    seen = []

    def cancel_in_the_rounds(progress):
        seen.append(progress.fraction)
        if progress.losses:
            progress.cancel()

    with watching(Progress(on_change=cancel_in_the_rounds)), pytest.raises(CancelledError):
        project.train()
    assert seen == sorted(set(seen))
    assert [run.number for run in project.runs()] == [1]
    assert project.train().federated == project.run(1).federated


def test_a_killed_run_loses_nothing(project):
    script = (
        "import os, sys; from vfl import Project; from vfl.progress import Progress, watching\n"
        "with watching(Progress(on_change=lambda p: p.losses and os._exit(9))): Project(sys.argv[1]).train()"
    )
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    assert subprocess.run([sys.executable, "-c", script, project.folder], check=False, **quiet).returncode == 9
    reopened = Project(project.folder)
    assert len(reopened.runs()) == 1
    assert reopened.privacy().unbounded_by == ["run 1", "a step that did not finish"]
    assert reopened.train().federated == reopened.run(1).federated
    assert [exchange.step for exchange in reopened.transcript()] == ["load", "train", "train", "train"]


def test_a_guest_that_stops_mid_round_is_named(project, monkeypatch):
    call, calls = Endpoint.call, []

    def dying(endpoint, request):
        calls.append(endpoint.party)
        if len(calls) > 12 and hasattr(endpoint.party, "policy"):
            raise PartyError("The connection closed.")
        return call(endpoint, request)

    with monkeypatch.context() as patch:
        patch.setattr(Endpoint, "call", dying)
        with pytest.raises(PartyError, match="Guest 'a' failed"):
            project.train()
    assert project.train().number == 2


def test_a_failed_load_changes_nothing(project):
    before = sorted(project.folder.rglob("*"))
    with pytest.raises(InputError):
        load_project(project.folder, *make_tables(50))
    assert sorted(project.folder.rglob("*")) == before
    assert Project(project.folder).run().number == 1


def test_runs_on_earlier_data_still_score(project):
    host, _ = make_tables(300)
    before = project.predict(host)
    load_project(project.folder, *make_tables(250, seed=1))
    with pytest.raises(InputError, match="No model has been trained"):
        project.predict(host)
    assert project.predict(host, run=1).equals(before)


def test_history_says_what_changed_and_a_run_can_be_chosen(project):
    assert project.train(local_only=True, seed=3).changes == ["Local only", "Seed 3"]
    assert project.run().number == 2
    project.choose(1)
    assert Project(project.folder).run().number == 1
    with pytest.raises(InputError, match="The runs are 1 to 2"):
        project.choose(7)


def test_two_jobs_cannot_run_in_one_folder(project):
    errors = []

    def second_job():
        with pytest.raises(InputError, match="Another job is running") as caught:
            project.train()
        errors.append(caught)

    with project._exclusive():
        thread = threading.Thread(target=second_job)
        thread.start()
        thread.join()
    assert len(errors) == 1


def test_a_newer_format_is_refused_untouched(project):
    file = project.folder / "project.sqlite"
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    with pytest.raises(InputError, match="format 99"):
        Project(project.folder).train()
    assert file.read_bytes() == before


def test_looking_at_a_missing_project_creates_nothing(tmp_path):
    with pytest.raises(InputError, match="No data is loaded"):
        Project(tmp_path / "typo").train()
    assert list(tmp_path.iterdir()) == []


def test_the_hosts_files_hold_no_guest_column_name(tmp_path):
    host, guests = make_tables(300)
    project = load_project(tmp_path, host, {"a": guests["a"].rename(columns={"a0": "secret_income"})})
    project.train()
    holders = {
        path.relative_to(tmp_path).parts[0]
        for path in tmp_path.rglob("*")
        if path.is_file() and b"secret_income" in path.read_bytes()
    }
    assert holders == {"guests"}
