import pytest

from tests.dashboard import finish_jobs, open_page, page_text
from tests.helpers import load_project, make_tables
from vfl import Project
from vfl.project.state import TrainingRows
from vfl.ui import text


def train(app, project):
    return finish_jobs(app.button(key="train").click().run(), project.folder)


@pytest.mark.parametrize(
    ("kind", "model", "metric", "chart"),
    [
        ("binary", "logistic", "auc", "ROC curve"),
        ("multiclass", "logistic", "accuracy", "mistaken for what"),
        ("regression", "linear", "r2", "Predicted against actual"),
    ],
)
def test_each_kind_of_label_gets_its_own_finding_and_charts(tmp_path, monkeypatch, kind, model, metric, chart):
    project = load_project(tmp_path / "p", *make_tables(1200, kind=kind))
    app = open_page("training", project.folder, monkeypatch)
    protection = app.radio(key=f"protection_{model}")
    assert all("Takes about" in caption and "sends" in caption for caption in protection.proto.captions)
    protection.set_value("shares").run()
    said, run = page_text(train(app, project)), project.run()
    assert run.settings.protection == "shares"
    assert f"from {text.metric(metric, run.local[metric])} to {text.metric(metric, run.federated[metric])}" in said
    assert chart in said


def test_history_choice_of_run_and_out_of_date_mark(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables())
    project.train(protection="shares")
    app = open_page("training", project.folder, monkeypatch)
    app.toggle(key="local_only").set_value(True).run()
    assert "Your data alone gives AUC" in page_text(train(app, project))
    assert "Local only" in app.dataframe[0].value["What changed"][0]
    app.selectbox(key="chosen_run").set_value(1).run()
    assert project.run().number == 1
    assert not app.warning
    project._database.put(f"rows/{project.dataset.id}", TrainingRows(project.training_rows.rows[:300]))
    assert "training rows have changed" in app.run().warning[0].value


def test_a_useless_partner_is_not_praised(tmp_path, monkeypatch):
    host, guests = make_tables()
    noise = guests["a"].assign(id=host["id"].to_numpy()[::-1])
    project = load_project(tmp_path / "p", host, {"a": noise})
    project.train(protection="shares")
    assert "no clear difference" in page_text(open_page("training", project.folder, monkeypatch))


def test_the_network_needs_permission_and_keeps_its_noise_without_consent(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables())
    app = open_page("training", project.folder, monkeypatch)
    app.radio(key="model").set_value("neural").run()
    assert app.button(key="train").disabled
    assert "must allow" in app.warning[0].value

    load_project(project.folder, *make_tables(), allow=["embeddings"])
    asked, real_train = [], Project.train

    def train_quickly(self, **options):
        asked.append(options["epsilon"])
        return real_train(self, local_only=True)

    monkeypatch.setattr(Project, "train", train_quickly)
    train(app.run(), project)
    train(app.checkbox(key="no_noise_1").check().run(), project)
    train(app, project)
    assert asked == [None, "none", None]
