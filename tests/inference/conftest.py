import shutil
from functools import cache
from types import SimpleNamespace

import pytest

from tests.helpers import load_project, make_tables
from vfl import Project

LABELLED = 2000


@pytest.fixture(autouse=True)
def _quick_gate(monkeypatch):
    monkeypatch.setattr("vfl.inference.gate._RAMPS", 160)


@pytest.fixture(scope="session")
def _trained(tmp_path_factory):
    @cache
    def train(kind, widths, **options):
        host, guests = make_tables(LABELLED + 1000, widths, kind=kind)
        rows = host[LABELLED:].drop(columns="y").reset_index(drop=True)
        # Of the pool, "a" lacks rows 0 and 2, and "b" lacks rows 1 and 2.
        lacking = {"a": rows["id"][[0, 2]], "b": rows["id"][[1, 2]]}
        guests = {name: table[~table["id"].isin(lacking[name])] for name, table in guests.items()}
        project = load_project(
            tmp_path_factory.mktemp("trained"), host[:LABELLED], guests, validation_share=0.4, allow=["embeddings"]
        )
        project.train(protection="shares", **options)
        return project.folder, rows, host

    return train


@pytest.fixture
def trained(_trained, tmp_path):
    """A fresh copy of a trained project, with 1,000 further rows to score."""

    def copy(kind="binary", widths=(8, 3, 3), **options):
        folder, rows, host = _trained(kind, widths, **options)
        return SimpleNamespace(
            project=Project(shutil.copytree(folder, tmp_path / "project")), rows=rows.copy(), host=host
        )

    return copy
