"""Matching ids without a collaborator, by elliptic-curve Diffie–Hellman.

1. The host sends its ids as curve points, under a fresh blinding factor.
2. A guest multiplies them by its key, and returns them with the sorted tags of its own ids under that key.
3. The host takes the blinding off, which gives its ids' tags, and finds them among the guest's.

A guest keeps its key and tags for as long as its ids stay the same, so a later lookup costs only the ids looked up.
When they change it draws a new key: two lists under one key would show the host who joined and who left.
"""

from collections import deque
from collections.abc import Callable
from hashlib import sha256
from typing import ClassVar

import numpy as np

from vfl import workers
from vfl.crypto import curve
from vfl.errors import MessageError
from vfl.federation.cohort import locate
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.records import Record
from vfl.store.files import Vault

_IDS_A_CALL = 2_000

# The latest lists that this process has been sent, by fingerprint, so that a guest need not send one again.
_received: deque[tuple[bytes, np.ndarray]] = deque(maxlen=8)


class BlindedIds(Message, frozen=True):
    release: ClassVar[Release] = Release.ID_TAGS
    points: bytes


class KeyedIds(Message, frozen=True):
    release: ClassVar[Release] = Release.ID_TAGS
    points: bytes
    fingerprint: bytes  # Of the guest's list of tags.


class ListWanted(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    wanted: bool


class TagList(Message, frozen=True):
    release: ClassVar[Release] = Release.ID_TAGS
    tags: np.ndarray


class _Listing(Record, frozen=True):
    ids_fingerprint: bytes
    key: bytes
    fingerprint: bytes
    tags: np.ndarray
    order: np.ndarray


async def match_host(net: Net, digests: np.ndarray) -> dict[str, np.ndarray]:
    """For each guest, the place of each of the host's ids in that guest's sorted tags, or -1."""
    if not net.roster.guests:
        return {}
    blinding = curve.new_scalar()
    blinded = _on_all_cores(curve.blind, blinding, digests.tobytes(), curve.DIGEST_BYTES)
    net.broadcast(BlindedIds(blinded))
    answers, lists = await net.gather(KeyedIds), dict(_received.copy())
    wanted = [guest for guest, answer in answers.items() if answer.fingerprint not in lists]
    for guest in answers:
        net.send(guest, ListWanted(guest in wanted))
    for guest in wanted:
        tags = (await net.receive(guest, TagList)).tags
        if tags.dtype != np.uint64 or tags.shape[1:] != (2,) or _fingerprint(tags) != answers[guest].fingerprint:
            raise MessageError(f"'{guest}' sent a damaged list of scrambled ids.")
        lists[answers[guest].fingerprint] = tags
        _received.append((answers[guest].fingerprint, tags))
    places = {}
    for guest, answer in answers.items():
        if len(answer.points) != len(blinded):
            raise MessageError(f"'{guest}' returned the wrong number of scrambled ids.")
        own = _on_all_cores(curve.tags_of_points, curve.inverse(blinding), answer.points, curve.POINT_BYTES)
        places[guest] = locate(_as_tags(own), lists[answer.fingerprint]).astype(np.int32)
    return places


async def match_guest(net: Net, digests: np.ndarray, vault: Vault) -> np.ndarray:
    """The guest's positions in the order of its sorted tags."""
    listing = _listing(digests, vault)
    points = (await net.receive(HOST, BlindedIds)).points
    net.send(HOST, KeyedIds(_on_all_cores(curve.multiply, listing.key, points, curve.POINT_BYTES), listing.fingerprint))
    if (await net.receive(HOST, ListWanted)).wanted:
        net.send(HOST, TagList(listing.tags))
    return listing.order


def _listing(digests: np.ndarray, vault: Vault) -> _Listing:
    listing, ids_fingerprint = vault.get("id-tags", _Listing), _fingerprint(digests)
    if listing is None or listing.ids_fingerprint != ids_fingerprint:
        key = curve.new_scalar()
        tags = _as_tags(_on_all_cores(curve.tags_of_digests, key, digests.tobytes(), curve.DIGEST_BYTES))
        order = np.argsort(tags[:, 0])
        tags = tags.take(order, axis=0)
        listing = _Listing(ids_fingerprint, key, _fingerprint(tags), tags, order)
        vault.put("id-tags", listing)
    return listing


def _on_all_cores(function: Callable[[bytes, bytes], bytes], scalar: bytes, items: bytes, item_bytes: int) -> bytes:
    size = _IDS_A_CALL * item_bytes
    if len(items) <= size:
        return function(scalar, items)
    calls = ((scalar, items[start : start + size]) for start in range(0, len(items), size))
    return b"".join(workers.in_processes(function, calls))


def _as_tags(data: bytes) -> np.ndarray:
    return np.frombuffer(data, "<u8").reshape(-1, 2)


def _fingerprint(values: np.ndarray) -> bytes:
    return sha256(np.ascontiguousarray(values).data).digest()
