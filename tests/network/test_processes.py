"""Every party in a process of its own, started by the command line."""

import json
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from benchmarks.loopback import federation
from tests.helpers import load_project
from vfl import PartyError, Project
from vfl.cli import main
from vfl.network import wire
from vfl.network.invitations import Invitation
from vfl.progress import Progress, watching


@pytest.fixture(scope="module")
def servers(tmp_path_factory, tables):
    with federation(tmp_path_factory.mktemp("servers"), tables[1], "id") as started:
        for name in "ab":
            policy = started[name].home.policy_file
            policy.write_text(policy.read_text().replace("allow = []", 'allow = ["embeddings", "components"]'))
        yield started


@pytest.fixture(scope="module")
def remote(tmp_path_factory, tables, servers):
    guests = {name: servers[name].invitation for name in "ab"}
    folder = tmp_path_factory.mktemp("remote")
    return load_project(folder, tables[0], guests, collaborator=servers["collaborator"].invitation)


@pytest.fixture(scope="module")
def local(tmp_path_factory, tables):
    return load_project(tmp_path_factory.mktemp("local"), *tables, allow=["embeddings", "components"])


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"protection": "paillier"}, 1e-9),
        ({"protection": "shares"}, 0.002),
        ({"model": "boosting", "iterations": 2}, 0.01),
    ],
)
def test_models_equal_those_of_one_process(remote, local, tables, options, tolerance):
    """Shares round at random in their last bit, which can move a score by one step or break a tie between splits."""
    for project in (remote, local):
        project.train(**options)
    scores, expected = remote.predict(tables[0]), local.predict(tables[0])
    assert (scores["source"] == "federated").all()
    assert (scores["probability"] - expected["probability"]).abs().mean() < tolerance


def test_every_verb_works_from_the_command_line(tmp_path, tables, servers, local, capsys):
    def vfl(verb, *arguments):
        assert main([verb, str(tmp_path / "project"), *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    tables[0].to_csv(rows := tmp_path / "host.csv", index=False)
    files = {name: server.banner["invitations"]["host"] for name, server in servers.items()}
    parties = ["--guest", f"a={files['a']}", "--guest", f"b={servers['b'].invitation}"]
    loaded = vfl("load", "--host", rows, *parties, "--collaborator", files["collaborator"], "--id=id", "--label=y")
    assert loaded["aligned_rows"] == 400
    values = {feature["id"]: feature["iv"] for feature in vfl("features")["guests"]}
    assert values == pytest.approx({feature.id: feature.iv for feature in local.features().guests})
    assert vfl("pca")["explained_variance_ratio"] == pytest.approx(
        local.pca().explained_variance_ratio.tolist(), abs=1e-4
    )
    assert vfl("pca", "--method=peers")["explained_variance_ratio"]
    assert vfl("sample", "--all")["rows"] == 320
    assert vfl("train", "--model=neural", "--iterations=5")["epsilon"] > 0
    assert vfl("train", "--protection=shares")["federated"]["auc"] > 0.8
    assert vfl("predict", "--rows", rows, "--out", tmp_path / "scores.csv")["federated_rows"] == 400
    assert vfl("ledger", "--settle")["paid"]["a"] > 0
    vfl("report", "--out", tmp_path / "project" / "report.html")
    assert [party["problem"] for party in vfl("parties")["parties"]] == [None] * 3

    secret = Invitation.parse(servers["a"].invitation).secret
    spellings = [secret, secret.hex().encode(), servers["a"].invitation[-30:].encode()]
    written = [servers["a"].log, *servers["a"].home.folder.rglob("*"), *(tmp_path / "project").rglob("*")]
    holders = [path for path in written if path.is_file() and any(one in path.read_bytes() for one in spellings)]
    assert [("invitations" in path.parts, path.stat().st_mode & 0o777) for path in holders] == [(True, 0o600)] * 2
    assert not any(path.stat().st_mode & 0o077 for path in servers["a"].home.folder.rglob("*") if path.is_file())


def fails_mid_round(project, strike):
    struck = []

    def on_change(progress):
        if progress.losses and not struck:
            struck.append(strike())

    runs = project.runs()
    with pytest.raises(PartyError) as failure, watching(Progress(on_change=on_change)):
        project.train(protection="shares")
    assert struck
    assert len(project.runs()) == len(runs)
    return str(failure.value)


def test_a_frozen_party_fails_the_job_by_name(remote, servers, monkeypatch):
    group = servers["collaborator"].process.pid

    def freeze():
        os.killpg(group, signal.SIGSTOP)
        monkeypatch.setattr(wire, "SILENCE_SECONDS", 2.0)

    try:
        assert fails_mid_round(remote, freeze).startswith("The collaborator failed: It has not answered")
    finally:
        os.killpg(group, signal.SIGCONT)


def test_a_killed_guest_is_named_and_keeps_its_half_through_a_restart(remote, servers, tables):
    remote.train(protection="shares")
    before = remote.predict(tables[0])
    assert fails_mid_round(remote, servers["b"].kill).startswith("Guest 'b' failed: It cannot be reached")
    servers["b"].start()
    assert servers["b"].banner
    reopened = Project(remote.folder)
    pd.testing.assert_frame_equal(reopened.predict(tables[0].iloc[::-1]).iloc[::-1].reset_index(drop=True), before)
    assert reopened.train(protection="shares").federated


def test_a_server_knows_every_message_and_half():
    script = """
import importlib, pkgutil, vfl
from vfl.records import Variant

def family(base):
    return {base} | {member for child in base.__subclasses__() for member in family(child)}

vfl.Server
known = family(Variant)
for module in pkgutil.walk_packages(vfl.__path__, "vfl."):
    if not module.name.startswith(("vfl.ui.", "vfl.__main__", "vfl.dashboard")):
        importlib.import_module(module.name)
assert family(Variant) == known, family(Variant) - known
"""
    subprocess.run([sys.executable, "-c", script], check=True)
