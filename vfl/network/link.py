"""The host's link to a party on another machine: TLS 1.3 to the one certificate that its invitation names."""

import ssl
import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, SSLError

from vfl import records
from vfl.errors import InputError, MessageError, PartyError
from vfl.federation.endpoint import Versioned
from vfl.network import wire
from vfl.network.invitations import Invitation
from vfl.progress import checkpoint
from vfl.version import VERSION

_REFUSED_SECONDS = 2.0  # A closed port means a stopped server, which has lost the job in any case.
_PAUSE_SECONDS = 0.25
_MOST_ATTEMPTS = 8
_PIECE_BYTES = 1 << 18
_REFUSALS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "It does not accept this invitation, which was revoked or replaced. Ask it for a new one.",
    HTTPStatus.TOO_MANY_REQUESTS: "It is busy with your other jobs. Wait for them, then run this one again.",
}


class RemoteLink:
    is_remote = True

    def __init__(self, invitation: Invitation, public_key: bytes = b"") -> None:
        self.public_key = public_key
        self.address = invitation.address
        self._headers = {"Authorization": f"Bearer {invitation.secret.hex()}"}
        # The pin takes the place of a certificate authority. urllib3 checks it before it sends anything.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.minimum_version = False, ssl.TLSVersion.TLSv1_3
        self._pool = urllib3.HTTPSConnectionPool(
            self.address.host,
            self.address.port,
            maxsize=2,
            retries=False,
            ssl_context=context,
            cert_reqs="CERT_NONE",
            assert_fingerprint=invitation.pin.hex(),
        )

    def greet(self, patience: float) -> wire.Greeting:
        answer = self._ask("GET", wire.HELLO, None, patience)
        try:
            if (version := records.decode(answer, Versioned).version) != VERSION:
                raise PartyError(
                    f"It runs vfl {version[:20]} and the host runs {VERSION}. Install the same version on both."
                )
            return records.decode(answer, wire.Greeting)
        except MessageError:
            raise PartyError(f"What answers at {self.address} is not a vfl server.") from None

    def check(self) -> None:
        self.greet(wire.SILENCE_SECONDS)

    def call(self, request: bytes) -> bytes:
        if len(request) > wire.MOST_REQUEST_BYTES:
            raise InputError(
                f"One step of this job would send {len(request) / 1e6:,.0f} MB, and a party accepts "
                f"{wire.MOST_REQUEST_BYTES / 1e6:,.0f}. Use fewer rows or columns."
            )
        return self._ask("POST", wire.STEP, request, wire.SILENCE_SECONDS)

    def _ask(self, method: str, path: str, body: bytes | None, patience: float) -> bytes:
        """Steps are numbered, so one whose connection broke is safely sent again."""
        heard = time.monotonic()
        for attempt in range(_MOST_ATTEMPTS):
            received = []
            try:
                for piece in self._exchange(method, path, body, heard + patience - time.monotonic()):
                    heard = time.monotonic()
                    received.append(piece)
                    checkpoint()
            except (HTTPError, OSError) as error:
                self._explain_if_final(error, time.monotonic() - heard, patience)
                time.sleep(_PAUSE_SECONDS * min(attempt, 2))
                checkpoint()
            else:
                return _without_heartbeats(received) if path == wire.STEP else b"".join(received)
        raise self._unreachable()

    def _exchange(self, method: str, path: str, body: bytes | None, timeout: float) -> Iterator[bytes]:
        headers = self._headers | ({} if body is None else {"Content-Length": str(len(body))})
        # In pieces, so that the timeout limits a silence and not the whole upload.
        pieces = None if body is None else _pieces(body)
        response = self._pool.urlopen(
            method, path, pieces, headers, redirect=False, timeout=max(timeout, 0.1), preload_content=False
        )
        try:
            if response.status != HTTPStatus.OK:
                raise PartyError(_REFUSALS.get(response.status, f"It refused the request (HTTP {response.status})."))
            size = 0
            for piece in response.stream(_PIECE_BYTES, decode_content=False):
                if (size := size + len(piece)) > wire.MOST_REPLY_BYTES:
                    raise PartyError("Its reply is too large to accept.")
                yield piece
        except BaseException:
            response.close()
            raise
        finally:
            response.release_conn()

    def _explain_if_final(self, error: Exception, silence: float, patience: float) -> None:
        if isinstance(error, SSLError) and "Fingerprints did not match" in str(error):
            raise PartyError(
                f"The server at {self.address} does not hold the key that the invitation names, so nothing was sent "
                "to it. Ask for a new invitation."
            ) from None
        if isinstance(error, NewConnectionError) and silence >= min(_REFUSED_SECONDS, patience):
            raise self._unreachable() from None
        if silence >= patience - _PAUSE_SECONDS:
            raise PartyError(
                f"It has not answered at {self.address} for {patience:.0f} s. Check its server and the network, "
                "then try again."
            ) from None

    def _unreachable(self) -> PartyError:
        return PartyError(f"It cannot be reached at {self.address}. Check that its server is running, then try again.")


def _pieces(body: bytes) -> Iterator[Any]:
    for start in range(0, len(body), _PIECE_BYTES):
        if start:
            checkpoint()
        yield memoryview(body)[start : start + _PIECE_BYTES]


def _without_heartbeats(pieces: list[bytes]) -> bytes:
    for place, piece in enumerate(pieces):
        if rest := piece.lstrip(wire.HEARTBEAT):
            return b"".join([rest.removeprefix(wire.REPLY_FOLLOWS), *pieces[place + 1 :]])
    return b""
