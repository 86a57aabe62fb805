"""Sums over all parties, in which the host learns the total and no single guest's part."""

from typing import ClassVar

import numpy as np

from vfl.crypto.randomness import Stream, new_seed
from vfl.errors import InputError
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net


class NeighbourSeed(Message, frozen=True):
    release: ClassVar[Release] = Release.KEYS
    seed: bytes


class PartOfTotal(Message, frozen=True):
    release: ClassVar[Release] = Release.LOSS
    masked: np.ndarray


async def total_at_host(net: Net, values: np.ndarray, fraction_bits: int = 44) -> np.ndarray | None:
    """Every party calls this with an array of one shape. The host gets the sum; guests get None."""
    if not np.all(np.abs(values) < 2.0 ** (62 - fraction_bits) / len(net.roster.parties)):
        raise InputError("Training diverged. Lower the learning rate, or leave it unset.")
    fixed = np.rint(values * 2.0**fraction_bits).astype(np.int64).view(np.uint64)
    if net.is_host:
        for part in (await net.gather(PartOfTotal)).values():
            fixed = fixed + part.masked
        return np.asarray(fixed.view(np.int64) / 2.0**fraction_bits)
    if len(net.roster.guests) > 1:
        added, subtracted = await _ring_streams(net)
        fixed = fixed + added.draw(fixed.shape) - subtracted.draw(fixed.shape)
    net.send(HOST, PartOfTotal(fixed))
    return None


async def _ring_streams(net: Net) -> tuple[Stream, Stream]:
    """Each guest adds a mask that the next one subtracts."""
    if "ring" not in net.memory:
        guests, seed = net.roster.guests, new_seed()
        place = guests.index(net.me)
        net.send(guests[(place + 1) % len(guests)], NeighbourSeed(seed))
        previous = await net.receive(guests[place - 1], NeighbourSeed)
        net.memory["ring"] = Stream(seed), Stream(previous.seed)
    streams: tuple[Stream, Stream] = net.memory["ring"]
    return streams
