"""The host's end of the links: it runs its own side of a job and carries everyone's mail, a round at a time."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from vfl import records
from vfl.crypto.identity import Identity
from vfl.errors import MessageError, PartyError, VflError
from vfl.federation.endpoint import ERRORS, Link, Opening, Reply, Step
from vfl.federation.lines import Lines
from vfl.federation.messages import COLLABORATOR, HOST, Envelope, Message, Roster, title
from vfl.federation.net import Net
from vfl.federation.transcript import Transcript
from vfl.progress import checkpoint, interrupted_by
from vfl.version import VERSION

T = TypeVar("T")

_LONGEST_REASON = 1000


class Federation:
    """Links to the guests and, if there is one, the collaborator. All jobs run on it enter one transcript."""

    def __init__(self, guests: Mapping[str, Link], collaborator: Link | None) -> None:
        self.guests = tuple(guests)
        self.links = {**guests, COLLABORATOR: collaborator} if collaborator else dict(guests)
        self.transcript = Transcript()

    @property
    def has_collaborator(self) -> bool:
        return COLLABORATOR in self.links

    def run(
        self, task: Message, host_side: Callable[[Net], Coroutine[Any, Any, T]], guests: Iterable[str] | None = None
    ) -> T:
        """Send `task` to `guests` (by default all), and return what `host_side` returns once they have all finished."""
        taking_part = self.guests if guests is None else tuple(guests)
        links = {name: link for name, link in self.links.items() if name in (*taking_part, COLLABORATOR)}
        roster = Roster(taking_part, {name: link.public_key for name, link in links.items()})
        net = Net(HOST, secrets.token_hex(16), roster, Identity(), permit=lambda release: None)
        net.broadcast(task)
        side = host_side(net)
        job = _Job(net, links, self.transcript)
        try:
            with interrupted_by(job.lines.raise_failure):
                job.play(side)
        finally:
            side.close()
            job.close()
        result: T = net.result
        return result


class _Job:
    def __init__(self, net: Net, links: dict[str, Link], transcript: Transcript) -> None:
        self._net = net
        self._links = links
        self._transcript = transcript
        self._farewell = records.encode(Step(VERSION, net.job, 0, close=True))
        self.lines = Lines({party: link for party, link in links.items() if link.is_remote}, self._farewell)
        self._mail: defaultdict[str, list[Envelope]] = defaultdict(list)
        self._steps: Counter[str] = Counter()
        self._done: set[str] = set()
        self._silent_rounds = 0

    def play(self, side: Coroutine[Any, Any, Any]) -> None:
        while True:
            checkpoint()
            sent = self._net.advance(side, self._mail.pop(HOST, []))
            self._enter(HOST, sent)
            self._mail_out(sent)
            waiting = [guest for guest in self._net.roster.guests if guest not in self._done]
            if self._net.finished and not waiting:
                return
            # After one round without mail, a party may only have paused to flush; after more, all are stuck.
            self._silent_rounds += 1
            if self._silent_rounds > 3:
                raise PartyError(f"The job stalled waiting for {', '.join(waiting) or HOST}. Run it again.")
            self._round([party for party in self._links if party in self._mail] or waiting)

    def close(self) -> None:
        unfinished = self._steps.keys() - self._done
        self.lines.hang_up(unfinished)
        for party in unfinished:
            if not self._links[party].is_remote:
                with suppress(VflError):
                    self._links[party].call(self._farewell)

    def _round(self, parties: list[str]) -> None:
        self._transcript.rounds += 1
        requests = {party: self._request(party) for party in parties}
        # Remote parties work at the same time. Local ones take turns, each on all cores.
        remote = [party for party in parties if self._links[party].is_remote]
        for party in remote:
            self.lines.send(party, requests.pop(party))
        replies = {party: self._read(party, self._call(party, requests.pop(party))) for party in list(requests)}
        replies |= {party: self._read(party, reply) for party, reply in self.lines.replies(len(remote))}
        for party in parties:
            self._transcript.charge(party, replies[party].cpu_seconds, replies[party].memory_bytes)
            self._mail_out(replies[party].mail)

    def _request(self, party: str) -> bytes:
        number = self._steps[party]
        self._steps[party] += 1
        opening = None if number else Opening(party, self._net.roster)
        return records.encode(Step(VERSION, self._net.job, number, self._mail.pop(party, []), opening))

    def _call(self, party: str, request: bytes) -> bytes:
        try:
            return self._links[party].call(request)
        except PartyError as error:
            raise PartyError(f"{title(party)} failed: {error}") from error

    def _read(self, party: str, encoded: bytes) -> Reply:
        self.lines.raise_failure()  # It may have interrupted this party's work, which then looks like a refusal.
        try:
            reply = records.decode(encoded, Reply)
        except MessageError as error:
            raise PartyError(f"{title(party)} failed: {error}") from error
        if reply.error:
            kind, reason = reply.error
            raise ERRORS.get(kind, PartyError)(f"{title(party)} refused: {reason[:_LONGEST_REASON]}")
        self._enter(party, reply.mail)
        if reply.finished:
            self._done.add(party)
        return reply

    def _enter(self, sender: str, mail: list[Envelope]) -> None:
        for envelope in mail:
            if envelope.sender != sender or envelope.receiver not in (HOST, *self._links):
                raise PartyError(f"'{sender}' sent a wrongly addressed message.")
            self._transcript.enter(envelope)
            self._silent_rounds = 0

    def _mail_out(self, mail: list[Envelope]) -> None:
        for envelope in mail:
            self._mail[envelope.receiver].append(envelope)
