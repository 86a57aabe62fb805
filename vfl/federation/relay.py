"""The host's end of the links: it runs its own side of a job and carries everyone's mail, a round at a time."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

from vfl import records
from vfl.crypto.identity import Identity
from vfl.errors import MessageError, PartyError, VflError
from vfl.federation.endpoint import ERRORS, Link, Opening, Reply, Step
from vfl.federation.messages import COLLABORATOR, HOST, Envelope, Message, Roster
from vfl.federation.net import Net
from vfl.federation.transcript import Transcript
from vfl.progress import checkpoint
from vfl.version import VERSION

T = TypeVar("T")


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
        with ThreadPoolExecutor(len(links) + 1) as callers:
            job = _Job(net, links, self.transcript, callers)
            try:
                job.play(side)
            finally:
                side.close()
                job.close()
        result: T = net.result
        return result


class _Job:
    def __init__(self, net: Net, links: dict[str, Link], transcript: Transcript, callers: ThreadPoolExecutor) -> None:
        self._net = net
        self._links = links
        self._transcript = transcript
        self._callers = callers
        self._mail: defaultdict[str, list[Envelope]] = defaultdict(list)
        self._steps: Counter[str] = Counter()
        self._done: set[str] = set()

    def play(self, side: Coroutine[Any, Any, Any]) -> None:
        silent_rounds = 0
        while True:
            checkpoint()
            self._post(HOST, self._net.advance(side, self._mail.pop(HOST, [])))
            waiting = [guest for guest in self._net.roster.guests if guest not in self._done]
            if self._net.finished and not waiting:
                return
            # With no mail about, a party may only have paused to flush; twice running, all are stuck.
            silent_rounds = 0 if self._mail else silent_rounds + 1
            if silent_rounds > 2:
                raise PartyError(f"The job stalled waiting for {', '.join(waiting) or HOST}. Run it again.")
            self._round([party for party in self._links if party in self._mail] or waiting)

    def close(self) -> None:
        farewell = records.encode(Step(VERSION, self._net.job, 0, close=True))
        for party in self._steps.keys() - self._done:
            with suppress(VflError):
                self._links[party].call(farewell)

    def _round(self, parties: list[str]) -> None:
        self._transcript.rounds += 1
        requests = {party: self._request(party) for party in parties}
        # Remote parties work at the same time. Local ones take turns, each on all cores.
        calls: dict[str, Future[Reply]] = {
            party: self._callers.submit(copy_context().run, self._call, party, requests.pop(party))
            for party in parties
            if self._links[party].is_remote
        }
        for party in sorted(parties, key=calls.__contains__):
            reply = calls[party].result() if party in calls else self._call(party, requests.pop(party))
            self._transcript.charge(party, reply.cpu_seconds, reply.memory_bytes)
            self._post(party, reply.mail)
            if reply.finished:
                self._done.add(party)

    def _request(self, party: str) -> bytes:
        number = self._steps[party]
        self._steps[party] += 1
        opening = None if number else Opening(party, self._net.roster)
        return records.encode(Step(VERSION, self._net.job, number, self._mail.pop(party, []), opening))

    def _call(self, party: str, request: bytes) -> Reply:
        who = "The collaborator" if party == COLLABORATOR else f"Guest '{party}'"
        try:
            reply = records.decode(self._links[party].call(request), Reply)
        except (PartyError, MessageError) as error:
            self._done.add(party)
            raise PartyError(f"{who} failed: {error}") from error
        if reply.error:
            kind, reason = reply.error
            raise ERRORS.get(kind, PartyError)(f"{who} refused: {reason}")
        return reply

    def _post(self, sender: str, mail: list[Envelope]) -> None:
        for envelope in mail:
            if envelope.sender != sender or envelope.receiver not in (HOST, *self._links):
                raise PartyError(f"'{sender}' sent a wrongly addressed message.")
            self._transcript.enter(envelope)
            self._mail[envelope.receiver].append(envelope)
