"""What a newcomer to `Project` tries first."""

import pytest

from tests.helpers import load_project, make_tables
from vfl import InputError, Project


def test_a_run_names_itself(tmp_path):
    host, guests = make_tables(300)
    project = load_project(tmp_path, host, guests)
    first = project.train(local_only=True, protection="shares")
    project.train(protection="shares")
    assert set(project.predict(host, run=first)["source"]) == {"local"}
    with pytest.raises(InputError, match="a file's path or a pandas DataFrame, not list"):
        project.predict(host.to_dict("records"))


def test_guests_need_names(tmp_path):
    host, guests = make_tables(300)
    for nameless in (guests["a"], [guests["a"]], {1: guests["a"]}):
        with pytest.raises(InputError, match="guests by name"):
            Project(tmp_path).load(host, nameless, id="id", label="y")
