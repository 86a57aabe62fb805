"""The server's HTTP side. A stranger is refused before any body is read, and a long step sends heartbeats."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from vfl import records
from vfl.network import wire
from vfl.network.home import Home
from vfl.network.sessions import Session
from vfl.version import VERSION

_THREADS = 64
_MOST_REQUESTS_A_HOST = 16
_ABANDONED_SECONDS = 600  # A host with a job open calls every few seconds.
_PIECE_BYTES = 1 << 18


class Reception:
    def __init__(self, home: Home, role: wire.Role, new_session: Callable[[str], Session]) -> None:
        self._home = home
        self._greeting = records.encode(wire.Greeting(VERSION, role, home.identity.public))
        self._new_session = new_session
        self._sessions: dict[str, Session] = {}
        self._last_heard: dict[str, float] = {}
        self._running: dict[str, set[asyncio.Future[bytes]]] = {}
        self._threads = ThreadPoolExecutor(_THREADS, "vfl step")
        routes = [Route(wire.HELLO, self._hello), Route(wire.STEP, self._step, methods=["POST"])]
        self.app = Starlette(routes=routes, lifespan=self._lifespan)

    async def _hello(self, request: Request) -> Response:
        self._authenticate(request)
        return Response(self._greeting)

    async def _step(self, request: Request) -> Response:
        host = self._authenticate(request)
        running = self._running.setdefault(host, set())
        if len(running) >= _MOST_REQUESTS_A_HOST:
            raise _refusal(HTTPStatus.TOO_MANY_REQUESTS)
        body = await _read_body(request)
        if host not in self._sessions:
            self._sessions[host] = self._new_session(host)
        work = asyncio.get_running_loop().run_in_executor(self._threads, self._sessions[host].call, body)
        running.add(work)
        work.add_done_callback(running.discard)
        await asyncio.wait([work], timeout=wire.HEARTBEAT_SECONDS)
        if work.done() and len(work.result()) <= _PIECE_BYTES:
            return Response(wire.REPLY_FOLLOWS + work.result())
        return StreamingResponse(_heartbeats_then_reply(work))

    def _authenticate(self, request: Request) -> str:
        host = None
        with suppress(ValueError):
            host = self._home.host_with(bytes.fromhex(request.headers.get("authorization", "").removeprefix("Bearer ")))
        if host is None:
            raise _refusal(HTTPStatus.UNAUTHORIZED)
        self._last_heard[host] = time.monotonic()
        return host

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        sweeper = asyncio.create_task(self._drop_abandoned_jobs())
        yield
        sweeper.cancel()
        for session in self._sessions.values():
            await asyncio.to_thread(session.endpoint.drop_jobs)
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _drop_abandoned_jobs(self) -> None:
        while True:
            await asyncio.sleep(_ABANDONED_SECONDS / 10)
            for host, session in list(self._sessions.items()):
                if time.monotonic() - self._last_heard[host] > _ABANDONED_SECONDS:
                    await asyncio.to_thread(session.endpoint.drop_jobs)


async def _read_body(request: Request) -> bytes:
    length = request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in request.headers:
        raise _refusal(HTTPStatus.LENGTH_REQUIRED)
    if int(length) > wire.MOST_REQUEST_BYTES:
        raise _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    pieces = []
    try:
        async with asyncio.timeout(wire.SILENCE_SECONDS) as patience:
            async for piece in request.stream():
                pieces.append(piece)
                patience.reschedule(asyncio.get_running_loop().time() + wire.SILENCE_SECONDS)
    except (TimeoutError, ClientDisconnect):
        raise _refusal(HTTPStatus.REQUEST_TIMEOUT) from None
    return b"".join(pieces)


async def _heartbeats_then_reply(work: asyncio.Future[bytes]) -> AsyncIterator[bytes]:
    while not work.done():
        yield wire.HEARTBEAT
        await asyncio.wait([work], timeout=wire.HEARTBEAT_SECONDS)
    yield wire.REPLY_FOLLOWS
    reply = work.result()
    for start in range(0, len(reply), _PIECE_BYTES):
        yield reply[start : start + _PIECE_BYTES]


def _refusal(status: HTTPStatus) -> HTTPException:
    return HTTPException(status, headers={"Connection": "close"})
