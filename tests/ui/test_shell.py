from tests.dashboard import finish_jobs, open_page, page_text
from tests.helpers import load_project, make_tables


def test_a_page_opened_too_early_leads_to_the_missing_step(tmp_path, monkeypatch):
    app = open_page("training", tmp_path / "p", monkeypatch)
    assert "Load some data first" in page_text(app)
    app.button(key="missing").click().run()
    assert "<h1>Data</h1>" in page_text(app)


def test_a_job_trains(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables())
    app = open_page("training", project.folder, monkeypatch)
    finish_jobs(app.button(key="train").click().run(), project.folder)
    assert len(project.runs()) == 1
