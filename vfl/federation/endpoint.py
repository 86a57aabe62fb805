"""The door of a guest or collaborator: bytes in, bytes out. A link carries them, in one process or a network."""

import threading
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

import psutil

from vfl import records, workers
from vfl.crypto.identity import Identity
from vfl.errors import CancelledError, InputError, MessageError, PartyError, PolicyError, VflError
from vfl.federation.messages import COLLABORATOR, HOST, Envelope, Release, Roster
from vfl.federation.net import Net
from vfl.progress import interrupted_by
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

    def check(self) -> None:
        """Raise `PartyError` unless the party answers."""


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


class Doorkeeper:
    """Sees every job open, release its mail and end, and may refuse by raising. This one lets everything pass."""

    def admit(self, step: Step, opening: Opening) -> None: ...

    def release(self, job: str, mail: list[Envelope]) -> None: ...

    def end(self, job: str, outcome: str) -> None: ...


@dataclass
class _Job:
    net: Net
    side: Coroutine[Any, Any, None]
    number: int = -1
    reply: bytes = b""
    grown_bytes: int = 0
    closed: bool = False

    def stop_if_closed(self) -> None:
        if self.closed:
            raise CancelledError("The host ended the job.")


class Endpoint:
    """Runs a party's side of each job. It is also the `Link` to a party in the same process."""

    is_remote = False

    def __init__(self, party: Party, doorkeeper: Doorkeeper | None = None) -> None:
        self.party = party
        self._doorkeeper = doorkeeper or Doorkeeper()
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
            if step.close and (job := self._jobs.get(step.job)):
                job.closed = True  # A step that is still running holds the lock, and stops at its next checkpoint.
            with self._lock:
                return self._take(step)
        except MessageError as error:
            return _refusal(_other_version(request) or error)
        except (InputError, PolicyError, PartyError) as error:
            return _refusal(error)

    def check(self) -> None:
        """A party in this process cannot be out of reach."""

    def drop_jobs(self) -> None:
        for job in list(self._jobs.values()):
            job.closed = True
        with self._lock:
            for name in list(self._jobs):
                self._drop(name, "abandoned")

    def _take(self, step: Step) -> bytes:
        if step.close:
            self._drop(step.job, "closed by the host")
            return records.encode(Reply(finished=True))
        job = self._jobs.get(step.job) or self._open(step)
        if step.number == job.number:
            return job.reply
        if step.number != job.number + 1:
            raise MessageError("A message arrived out of order.")
        if job.net.finished:
            return records.encode(Reply(finished=True))
        try:
            job.reply = self._advance(job, step)
        except (InputError, PolicyError, PartyError, MessageError) as error:
            self._end(job, f"refused: {error}")
            job.reply = _refusal(error)
        except BaseException:
            self._drop(step.job, "closed by the host" if job.closed else "failed")
            raise
        job.number = step.number
        return job.reply

    def _advance(self, job: _Job, step: Step) -> bytes:
        start = workers.cpu_seconds()
        with interrupted_by(job.stop_if_closed):
            mail = job.net.advance(job.side, step.mail)
        self._doorkeeper.release(step.job, mail)
        if job.net.finished:
            self._end(job, "finished")
        seconds = workers.cpu_seconds() - start
        if seconds > _WORTH_MEASURING_SECONDS:
            job.grown_bytes = max(job.grown_bytes, self._process.memory_info().rss - self._resident)
        return records.encode(Reply(mail, job.net.finished, seconds, self.party.held_bytes() + job.grown_bytes))

    def _open(self, step: Step) -> _Job:
        if step.opening is None:
            raise PartyError("It no longer knows this job; it may have restarted. Run the job again.")
        if step.number:
            raise MessageError("A message arrived out of order.")
        _check_roster(step.opening, self.public_key)
        self._doorkeeper.admit(step, step.opening)
        if len(self._jobs) >= _MOST_OPEN_JOBS:
            self._drop(min(self._jobs, key=lambda job: not self._jobs[job].net.finished), "abandoned")
        net = Net(step.opening.you, step.job, step.opening.roster, self.party.identity, self.party.permit)
        self._resident = self._process.memory_info().rss
        self._jobs[step.job] = _Job(net, self.party.play(net))
        return self._jobs[step.job]

    def _end(self, job: _Job, outcome: str) -> None:
        """The job's last reply stays, for a retry."""
        job.side.close()
        job.net.finished = True
        job.net.memory.clear()
        self._doorkeeper.end(job.net.job, outcome)

    def _drop(self, name: str, outcome: str) -> None:
        if (job := self._jobs.pop(name, None)) and not job.net.finished:
            self._end(job, outcome)


def _check_roster(opening: Opening, own_key: bytes) -> None:
    guests, keys = opening.roster.guests, opening.roster.keys
    if sorted(guests) != sorted(keys.keys() - {HOST, COLLABORATOR}) or HOST in keys:
        raise MessageError("The list of parties does not match the list of their keys.")
    if [name for name, key in keys.items() if key == own_key] != [opening.you]:
        raise PartyError("The list of parties must give it its own key, once. Give each guest its own invitation.")


def _check_version(version: str) -> None:
    if version != VERSION:
        raise PartyError(f"It runs vfl {VERSION} and the host runs {version[:20]}. Install the same version on both.")


def _other_version(request: bytes) -> PartyError | None:
    """Another version may lay out its steps differently, and should be told so instead of "malformed"."""
    try:
        with suppress(MessageError):
            _check_version(records.decode(request, Versioned).version)
    except PartyError as error:
        return error
    return None


def _refusal(error: VflError) -> bytes:
    return records.encode(Reply(error=(type(error).__name__, str(error))))
