"""Real `vfl serve` processes on 127.0.0.1, and a proxy that stands for the network between them and the host."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue

import pandas as pd

from vfl.network.home import Home
from vfl.network.invitations import Address, Invitation


class Served:
    """One server process, in a process group of its own with its workers. Its log is FOLDER.log."""

    def __init__(self, role: str, folder: Path, *options: str) -> None:
        self.home = Home(folder)
        self.log = folder.with_suffix(".log")
        self._command = [sys.executable, "-m", "vfl", "serve", role, str(folder), "--json", *options]
        self.start("--port=0")

    def start(self, *options: str) -> None:
        self.__dict__.pop("banner", None)
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, *options], stdout=subprocess.PIPE, stderr=log, process_group=0
            )

    @cached_property
    def banner(self) -> dict:
        """Waits until it listens."""
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        return json.loads(line)

    @property
    def invitation(self) -> str:
        return Path(self.banner["invitations"]["host"]).read_text().strip()

    def kill(self) -> None:
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process.stdout.close()


@contextmanager
def federation(folder: Path, tables: Mapping[str, pd.DataFrame], id: str) -> Iterator[dict[str, Served]]:
    """A server for each table, and a collaborator that they trust and that vouches for them."""
    helper = Home(folder / "collaborator")
    servers = {}
    with ExitStack() as running:
        for name, table in tables.items():
            table.to_parquet(data := folder / f"{name}.parquet")
            servers[name] = Served(
                "guest", folder / name, f"--data={data}", f"--id={id}", f"--collaborator={helper.card}"
            )
            running.callback(servers[name].kill)
        vouched = [f"--guest={server.home.card}" for server in servers.values()]
        servers["collaborator"] = Served("collaborator", helper.folder, *vouched)
        running.callback(servers["collaborator"].kill)
        for server in servers.values():
            assert server.banner
        yield servers


@dataclass
class Wire:
    """One direction of the host's connection to the world, which all its links share."""

    delay: float = 0.0
    bytes_a_second: float = float("inf")
    free_at: float = 0.0

    def arrival(self, size: int) -> float:
        self.free_at = max(self.free_at, time.monotonic()) + size / self.bytes_a_second
        return self.free_at + self.delay


class Proxy:
    """Stands between the host and the server of an invitation. `invitation` leads through it."""

    def __init__(self, invitation: str, up: Wire | None = None, down: Wire | None = None) -> None:
        self._target = Invitation.parse(invitation)
        self._up, self._down = up or Wire(), down or Wire()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.invitation = replace(self._target, address=Address(*self._listener.getsockname())).reveal()
        threading.Thread(target=self._accept, daemon=True).start()

    def passes(self, data: bytes, *, from_host: bool) -> bool:
        """False cuts the connection instead."""
        return True

    def close(self) -> None:
        _hang_up(self._listener)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                host = self._listener.accept()[0]
                party = socket.create_connection((self._target.address.host, self._target.address.port))
                for source, sink, wire in ((host, party, self._up), (party, host, self._down)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    in_flight: SimpleQueue = SimpleQueue()
                    threading.Thread(target=self._take, args=(source, wire, in_flight), daemon=True).start()
                    threading.Thread(target=self._deliver, args=(sink, in_flight), daemon=True).start()

    def _take(self, source: socket.socket, wire: Wire, in_flight: SimpleQueue) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self.passes(data, from_host=wire is self._up):
                in_flight.put((wire.arrival(len(data)), data))
        in_flight.put(None)

    def _deliver(self, sink: socket.socket, in_flight: SimpleQueue) -> None:
        with suppress(OSError):
            for arrival, data in iter(in_flight.get, None):
                time.sleep(max(0.0, arrival - time.monotonic()))
                sink.sendall(data)
        _hang_up(sink)


def _hang_up(end: socket.socket) -> None:
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
