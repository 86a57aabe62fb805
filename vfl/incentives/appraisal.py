"""Coalition losses of a model that is no sum of parts: the parties run it together on the validation rows.

Such a model may lean on one of two identical guests by chance. So guests also send a fingerprint of their tables, under
a key that the host never sees. It learns from them only whether two guests hold the very same values.
"""

import hashlib
import hmac
from typing import ClassVar

import numpy as np
import pandas as pd

from vfl.crypto.randomness import new_seed
from vfl.errors import PolicyError
from vfl.federation.cohort import Cohort
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.incentives.shapley import Coalition
from vfl.models.fitting import Half, saved_half

ABSENCE = "The trained model gets an absent guest's typical answers instead of those for the customer."


class FingerprintKey(Message, frozen=True):
    release: ClassVar[Release] = Release.KEYS
    key: bytes


class Fingerprint(Message, frozen=True):
    release: ClassVar[Release] = Release.MASKED
    tag: bytes


class Appraise(Task, frozen=True):
    """The rows are always all validation rows, so no request can single a customer out."""

    run: str
    coalitions: list[Coalition]

    async def host(
        self, net: Net, half: Half, cohort: Cohort, targets: np.ndarray
    ) -> tuple[list[float], dict[str, str]]:
        """Each coalition's mean loss and, for each guest, the first one that holds the same table."""
        losses = await half.coalition_losses(net, cohort.frame(cohort.validation_rows), targets, self.coalitions)
        assert losses is not None
        first: dict[bytes, str] = {}
        tags = await net.gather(Fingerprint)
        return losses.tolist(), {guest: first.setdefault(sent.tag, guest) for guest, sent in tags.items()}

    async def guest(self, net: Net, guest: Guest) -> None:
        half, cohort = saved_half(guest, self.dataset, self.run), guest.cohort(self.dataset)
        if len(cohort.validation_rows) < guest.policy.min_group:
            raise PolicyError(f"It needs at least {guest.policy.min_group} validation rows. Load more customers.")
        features = cohort.frame(cohort.validation_rows)
        await half.coalition_losses(net, features[half.names()], None, self.coalitions)
        table = features[[column.name for column in cohort.columns.values()]]
        net.send(HOST, Fingerprint(hmac.digest(await _key_among_guests(net), _digest(table), "sha256")))


async def _key_among_guests(net: Net) -> bytes:
    leader, *followers = net.roster.guests
    if net.me != leader:
        return (await net.receive(leader, FingerprintKey)).key
    key = new_seed()
    for follower in followers:
        net.send(follower, FingerprintKey(key))
    return key


def _digest(table: pd.DataFrame) -> bytes:
    """The same whatever the names and the order of the columns."""
    hashes = (pd.util.hash_pandas_object(column, index=False).to_numpy() for _, column in table.items())
    return b"".join(sorted(hashlib.sha256(values.tobytes()).digest() for values in hashes))
