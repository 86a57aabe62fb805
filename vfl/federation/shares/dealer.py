"""The collaborator as a dealer, and each party's dealings with it. It is told shapes, and is sent nothing else.

Every deal is between the host and one guest. The guest draws all of its part from a seed; the host gets a correction.
"""

from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np

from vfl.crypto.randomness import new_seed
from vfl.crypto.recipes import AnyRecipe, Masks, Source
from vfl.errors import InputError, MessageError
from vfl.federation.collaborator import Service
from vfl.federation.messages import COLLABORATOR, HOST, Message, Release
from vfl.federation.net import Net
from vfl.store.files import Vault

MOST_DEALT_BYTES = 1 << 30

_MOST_AHEAD_BYTES = 48 << 20

Order = tuple[str, AnyRecipe]  # The guest that the deal is with, and what to deal.


class MaskSeed(Message, frozen=True):
    release: ClassVar[Release] = Release.KEYS
    seed: bytes


class Corrections(Message, frozen=True):
    release: ClassVar[Release] = Release.MASKED
    arrays: list[np.ndarray]


class Enrol(Service, frozen=True):
    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        if sender != HOST or "sources" in net.memory:
            raise MessageError("Only the host asks for seeds, and once in a job.")
        seeds = {party: new_seed() for party in net.roster.parties}
        net.memory["sources"] = {party: Source(seed) for party, seed in seeds.items()}
        for party, seed in seeds.items():
            net.send(party, MaskSeed(seed))


class Deal(Service, frozen=True):
    orders: list[Order]

    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        sources = net.memory.get("sources")
        if sender != HOST or not sources or any(guest not in net.roster.guests for guest, _ in self.orders):
            raise MessageError("Only the host orders deals, with guests that have their seeds.")
        try:
            if sum(recipe.size() for _, recipe in self.orders) > MOST_DEALT_BYTES:
                raise InputError("This job needs too much randomness at once. Use fewer rows, columns or classes.")
            shares = [recipe.first_share(sources[HOST], sources[guest]) for guest, recipe in self.orders]
        except ValueError as error:
            raise MessageError("The shapes of a deal do not match.") from error
        net.send(HOST, Corrections(shares))


def need_collaborator(net: Net) -> None:
    if not net.roster.has_collaborator:
        raise InputError(
            "Secret sharing needs a collaborator to deal its masks, and this federation has none. "
            "Add a collaborator, or use logistic or linear regression under Paillier."
        )


class Dealings:
    """One party's account with the dealer. Deals are collected in the order in which they were ordered."""

    def __init__(self, net: Net, seed: bytes) -> None:
        self.source = Source(seed)
        self.matrices = 0
        self._net = net
        self._arrived: deque[np.ndarray] = deque()
        self._ahead: deque[Order] = deque()
        self._routines: dict[Hashable, list[Order]] = {}
        self._recording: list[Order] | None = None

    @classmethod
    async def of(cls, net: Net) -> "Dealings":
        if "dealings" not in net.memory:
            need_collaborator(net)
            if net.is_host:
                net.send(COLLABORATOR, Enrol())
            net.memory["dealings"] = cls(net, (await net.receive(COLLABORATOR, MaskSeed)).seed)
        dealings: Dealings = net.memory["dealings"]
        return dealings

    def order(self, guest: str, recipe: AnyRecipe) -> Masks:
        """This party's masks, at once. The request travels in the same round as whatever they hide."""
        if self._net.is_host:
            if self._recording is not None:
                self._recording.append((guest, recipe))
            if not self._ahead:
                self._net.send(COLLABORATOR, Deal([(guest, recipe)]))
            elif self._ahead.popleft() != (guest, recipe):
                raise RuntimeError("A routine changed its deals.")
        return recipe.masks(self.source.masks, first=self._net.is_host)

    async def collect(self, recipe: AnyRecipe) -> np.ndarray:
        """This party's share of the derived array."""
        if not self._net.is_host:
            return recipe.second_share(self.source)
        if not self._arrived:
            self._arrived.extend((await self._net.receive(COLLABORATOR, Corrections)).arrays)
        return self._arrived.popleft()

    @contextmanager
    def routine(self, name: Hashable) -> Iterator[None]:
        """Mark steps that make the same deals every time, so that from the second time all are ordered at the start.

        With no dealer to wait for, two openings fit in each round trip.
        """
        known = self._routines.get(name)
        if known is None:
            self._recording = self._routines[name] = []
        elif known and sum(recipe.size() for _, recipe in known) <= _MOST_AHEAD_BYTES:
            self._net.send(COLLABORATOR, Deal(known))
            self._ahead.extend(known)
        yield
        self._recording = None
        if self._ahead:
            raise RuntimeError("A routine left deals unused.")
