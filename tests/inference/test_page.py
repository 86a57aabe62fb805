import pandas as pd
import pytest

from tests.dashboard import chromium, click, finish_jobs, open_page, page_text, serve, settle, visit
from tests.inference.test_predict import MODELS

TABS = ["Top customers", "Scorecard", "Drift", "All batches"]


def upload(app, case, rows):
    app.file_uploader[0].set_value(("![x](y).csv", rows.to_csv(index=False).encode(), "text/csv")).run()
    return finish_jobs(app, case.project.folder)


@pytest.mark.parametrize("model", ["multiclass", "regression", "no host features", "local only"])
def test_every_kind_of_run_is_planned_scored_and_explained(trained, monkeypatch, model):
    case = trained(**MODELS[model])
    app = open_page("inference", case.project.folder, monkeypatch)
    assert app.button(key="score").disabled
    upload(app, case, case.rows)
    assert ("What more calls would buy" in page_text(app)) == (model != "local only")
    assert not case.project.scorings()
    finish_jobs(app.button(key="score").click().run(), case.project.folder)
    assert "Scored 1,000 customers" in page_text(app)
    for tab in TABS:
        assert not app.exception
        assert not app.error
        app.session_state["view"] = tab
        app.run()
    assert app.dataframe[0].value["Rows"].tolist() == ["1,000"]


def test_the_choices_reach_the_engine_and_a_bad_file_is_explained(trained, monkeypatch):
    case = trained()
    folder = case.project.folder
    app = upload(open_page("inference", folder, monkeypatch), case, case.rows.drop(columns="h2"))
    assert "h2" in app.error[0].value
    assert app.button(key="score").disabled
    upload(app.button(key="remove_rows").click().run(), case, case.rows[3:])
    app.selectbox(key="aim").select("Most calls")
    finish_jobs(app.selectbox(key="way").select("costs").run(), folder)
    app.number_input(key="max_calls").set_value(77)
    app.checkbox(key="spot_check").check().run()
    finish_jobs(app.button(key="score").click().run(), folder)
    scoring = case.project.scoring()
    assert (scoring.route, scoring.paid_calls, scoring.threshold, scoring.spot_check.rows) == ("gate", 77, 0.2, 19)
    assert "Spot-checked hit rate" in page_text(open_page("inference", folder, monkeypatch))


@pytest.mark.browser
def test_from_a_cold_start_to_downloaded_scores(tmp_path):
    with serve(tmp_path) as address, chromium() as browser:
        page = visit(browser, address)
        click(page, "demo", then="15,000")
        page.locator(".st-key-step_training a").click()
        click(page, "train", then="raise AUC")
        click(page, "next", then="What more calls would buy")
        click(page, "score", then="Scored 15,000 customers")
        page.locator(".st-key-step_data a").click()
        page.locator(".st-key-step_inference a").click()
        settle(page, "Scored 15,000 customers").reload()
        settle(page, "The highest scores")
        with page.expect_download() as download:
            page.locator(".st-key-download_csv button:visible").click()
        scores = pd.read_csv(download.value.path())
    assert list(scores) == ["customer_id", "prediction", "probability", "source", "reason"]
    assert len(scores) == scores["customer_id"].nunique() == 15_000
    assert 0.1 < (scores["source"] == "federated").mean() < 0.6
