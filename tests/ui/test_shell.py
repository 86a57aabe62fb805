import subprocess
import sys
import threading

import pytest

from tests.dashboard import ROOT, finish_jobs, open_page, page_text
from tests.helpers import load_project, make_tables
from vfl import InputError, Project
from vfl.cli import main
from vfl.progress import checkpoint
from vfl.ui import shelf, text
from vfl.ui.desk import Desk, Job


def test_a_page_opened_too_early_leads_to_the_missing_step(tmp_path, monkeypatch):
    app = open_page("training", tmp_path / "p", monkeypatch)
    assert "Load some data first" in page_text(app)
    app.button(key="missing").click().run()
    assert "<h1>Data</h1>" in page_text(app)
    assert not (tmp_path / "p").exists()


def test_the_first_screen_never_replaces_a_project(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables())
    app = open_page(None, project.folder, monkeypatch)
    finish_jobs(app.button(key="demo").click().run(), tmp_path / "Credit card default")
    assert "15,000 customers are known" in page_text(app)
    assert Project(project.folder).dataset.aligned_rows == 600


def test_the_first_screen_imports_no_engine():
    code = "import sys, vfl.ui.shell; sys.exit('pandas' in sys.modules or 'vfl.project' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=False).returncode == 0


def test_a_job_shows_on_every_page_blocks_others_and_can_be_cancelled(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables())
    app = open_page("training", project.folder, monkeypatch)
    desk, job = shelf.desk_at(project.folder), Job("other", "Counting sheep", 60, None)
    desk.start(job, lambda: (job.progress.cancelled.wait(60), checkpoint()))
    assert "Counting sheep" in page_text(app.run())
    assert app.button(key="train").disabled
    with pytest.raises(InputError, match="still going on"):
        desk.start(Job("second", "Second", 1, None), list)
    app.switch_page("pages/data.py").run().button(key="cancel").click().run()
    assert job.finished.wait(10)
    assert job.was_cancelled
    assert not app.switch_page("pages/training.py").run().button(key="train").disabled


def test_a_running_job_and_an_earlier_failure_share_a_page(tmp_path, monkeypatch):
    app, desk = open_page("data", tmp_path / "p", monkeypatch), shelf.desk_at(tmp_path / "p")
    app.file_uploader(key="host_file_0").upload("ours.csv", make_tables()[0].to_csv(index=False).encode()).run()
    finish_jobs(app, desk.folder)
    failed, running = Job("load", "Loading", 1, None), Job("read", "Reading", 1, None)
    desk.start(failed, desk.project.load)
    assert failed.finished.wait(10)
    desk.start(running, lambda: running.progress.cancelled.wait(60))
    app.run()
    running.progress.cancel()
    assert not app.exception
    assert [button.key for button in app.button].count("cancel") == 1
    assert app.error[0].value == text.literal(failed.error)


def test_an_unexpected_failure_shows_no_details(tmp_path):
    desk, job = Desk(tmp_path), Job("x", "X", None, None)
    desk.start(job, lambda: {}["/secret/path"])
    assert job.finished.wait(10)
    assert "failed unexpectedly" in job.error
    assert "secret" not in job.error


def test_a_result_is_dropped_when_the_data_is_replaced(tmp_path):
    project = load_project(tmp_path / "p", *make_tables())
    desk, job = Desk(project.folder), Job("x", "X", None, None)
    desk.start(job, lambda: 7)
    assert job.finished.wait(10)
    assert desk.job("x").result == 7
    load_project(project.folder, *make_tables(seed=1))
    assert desk.job("x") is None


def test_few_projects_stay_open_and_a_working_one_is_never_closed(tmp_path):
    go_on, working = threading.Event(), shelf.desk_at(tmp_path / "working")
    working.start(Job("x", "X", None, None), go_on.wait)
    desks = []
    for number in range(12):
        (tmp_path / str(number)).mkdir()
        desks.append(shelf.desk_at(tmp_path / str(number)))
    assert shelf.desk_at(working.folder) is working
    assert shelf.desk_at(desks[-1].folder) is desks[-1]
    assert shelf.desk_at(desks[0].folder) is not desks[0]
    go_on.set()


@pytest.mark.parametrize("name", ["..", "../other", "/etc", "a/b", "a\\b", "C:x", ".hidden", "", "é" * 200])
def test_a_name_from_the_address_cannot_leave_the_shelf(tmp_path, name):
    mine = shelf.Shelf(tmp_path)
    assert mine.path(name) is None
    assert mine.path(mine.free_name(name)).parent == tmp_path


def test_numbers_read_well():
    assert [text.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [text.size(size) for size in (1, 1_500, 22e6, 3e9)] == ["1 byte", "1.5 kB", "22 MB", "3.0 GB"]
    assert [text.about(seconds) for seconds in (0.2, 14.4, 300)] == ["about 1 s", "about 14 s", "about 5 min"]
    assert text.metric("auc", -0.01, signed=True) == "−0.010"


def test_the_engines_guests_are_partners_but_users_guests_stay():
    said = "Guest 'the guest' lacks “a guest”, so the guests' rows and a guest's column skip the guests.csv."
    assert text.partners(said) == (
        "Partner 'the guest' lacks “a guest”, so the partners' rows and a partner's column skip the guests.csv."
    )


def test_vfl_app_explains_a_bad_port_or_project(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["app", "--port", "70000"]) == main(["app", str(tmp_path / "file")]) == 2
    errors = capsys.readouterr().err
    assert "Port 70000" in errors
    assert "is a file" in errors
