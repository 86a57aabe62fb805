import pytest

from tests.dashboard import finish_jobs, open_page, page_text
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
