"""A guest or a collaborator, served over TLS from its own folder."""

import ipaddress
import socket
import ssl
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Self

import filelock
import uvicorn

from vfl import cluster, workers
from vfl.data.tables import Source, load_table
from vfl.errors import InputError
from vfl.federation.policy import GuestPolicy
from vfl.network.app import Reception
from vfl.network.home import Home, Listening
from vfl.network.invitations import Address, key_on
from vfl.network.policy_file import read_policy, write_policy
from vfl.network.sessions import CollaboratorSession, GuestSession, Session
from vfl.network.wire import Role

LOOPBACK = "127.0.0.1"
FIRST_HOST = "host"

_DEFAULT_PORTS = {"collaborator": 8470, "guest": 8471}
_KEEP_ALIVE_SECONDS = 60


class Server:
    """Make one with `guest` or `collaborator`. `run` serves until interrupted; a `with` block serves meanwhile.

    `port` is by default the folder's last one, and 0 picks a free one. `address` (NAME:PORT) is what invitations tell
    hosts to connect to, if that is not `bind` and `port`.
    """

    def __init__(
        self,
        home: Home,
        role: Role,
        new_session: Callable[[str], Session],
        bind: str,
        port: int | None,
        address: str | None,
    ) -> None:
        self.home = home
        self.notes: list[str] = []
        reception, last = Reception(home, role, new_session), home.listening
        if last and last.role != role:
            raise InputError(f"{home.folder} belongs to a {last.role}. Give the {role} a folder of its own.")
        with ExitStack() as held:
            held.enter_context(_only_server_in(home.folder))
            usual_port = last.port if last else _DEFAULT_PORTS[role]
            self._socket = held.enter_context(_listen(bind, usual_port if port is None else port))
            self.address = _advertised(self._socket, bind, address)
            self._start_workers()
            home.record_listening(Listening(role, self._socket.getsockname()[1], str(self.address)))
            if not home.hosts():
                home.invite(FIRST_HOST)
            self._uvicorn = _Uvicorn(_config(reception, home.tls_file))
            self._held = held.pop_all()
        self._thread = threading.Thread(target=self.run, daemon=True, name="vfl server")

    @classmethod
    def guest(
        cls,
        folder: str | Path,
        data: Source,
        *,
        id: str,
        collaborator: str | None = None,
        bind: str = LOOPBACK,
        port: int | None = None,
        address: str | None = None,
    ) -> Self:
        """Offer a table under the folder's policy.toml. `collaborator` is the card of the only one that it accepts."""
        home, trusted = Home(folder), None if collaborator is None else key_on(collaborator)
        table = load_table(data, owner="The guest", id_column=id)
        columns = list(table.features.columns)
        if not home.policy_file.exists():
            if home.listening and home.listening.role == "guest":
                raise InputError(f"{home.policy_file} is gone. Restore it, or make an empty one to offer everything.")
            write_policy(home.policy_file, GuestPolicy(columns=tuple(columns)))
        offered = read_policy(home.policy_file, columns).columns
        server = cls(home, "guest", lambda host: GuestSession(home, host, table, trusted), bind, port, address)
        count = len(columns if offered is None else offered)
        server.notes = [*table.notes, f"Offering {count} of {len(columns)} columns, for {len(table):,} customers."]
        return server

    @classmethod
    def collaborator(
        cls,
        folder: str | Path,
        *,
        guests: Iterable[str] = (),
        bind: str = LOOPBACK,
        port: int | None = None,
        address: str | None = None,
    ) -> Self:
        """`guests` are the cards of the guests that it vouches for, which secret sharing among several needs."""
        home, known = Home(folder), {key_on(card) for card in guests}
        return cls(home, "collaborator", lambda host: CollaboratorSession(home, host, known), bind, port, address)

    def invite(self, host: str = FIRST_HOST) -> str:
        """A new invitation for that host, in place of its earlier one."""
        return self.home.invite(host).read_text().strip()

    def run(self) -> None:
        with self._held:
            self._uvicorn.run([self._socket])

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()

    def _start_workers(self) -> None:
        """Now, so that a wrong Dask setting stops the start instead of a host's job."""
        with cluster.working_for(self.home.card):
            workers.warm_up()


class _Uvicorn(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A host's idle connection would never answer a polite close, and its jobs end with the server anyway."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def _only_server_in(folder: Path) -> AbstractContextManager[object]:
    try:
        return filelock.FileLock(folder / ".server.lock", mode=0o600, thread_local=False).acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"A server is already running in {folder}. Stop it, or use another folder.") from None


def _listen(bind: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((bind, port), family=socket.AF_INET6 if ":" in bind else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {Address(bind, port)} ({cause}). Choose another --port or --bind."
        ) from None
    # Connections inherit this. Without it, each small reply would wait for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _advertised(listener: socket.socket, bind: str, address: str | None) -> Address:
    bound, port = listener.getsockname()[:2]
    if address is not None:
        return Address.parse(address if address.rpartition(":")[2].isdecimal() else f"{address}:{port}")
    if ipaddress.ip_address(bound).is_unspecified:
        raise InputError("Give --address too: the name by which hosts reach this machine, such as vfl.example.org.")
    return Address(bind, port)


def _config(reception: Reception, tls_file: Path) -> uvicorn.Config:
    config = uvicorn.Config(
        reception.app,
        ssl_certfile=tls_file,
        ws="none",
        lifespan="on",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=2,
    )
    config.load()
    assert config.ssl is not None
    config.ssl.minimum_version = ssl.TLSVersion.TLSv1_3
    return config
