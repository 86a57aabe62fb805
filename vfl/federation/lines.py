"""Calls to remote parties, which work at the same time and may fall silent at any moment."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event, Thread

from vfl.errors import CancelledError, PartyError, VflError
from vfl.federation.endpoint import Link
from vfl.federation.messages import title
from vfl.progress import checkpoint, interrupted_by

_IDLE_CHECK_SECONDS = 3.0
_POLL_SECONDS = 0.1
_FAREWELL_SECONDS = 1.5


class Lines:
    """One thread for each remote party of a job. It carries the party's steps, and between them checks that it lives.

    Nothing waits long for these threads, so a frozen party cannot hold up a failure, a cancellation or an exit.
    """

    def __init__(self, links: Mapping[str, Link], farewell: bytes) -> None:
        self._farewell = farewell
        self._requests: dict[str, SimpleQueue[bytes | None]] = {party: SimpleQueue() for party in links}
        self._replies: SimpleQueue[tuple[str, bytes] | None] = SimpleQueue()
        self._failure: Exception | None = None
        self._ended = Event()
        self._unfinished: set[str] = set()
        self._threads = [
            Thread(target=self._attend, args=(party, link), daemon=True, name="vfl line")
            for party, link in links.items()
        ]
        for thread in self._threads:
            thread.start()

    def send(self, party: str, request: bytes) -> None:
        self._requests[party].put(request)

    def replies(self, count: int) -> Iterator[tuple[str, bytes]]:
        """The next `count` replies, as they arrive."""
        while count:
            checkpoint()
            self.raise_failure()
            with suppress(Empty):
                if reply := self._replies.get(timeout=_POLL_SECONDS):
                    count -= 1
                    yield reply

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def hang_up(self, unfinished: Iterable[str]) -> None:
        """Tell the `unfinished` parties to drop the job."""
        self._unfinished = set(unfinished)
        self._ended.set()
        for requests in self._requests.values():
            requests.put(None)
        deadline = time.monotonic() + _FAREWELL_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _attend(self, party: str, link: Link) -> None:
        try:
            with interrupted_by(self._stop_if_ended), suppress(CancelledError):
                while request := self._next_request(party, link):
                    self._replies.put((party, link.call(request)))
        except Exception as error:  # noqa: BLE001 - raised again in the job's own thread.
            named = PartyError(f"{title(party)} failed: {error}") if isinstance(error, PartyError) else error
            self._failure = self._failure or named
            self._replies.put(None)
            return
        self._ended.wait()
        if party in self._unfinished:
            with suppress(VflError):
                link.call(self._farewell)

    def _next_request(self, party: str, link: Link) -> bytes | None:
        while True:
            try:
                return self._requests[party].get(timeout=_IDLE_CHECK_SECONDS)
            except Empty:
                link.check()

    def _stop_if_ended(self) -> None:
        if self._ended.is_set():
            raise CancelledError("The job has ended.")
