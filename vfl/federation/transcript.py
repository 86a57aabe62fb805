"""What crossed between the parties, and what the work cost each of them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from vfl.federation.messages import EXACT, HOST, Envelope, Release
from vfl.records import Record


class Crossing(Record, frozen=True):
    """All messages of one type from one party to another."""

    sender: str
    receiver: str
    message: str
    release: Release
    count: int
    bytes: int


class Traffic(Record, frozen=True):
    """A finished transcript."""

    crossings: list[Crossing] = []
    rounds: int = 0
    cpu_seconds: dict[str, float] = {}
    memory_bytes: dict[str, int] = {}

    @property
    def bytes(self) -> int:
        return sum(crossing.bytes for crossing in self.crossings)


@dataclass
class Transcript:
    rounds: int = 0
    cpu_seconds: dict[str, float] = field(default_factory=dict)
    memory_bytes: dict[str, int] = field(default_factory=dict)
    before_telling_guests: Callable[[], None] = lambda: None  # Called before the first exact release leaves.
    _has_told: bool = False
    _counts: Counter[tuple[str, str, str, Release]] = field(default_factory=Counter)
    _bytes: Counter[tuple[str, str, str, Release]] = field(default_factory=Counter)

    def enter(self, envelope: Envelope) -> None:
        line = envelope.sender, envelope.receiver, envelope.name, envelope.release
        self._counts[line] += 1
        self._bytes[line] += len(envelope.body)
        if not self._has_told and envelope.sender == HOST and envelope.release in EXACT:
            self._has_told = True
            self.before_telling_guests()

    def charge(self, party: str, cpu_seconds: float, memory_bytes: int) -> None:
        self.cpu_seconds[party] = self.cpu_seconds.get(party, 0.0) + cpu_seconds
        self.memory_bytes[party] = max(self.memory_bytes.get(party, 0), memory_bytes)

    def traffic(self) -> Traffic:
        crossings = [Crossing(*line, count, self._bytes[line]) for line, count in self._counts.items()]
        return Traffic(crossings, self.rounds, dict(self.cpu_seconds), dict(self.memory_bytes))
