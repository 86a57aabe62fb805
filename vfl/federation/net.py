"""One party's view of one job: `send` a typed message, `await receive` one.

Each party's side of a protocol is a coroutine. There is no event loop and no I/O here: `advance` runs the coroutine
until it waits for mail that has not come, and whoever called it carries the outbox away.
"""

import types
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine, Generator, Iterable
from typing import Any, TypeVar

from vfl import records
from vfl.crypto.identity import Channel, Identity
from vfl.errors import MessageError
from vfl.federation.messages import HOST, Envelope, Message, Release, Roster

M = TypeVar("M", bound=Message)


@types.coroutine
def _wait() -> Generator[None, None, None]:
    yield


class Net:
    def __init__(
        self, me: str, job: str, roster: Roster, identity: Identity, permit: Callable[[Release], None]
    ) -> None:
        self.me = me
        self.job = job
        self.roster = roster
        self.memory: dict[str, Any] = {}  # What a protocol keeps between its steps, such as mask streams.
        self.finished = False
        self.result: Any = None
        self._identity = identity
        self._permit = permit
        self._inbox: defaultdict[str, deque[Envelope]] = defaultdict(deque)
        self._outbox: list[Envelope] = []
        self._channels: dict[str, Channel] = {}
        self._sealed: Counter[tuple[str, str]] = Counter()

    @property
    def is_host(self) -> bool:
        return self.me == HOST

    @property
    def others(self) -> list[str]:
        """The other parties that hold data."""
        return [party for party in self.roster.parties if party != self.me]

    def send(self, receiver: str, message: Message) -> None:
        self._permit(message.release)
        name, body = type(message).__name__, records.encode(message)
        if HOST not in (self.me, receiver):
            body = self._channel(receiver).seal(body, self._label(self.me, receiver, name))
        self._outbox.append(Envelope(self.me, receiver, name, message.release, body))

    def broadcast(self, message: Message) -> None:
        for party in self.others:
            self.send(party, message)

    async def receive(self, sender: str, expected: type[M]) -> M:
        """The next message from `sender`, which must be an `expected` or a subclass of it."""
        while not self._inbox[sender]:
            await _wait()
        envelope = self._inbox[sender].popleft()
        body = envelope.body
        if HOST not in (self.me, sender):
            body = self._channel(sender).open(body, self._label(sender, self.me, envelope.name))
        return expected.named(envelope.name, body)

    async def gather(self, expected: type[M]) -> dict[str, M]:
        """One message from each other party that holds data."""
        return {party: await self.receive(party, expected) for party in self.others}

    async def next_sender(self, expected: type[Message]) -> str:
        """Wait until some party's next message is an `expected`."""
        while True:
            for sender, mail in self._inbox.items():
                if mail and expected.member(mail[0].name):
                    return sender
            await _wait()

    async def flush(self) -> None:
        """Let the mail sent so far travel, which bounds memory when sending many blocks."""
        await _wait()

    def advance(self, side: Coroutine[Any, Any, Any], mail: Iterable[Envelope]) -> list[Envelope]:
        """Deliver `mail`, run `side` until it waits or ends, and return what it sent."""
        for envelope in mail:
            self._inbox[envelope.sender].append(envelope)
        if not self.finished:
            try:
                side.send(None)
            except StopIteration as stop:
                self.finished, self.result = True, stop.value
        sent, self._outbox = self._outbox, []
        return sent

    def _channel(self, peer: str) -> Channel:
        if peer not in self._channels:
            if peer not in self.roster.keys:
                raise MessageError(f"{peer[:60]!r} takes no part in this job.")
            # Two parties share a channel only if the host showed them the same roster.
            context = records.encode((self.job, self.roster))
            self._channels[peer] = self._identity.channel(self.roster.keys[peer], context)
        return self._channels[peer]

    def _label(self, sender: str, receiver: str, name: str) -> bytes:
        # Numbering sealed messages stops the relay from replaying or reordering them.
        self._sealed[sender, receiver] += 1
        return records.encode((sender, receiver, name, self._sealed[sender, receiver]))
