import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from tests.dashboard import finish_jobs, open_page, page_text
from tests.helpers import load_project, make_tables


@pytest.fixture
def project(tmp_path):
    host, guests = make_tables(1500, (3, 4, 3))
    noise = pd.DataFrame(np.random.default_rng(7).normal(size=(len(host), 3)), columns=list("pqr")).assign(
        id=host["id"]
    )
    made = load_project(tmp_path / "project", host, guests | {"R&D": noise})
    made.customers = host.drop(columns="y")
    return made


def keys(app):
    return {button.key for button in app.button}


def test_one_click_settles_and_one_drops_the_idle_partner(project, monkeypatch):
    project.train(protection="shares")
    app = open_page("ledger", project.folder, monkeypatch)
    assert "R&amp;D shows no gain" in page_text(app)
    app.number_input(key="budget").set_value(501).run()
    assert project.book().entries == []

    app.button(key="settle").click().run()
    assert "501 tokens paid" in page_text(app)
    assert "settle" not in keys(app)

    project.predict(project.customers[:1000])
    assert app.run().button(key="settle").label == "Pay 20 tokens in fees"
    app.button(key="settle").click().run()
    assert sum(project.book().balances.values()) == 521

    app.button(key="drop").click().run()
    assert list(project.selection.guests) == ["a", "b"]
    assert "drop" not in keys(app)

    project.train(protection="shares")
    app = finish_jobs(app.run(), project.folder)
    assert app.button(key="settle").label == "Settle 501 tokens"
    assert "Run 1 is settled" in page_text(app.selectbox[0].select(1).run())


def test_a_damaged_ledger_is_named_and_pays_nothing(project, monkeypatch):
    project.train(local_only=True)
    assert "nobody to pay" in page_text(open_page("ledger", project.folder, monkeypatch))
    project.train(protection="shares")
    project.ledger(settle=True)
    with closing(sqlite3.connect(project.folder / "project.sqlite")) as connection, connection:
        connection.execute("DELETE FROM logs WHERE log = 'ledger'")
    app = open_page("ledger", project.folder, monkeypatch)
    assert "Entry 1 of the ledger was removed" in app.error[0].value
    assert app.button(key="settle").disabled
