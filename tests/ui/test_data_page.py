from tests.dashboard import finish_jobs, open_page, page_text
from tests.helpers import make_tables
from vfl import Project


def upload(folder, monkeypatch, host, guests):
    app = open_page("data", folder, monkeypatch)
    app.file_uploader(key="host_file_0").upload("ours.csv", host.to_csv(index=False, sep=";").encode()).run()
    files = [(name, table.to_csv(index=False).encode(), "text/csv") for name, table in guests.items()]
    finish_jobs(app, folder).file_uploader(key="guests_file_1").set_value(files).run()
    return finish_jobs(app, folder)


def choice(app, label):
    return next(box for box in app.selectbox if label in box.label)


def test_uploads_are_guessed_loaded_and_described(tmp_path, monkeypatch):
    host, guests = make_tables(widths=(2, 3))
    host = host.assign(branch="north")
    host.loc[:59, "y"] = None
    app = upload(tmp_path / "p", monkeypatch, host, {"credit_bureau.csv": guests["a"]})
    assert (choice(app, "identifies").value, choice(app, "predict").value) == ("id", "y")
    app.checkbox(key="allow_embeddings").check().run()
    said = page_text(finish_jobs(app.button(key="load").click().run(), tmp_path / "p"))
    assert "540 customers are known to both parties" in said
    assert "known for 90% of your rows" in said
    assert app.dataframe[0].value["Column"].tolist() == ["branch"]
    (guest,) = Project(tmp_path / "p").dataset.guests
    assert (guest.name, guest.policy.allow) == ("Credit bureau", ("embeddings",))


def test_files_and_choices_outlive_a_refresh_and_the_kind_can_be_changed(tmp_path, monkeypatch):
    folder, (host, guests) = tmp_path / "p", make_tables(kind="multiclass")
    host["y"] = host["y"].map({"low": 1, "middle": 2, "high": 3})
    app = upload(folder, monkeypatch, host, guests)
    assert "one of 3 classes" in page_text(finish_jobs(app.button(key="load").click().run(), folder))
    choice(app, "Kind of outcome").set_value("regression").run()
    refreshed = open_page("data", folder, monkeypatch)
    assert "“y”, a number" in page_text(finish_jobs(refreshed.button(key="load").click().run(), folder))


def test_a_failed_load_says_why_and_keeps_the_files(tmp_path, monkeypatch):
    host, guests = make_tables()
    app = upload(tmp_path / "p", monkeypatch, host, {"a": guests["a"].assign(id=lambda table: "x" + table["id"])})
    finish_jobs(app.button(key="load").click().run(), tmp_path / "p")
    assert "ids match" in app.error[0].value
    assert not app.button(key="load").disabled


def test_a_partner_with_one_feature_is_flagged_and_can_be_allowed(tmp_path, monkeypatch):
    folder = tmp_path / "p"
    app = upload(folder, monkeypatch, *make_tables(widths=(3, 1)))
    finish_jobs(app.button(key="load").click().run(), folder)
    assert "A cannot join a model yet" in app.warning[0].value
    app.checkbox(key="allow_few_features").check().run()
    assert not finish_jobs(app.button(key="load").click().run(), folder).warning
    app.switch_page("pages/training.py").run()
    finish_jobs(app.button(key="train").click().run(), folder)
    assert list(Project(folder).run().guests) == ["A"]
