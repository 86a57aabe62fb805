"""Long steps, broken connections and cancelled jobs."""

import threading
import time
from contextlib import closing

import pytest

from benchmarks.loopback import Proxy
from tests.helpers import load_project
from vfl import CancelledError, PartyError, Server
from vfl.federation.joining import Join
from vfl.network import wire
from vfl.progress import Progress, checkpoint, watching


class Unreliable(Proxy):
    """Loses every seventh piece that the server sends, with its connection."""

    def __init__(self, invitation):
        self.seen, self.pieces, self.cuts = b"", 0, 0
        super().__init__(invitation)

    def passes(self, data, *, from_host):
        self.seen += data
        self.pieces += not from_host
        cut = not from_host and self.pieces % 7 == 0
        self.cuts += cut
        return not cut


def test_a_retried_step_takes_effect_once_and_nothing_crosses_in_clear(serve, tables, tmp_path, monkeypatch):
    monkeypatch.setattr("vfl.network.link._PAUSE_SECONDS", 0.0)
    guest = serve("a")
    with closing(Unreliable(guest.invite())) as proxy:
        project = load_project(tmp_path / "project", tables[0], {"a": proxy.invitation})
        run = project.train()
    steady = load_project(tmp_path / "steady", tables[0], {"a": tables[1]["a"]}, collaborator=False)
    assert proxy.cuts >= 3
    assert run.federated == pytest.approx(steady.train().federated)
    logged = sum(one.count for entry in guest.home.audit_log("host").entries() for one in entry.released)
    assert logged == sum(
        one.count for step in project.transcript() for one in step.traffic.crossings if one.sender == "a"
    )
    assert not any(word in proxy.seen for word in (b"Bearer", b"/step", b"Introduction"))


def test_heartbeats_carry_a_step_past_the_silence_limit(serve, tables, tmp_path, monkeypatch):
    join = Join.guest

    async def slow(self, net, guest):
        time.sleep(2.5)
        await join(self, net, guest)

    monkeypatch.setattr(Join, "guest", slow)
    monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr(wire, "SILENCE_SECONDS", 2.0)
    assert load_project(tmp_path / "project", tables[0], {"a": serve("a").invite()}).dataset.aligned_rows == 400


def endless(monkeypatch, on_start):
    """Makes guests compute until they are stopped, and returns the event that says they were."""
    stopped = threading.Event()

    async def work(self, net, guest):
        on_start()
        try:
            for _ in range(3000):
                time.sleep(0.01)
                checkpoint()
        except CancelledError:
            stopped.set()
            raise

    monkeypatch.setattr(Join, "guest", work)
    return stopped


def test_cancelling_stops_the_guests_work_too(serve, tables, tmp_path, monkeypatch):
    progress = Progress()
    stopped = endless(monkeypatch, progress.cancel)
    with pytest.raises(CancelledError), watching(progress):
        load_project(tmp_path / "project", tables[0], {"a": serve("a").invite()})
    assert stopped.wait(10)


def test_a_party_that_dies_while_another_works_is_noticed(serve, tables, tmp_path, monkeypatch):
    monkeypatch.setattr("vfl.federation.lines._IDLE_CHECK_SECONDS", 0.1)
    monkeypatch.setattr("vfl.network.link._REFUSED_SECONDS", 0.1)
    monkeypatch.setattr(wire, "SILENCE_SECONDS", 3.0)
    helper = Server.collaborator(tmp_path / "helper", port=0).__enter__()
    guest, stopped = serve("a", collaborator=helper.home.card), endless(monkeypatch, helper.__exit__)
    with pytest.raises(PartyError, match="The collaborator failed"):
        load_project(tmp_path / "project", tables[0], {"a": guest.invite()}, collaborator=helper.invite())
    assert stopped.wait(10)
