"""What parties say to each other. Each protocol defines its own messages on these bases."""

from enum import StrEnum
from typing import ClassVar

from vfl.records import Record, Variant

HOST = "host"
COLLABORATOR = "collaborator"


def title(party: str) -> str:
    """How a sentence about a guest or the collaborator begins."""
    return "The collaborator" if party == COLLABORATOR else f"Guest '{party}'"


class Release(StrEnum):
    """What a message discloses to its receiver. The sender's policy may refuse it; the transcript records it."""

    SETTINGS = "settings"
    KEYS = "keys"
    ID_TAGS = "id tags"
    ROWS = "row choice"
    CIPHERTEXT = "ciphertext"
    MASKED = "masked"
    GROUP_SUMS = "group sums"
    GRADIENTS = "gradients"
    NOISED = "noised updates"
    SPLITS = "splits"
    LOSS = "loss"
    SCORES = "scores"
    EMBEDDINGS = "embeddings"
    COMPONENTS = "components"


MEANINGS = {
    Release.SETTINGS: "Sizes, options and anonymous column ids",
    Release.KEYS: "Public keys, and seeds for masks",
    Release.ID_TAGS: "Scrambled ids that the receiver cannot reverse",
    Release.ROWS: "Which common customers take part",
    Release.CIPHERTEXT: "Encrypted numbers that the receiver cannot read",
    Release.MASKED: "Numbers hidden under a random mask",
    Release.GROUP_SUMS: "Counts and sums over groups of customers",
    Release.GRADIENTS: "The receiver's own gradient, summed over all training rows",
    Release.NOISED: "Model updates with privacy noise added",
    Release.SPLITS: "A tree's chosen split, to the party that owns the column",
    Release.LOSS: "Totals that measure or steer a training round",
    Release.SCORES: "One rounded score for each customer",
    Release.EMBEDDINGS: "A learned summary of each customer (needs permission)",
    Release.COMPONENTS: "Component scores of each customer (needs permission)",
}
UNREADABLE = frozenset({Release.CIPHERTEXT, Release.MASKED, Release.ID_TAGS})
EXACT = frozenset({Release.GROUP_SUMS, Release.GRADIENTS, Release.SPLITS, Release.LOSS, Release.SCORES})  # No formal ε.


class Message(Variant, frozen=True):
    release: ClassVar[Release]


class Envelope(Record, frozen=True):
    """A message in transit. The host relays it, and can read `body` only if it is the sender or the receiver."""

    sender: str
    receiver: str
    name: str
    release: Release
    body: bytes


class Roster(Record, frozen=True):
    """Who takes part in a job, with the public key of everyone but the host."""

    guests: tuple[str, ...]
    keys: dict[str, bytes]

    @property
    def parties(self) -> tuple[str, ...]:
        """Everyone who holds data."""
        return (HOST, *self.guests)

    @property
    def has_collaborator(self) -> bool:
        return COLLABORATOR in self.keys
