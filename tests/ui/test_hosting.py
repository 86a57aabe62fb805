import gzip
import os
import threading
import time
from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from tests.dashboard import ROOT, finish_jobs, page_text
from tests.helpers import load_project, make_tables
from vfl import InputError
from vfl.progress import checkpoint
from vfl.ui import hosting, turns, visitors
from vfl.ui.desk import Desk, Job


@pytest.fixture(autouse=True)
def shared_server(tmp_path, monkeypatch):
    monkeypatch.delenv("VFL_PERSONAL", raising=False)
    monkeypatch.setenv("VFL_VISITORS", str(tmp_path / "visitors"))
    monkeypatch.setattr("vfl.ui.memory.economise", lambda: None)
    monkeypatch.setattr("streamlit.runtime.context.ContextProxy.cookies", {})  # As behind a proxy that drops them.
    monkeypatch.setattr(visitors, "_start_sweeping", lambda: None)


def arrive(**address):
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=60)
    app.query_params.update(address)
    return app.run().switch_page("pages/data.py").run()


@pytest.mark.parametrize(
    ("personal", "address", "headers", "hosted"),
    [
        ("1", "127.0.0.1", {"Host": "localhost:8501"}, False),
        ("1", "127.0.0.1", {"Host": "[::1]:8501"}, False),
        ("", "127.0.0.1", {"Host": "localhost:8501"}, True),
        ("1", None, {"Host": "localhost:8501"}, True),
        ("1", "0.0.0.0", {"Host": "localhost:8501"}, True),
        ("1", "127.0.0.1", {"Host": "rebound.example:8501"}, True),
        ("1", "127.0.0.1", {"Host": "localhost", "X-Forwarded-For": "192.0.2.1"}, True),
    ],
)
def test_only_a_personal_app_on_loopback_trusts_its_visitor(monkeypatch, personal, address, headers, hosted):
    monkeypatch.setenv("VFL_PERSONAL", personal)
    streamlit = SimpleNamespace(get_option=lambda name: address, context=SimpleNamespace(headers=headers))
    monkeypatch.setattr(hosting, "st", streamlit)
    assert hosting.is_hosted() is hosted


def test_without_cookies_only_the_token_leads_to_a_project(tmp_path, monkeypatch):
    token = visitors.new_token()
    theirs = load_project(visitors.folder_of(token) / "Mine", *make_tables()).folder
    monkeypatch.setenv("VFL_PROJECT", str(theirs))
    assert "600 customers" in page_text(arrive(visitor=token, project="Mine"))
    for project in ("Mine", str(theirs), f"../{theirs.parent.name}/Mine"):
        stranger = page_text(arrive(visitor=theirs.parent.name, project=project))
        assert "Start with a demo" in stranger
    assert "whose operator can read them" in stranger
    assert Desk(theirs).project.only_listed


def test_a_packed_upload_is_refused_at_the_servers_limit(monkeypatch):
    monkeypatch.setenv("VFL_UPLOAD_MB", "1")
    token = visitors.new_token()
    app = arrive(visitor=token, project="P")
    app.file_uploader(key="host_file_0").upload("big.csv.gz", gzip.compress(b"id,y\n" + b"1,2\n" * 500_000)).run()
    assert "over the limit" in finish_jobs(app, visitors.folder_of(token) / "P").error[0].value


def test_a_visitor_has_a_share_of_the_disk(tmp_path, monkeypatch):
    monkeypatch.setenv("VFL_VISITOR_MB", "1")
    visitors.make_room(folder := visitors.folder_of("a"))
    (folder / "file").write_bytes(bytes(1_000_001))
    with pytest.raises(InputError, match="Delete one"):
        visitors.make_room(folder)


def test_only_idle_visitors_expire():
    idle, back, new = (visitors.folder_of(name) for name in "abc")
    other = hosting.visitors_folder() / "notes"
    for folder in (idle, back, new, other):
        (folder / "Project").mkdir(parents=True)
    for folder in (idle, back, other):
        os.utime(folder, (0, time.time() - hosting.idle_seconds() - 1))
    visitors.keep_alive(back)
    visitors.sweep()
    assert [folder.exists() for folder in (idle, back, new, other)] == [False, True, True, True]


def queue(tmp_path, name, work, seconds=10):
    job = Job(name, name, seconds, None)
    Desk(tmp_path / name).start(job, work, turns.take)
    while job.is_running and not job.started and "Waiting" not in job.progress.stage:
        time.sleep(0.005)
    return job


def test_heavy_jobs_wait_in_order_while_quick_ones_pass(tmp_path):
    go_on, order = threading.Event(), []
    queue(tmp_path, "first", go_on.wait)
    second, leaver, third = (queue(tmp_path, name, lambda name=name: order.append(name)) for name in "2x3")
    assert "3 jobs ahead" in third.progress.stage
    leaver.progress.cancel()
    assert leaver.finished.wait(10)
    assert queue(tmp_path, "quick", lambda: order.append("quick"), seconds=1).finished.wait(10)
    assert second.started is None
    go_on.set()
    assert third.finished.wait(10)
    assert order == ["quick", "2", "3"]


def test_a_job_that_hogs_the_server_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("VFL_JOB_MINUTES", "0.001")
    job = queue(tmp_path, "hog", lambda: [(time.sleep(0.01), checkpoint()) for _ in range(1000)])
    assert job.finished.wait(20)
    assert "This server stops a job" in job.error
