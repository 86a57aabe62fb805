"""Private set intersection: which customers the host and the guests have in common.

The host learns which of its ids each guest holds; a guest learns only the ids that every party holds.

The host and a guest agree on a fresh key that the collaborator never sees, and send it their ids' keyed tags, sorted.
The collaborator matches tags that it cannot reverse. Without a collaborator, `curve_matching` does that part.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.crypto.randomness import new_seed
from vfl.data.split import keyed_tags
from vfl.errors import MessageError
from vfl.federation.cohort import locate
from vfl.federation.collaborator import Service
from vfl.federation.curve_matching import match_guest, match_host
from vfl.federation.messages import COLLABORATOR, HOST, Message, Release
from vfl.federation.net import Net
from vfl.store.files import Vault


class TagKey(Message, frozen=True):
    release: ClassVar[Release] = Release.KEYS
    key: bytes


class GuestTags(Message, frozen=True):
    release: ClassVar[Release] = Release.ID_TAGS
    tags: np.ndarray


class HostTags(Service, frozen=True):
    release: ClassVar[Release] = Release.ID_TAGS
    guest: str
    tags: np.ndarray

    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        theirs = await net.receive(self.guest, GuestTags)
        net.send(sender, Places(locate(self.tags, theirs.tags).astype(np.int32)))


class Places(Message, frozen=True):
    """Places in a guest's sorted tags; -1 where there is no match."""

    release: ClassVar[Release] = Release.ROWS
    places: np.ndarray


@dataclass(frozen=True)
class Overlap:
    held: dict[str, np.ndarray]  # For each guest, which of the host's ids it holds.
    rows: np.ndarray  # The host's positions of the ids that all hold, in the order that all now share.


async def align_host(net: Net, digests: np.ndarray) -> Overlap:
    """`digests` must be distinct."""
    places = await (_match_at_collaborator if net.roster.has_collaborator else match_host)(net, digests)
    held = {guest: found >= 0 for guest, found in places.items()}
    rows = np.flatnonzero(np.logical_and.reduce([np.ones(len(digests), bool), *held.values()]))
    # Digest order says nothing about the host's file, which may be sorted by its label.
    rows = rows[np.argsort(digests[rows, 0])]
    for guest, found in places.items():
        net.send(guest, Places(found[rows]))
    return Overlap(held, rows)


async def align_guest(net: Net, digests: np.ndarray) -> np.ndarray:
    """The guest's positions of the common ids, in the shared order."""
    if net.roster.has_collaborator:
        tags, order = _sorted_tags(digests, (await net.receive(HOST, TagKey)).key)
        net.send(COLLABORATOR, GuestTags(tags))
    else:
        order = await match_guest(net, digests, net.memory["vault"])
    places = (await net.receive(HOST, Places)).places
    if places.dtype.kind != "i" or places.ndim != 1 or ((places < 0) | (places >= len(order))).any():
        raise MessageError("The host named rows that do not exist.")
    positions: np.ndarray = order[places]
    return positions


async def _match_at_collaborator(net: Net, digests: np.ndarray) -> dict[str, np.ndarray]:
    places = {guest: np.empty(len(digests), np.int32) for guest in net.roster.guests}
    orders = {}
    for guest in net.roster.guests:
        key = new_seed()
        net.send(guest, TagKey(key))
        tags, orders[guest] = _sorted_tags(digests, key)
        net.send(COLLABORATOR, HostTags(guest, tags))
    for guest, order in orders.items():
        places[guest][order] = (await net.receive(COLLABORATOR, Places)).places
    return places


def _sorted_tags(digests: np.ndarray, key: bytes) -> tuple[np.ndarray, np.ndarray]:
    tags = keyed_tags(digests, key)
    order = np.argsort(tags[:, 0])
    return tags.take(order, axis=0), order
