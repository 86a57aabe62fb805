"""An append-only log in which each entry's seal is a hash of the entry and of the seal before it."""

import hashlib
from dataclasses import dataclass

from vfl.records import Record
from vfl.store.database import Transaction

_LOG, _HEAD = "ledger", "ledger/head"


class Link(Record, frozen=True):
    body: bytes  # Kept encoded, so that a seal never depends on how a later version writes records.
    seal: str


class Head(Record, frozen=True, eq=True):
    """Where the chain ends. Without it, removing the last entries would leave a valid chain."""

    length: int = 0
    seal: str = ""


@dataclass(frozen=True)
class Chain:
    links: list[Link]  # Up to the first fault.
    fault: str | None


def read(transaction: Transaction) -> Chain:
    links, previous = transaction.entries(_LOG, Link), ""
    for place, link in enumerate(links):
        if link.seal != _seal(previous, link.body):
            return Chain(links[:place], f"Entry {place + 1} of the ledger was edited, moved or removed.")
        previous = link.seal
    head = transaction.get(_HEAD, Head) or Head()
    if head == Head(len(links), previous):
        return Chain(links, None)
    if head.length > len(links):
        return Chain(links, f"Entry {len(links) + 1} of the ledger was removed.")
    intact = head.length if head.length < len(links) else max(0, head.length - 1)
    return Chain(links[:intact], f"Entry {intact + 1} of the ledger was added or rewritten by something else.")


def append(transaction: Transaction, body: bytes) -> None:
    head = transaction.get(_HEAD, Head) or Head()
    link = Link(body, _seal(head.seal, body))
    transaction.append(_LOG, link)
    transaction.put(_HEAD, Head(head.length + 1, link.seal))


def _seal(previous: str, body: bytes) -> str:
    return hashlib.sha256(previous.encode() + body).hexdigest()
