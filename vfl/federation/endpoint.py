"""The door of a guest or collaborator: bytes in, bytes out. A link carries them, in one process or a network."""

import threading
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any, Protocol

import psutil

from vfl import records, workers
from vfl.crypto.identity import Identity
from vfl.errors import InputError, MessageError, PartyError, PolicyError, VflError
from vfl.federation.messages import Envelope, Release, Roster
from vfl.federation.net import Net
from vfl.records import Record
from vfl.version import VERSION

_MOST_OPEN_JOBS = 8
_WORTH_MEASURING_SECONDS = 0.005

ERRORS: dict[str, type[VflError]] = {error.__name__: error for error in (InputError, PolicyError, PartyError)}


class Link(Protocol):
    """All that the host holds of another party."""

    @property
    def public_key(self) -> bytes: ...

    @property
    def is_remote(self) -> bool: ...

    def call(self, request: bytes) -> bytes:
        """Deliver an encoded `Step` and return the encoded `Reply`, or raise `PartyError`."""


class Party(Protocol):
    """What stands behind an endpoint."""

    identity: Identity

    def permit(self, release: Release) -> None: ...

    def held_bytes(self) -> int: ...

    def play(self, net: Net) -> Coroutine[Any, Any, None]: ...


class Versioned(Record, frozen=True):
    version: str


class Opening(Record, frozen=True):
    you: str
    roster: Roster


class Step(Versioned, frozen=True):
    """Mail for one job. The first step opens the job; a repeated `number` gets the same reply and has no effect."""

    job: str
    number: int
    mail: list[Envelope] = []
    opening: Opening | None = None
    close: bool = False


class Reply(Record, frozen=True):
    mail: list[Envelope] = []
    finished: bool = False
    cpu_seconds: float = 0.0
    memory_bytes: int = 0
    error: tuple[str, str] | None = None


@dataclass
class _Job:
    net: Net
    side: Coroutine[Any, Any, None]
    number: int = -1
    reply: bytes = b""
    grown_bytes: int = 0


class Endpoint:
    """Runs a party's side of each job. It is also the `Link` to a party in the same process."""

    is_remote = False

    def __init__(self, party: Party) -> None:
        self.party = party
        self._jobs: dict[str, _Job] = {}
        self._lock = threading.Lock()
        self._process = psutil.Process()
        self._resident = self._process.memory_info().rss

    @property
    def public_key(self) -> bytes:
        return self.party.identity.public

    def call(self, request: bytes) -> bytes:
        try:
            step = records.decode(request, Step)
            _check_version(step.version)
            with self._lock:
                return self._take(step)
        except MessageError as error:
            return _refusal(_other_version(request) or error)
        except (InputError, PolicyError, PartyError) as error:
            return _refusal(error)

    def _take(self, step: Step) -> bytes:
        if step.close:
            self._drop(step.job)
            return records.encode(Reply(finished=True))
        job = self._jobs.get(step.job) or self._open(step)
        if step.number == job.number:
            return job.reply
        if step.number != job.number + 1:
            raise MessageError("A message arrived out of order.")
        start = workers.cpu_seconds()
        try:
            mail = job.net.advance(job.side, step.mail)
        except BaseException:
            self._drop(step.job)
            raise
        seconds = workers.cpu_seconds() - start
        if seconds > _WORTH_MEASURING_SECONDS:
            job.grown_bytes = max(job.grown_bytes, self._process.memory_info().rss - self._resident)
        reply = Reply(mail, job.net.finished, seconds, self.party.held_bytes() + job.grown_bytes)
        job.number, job.reply = step.number, records.encode(reply)
        return job.reply

    def _open(self, step: Step) -> _Job:
        if step.opening is None:
            raise PartyError("It no longer knows this job; it may have restarted. Run the job again.")
        if len(self._jobs) >= _MOST_OPEN_JOBS:
            self._drop(min(self._jobs, key=lambda job: not self._jobs[job].net.finished))
        net = Net(step.opening.you, step.job, step.opening.roster, self.party.identity, self.party.permit)
        self._resident = self._process.memory_info().rss
        self._jobs[step.job] = _Job(net, self.party.play(net))
        return self._jobs[step.job]

    def _drop(self, job: str) -> None:
        if job in self._jobs:
            self._jobs.pop(job).side.close()


def _check_version(version: str) -> None:
    if version != VERSION:
        raise PartyError(f"It runs vfl {VERSION} and the host runs {version[:20]}. Install the same version on both.")


def _other_version(request: bytes) -> PartyError | None:
    """Another version may lay out its steps differently, and should be told so instead of "malformed"."""
    try:
        _check_version(records.decode(request, Versioned).version)
    except PartyError as error:
        return error
    except MessageError:
        pass
    return None


def _refusal(error: VflError) -> bytes:
    return records.encode(Reply(error=(type(error).__name__, str(error))))
