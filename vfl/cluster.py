"""A party's own Dask cluster. Its workers see the party's data and keys, so no two parties may use the same one."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from contextvars import ContextVar

from vfl.errors import InputError, PartyError

SETTING = "VFL_DASK"

_CLAIM = "vfl-party"
_CONNECT_SECONDS = 10
_NO_ANSWER = f"The Dask scheduler in {SETTING} does not answer. Start it, or unset {SETTING}."
_party: ContextVar[str] = ContextVar("party", default="host")
_lock = threading.Lock()
_open: dict[tuple[str, str], "Cluster"] = {}


class Cluster:
    def __init__(self, address: str, party: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(f"{SETTING} is set, but Dask is not installed. Run: pip install 'vfl[dask]'") from None
        try:
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise PartyError(_NO_ANSWER) from error
        if self.client.get_metadata(_CLAIM, party) != party:
            self.client.close()
            raise InputError(f"Another party uses the Dask cluster in {SETTING}. Each party needs its own.")
        self.client.set_metadata(_CLAIM, party)
        # A pure task would be computed once for equal arguments, and encryption must draw fresh randomness each time.
        self.executor: Executor = self.client.get_executor(pure=False)

    def size(self) -> int:
        """Its threads. Dask would wait for ever for workers that are gone, so this is also asked while waiting."""
        try:
            threads = sum(self.client.nthreads(callback_timeout=_CONNECT_SECONDS).values())
        except (OSError, RuntimeError, AttributeError) as error:  # The last, once the client has closed itself.
            raise PartyError(_NO_ANSWER) from error
        if not threads:
            raise PartyError(f"The Dask cluster in {SETTING} has no workers. Start some, or unset {SETTING}.")
        return int(threads)


@contextmanager
def working_for(party: str) -> Iterator[None]:
    """Work in this block is that party's. Elsewhere it is the host's."""
    token = _party.set(party)
    try:
        yield
    finally:
        _party.reset(token)


def own_cluster() -> Cluster | None:
    if not (address := os.environ.get(SETTING)):
        return None
    with _lock:
        key = address, _party.get()
        if key not in _open or _open[key].client.status != "running":
            _open[key] = Cluster(*key)
        return _open[key]
