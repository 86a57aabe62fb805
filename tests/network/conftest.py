"""Servers in this process, over real TLS on 127.0.0.1. tests/network/test_processes.py starts separate ones."""

import re
from contextlib import ExitStack

import pytest

from tests.helpers import make_tables
from vfl import Server


@pytest.fixture(scope="session")
def tables():
    return make_tables(400, (2, 5, 3))


@pytest.fixture
def serve(tmp_path, tables):
    """`serve("a")` starts that guest, and `serve("collaborator")` a collaborator."""
    with ExitStack() as running:

        def start(name, folder=None, **options):
            folder = tmp_path / (folder or name)
            if name == "collaborator":
                return running.enter_context(Server.collaborator(folder, port=0, **options))
            return running.enter_context(Server.guest(folder, tables[1][name], id="id", port=0, **options))

        yield start


@pytest.fixture
def edit_policy():
    def edit(server, **rules):
        text = server.home.policy_file.read_text()
        for name, value in rules.items():
            text, found = re.subn(rf"(?m)^(# )?{name} = (\[[^\]]*\]|.*)", f"{name} = {value}", text)
            assert found == 1
        server.home.policy_file.write_text(text)

    return edit
