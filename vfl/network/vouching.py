"""How guests know that their partners are real: the collaborator, which they pin, knows each guest's card.

The host and the first guest hold the shares of everyone's data, so a host that made up a guest would hold both halves.
The collaborator therefore deals for several guests only if it knows them all. Its sealed mail opens only under the
roster that it checked, and no guest starts on shares before that mail arrives.
"""

from collections.abc import Collection
from typing import ClassVar

from vfl.crypto.identity import Identity
from vfl.errors import PolicyError
from vfl.federation.alignment import HostTags
from vfl.federation.collaborator import Collaborator, Service
from vfl.federation.messages import COLLABORATOR, Message, Release
from vfl.federation.net import Net
from vfl.federation.paillier.keys import Decrypt, KeyRequest
from vfl.store.files import Vault


class Strangers(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    guests: list[str]


class WhoIsUnknown(Service, frozen=True):
    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        net.send(sender, Strangers(net.memory.get("strangers", [])))


# In these, a made-up guest shows the host no more than further columns of its own would.
_SAFE_WITH_STRANGERS = (WhoIsUnknown, HostTags, KeyRequest, Decrypt)


class VouchingCollaborator(Collaborator):
    def __init__(self, vault: Vault, identity: Identity, known: Collection[bytes]) -> None:
        super().__init__(vault, identity)
        self._known = known

    async def play(self, net: Net) -> None:
        guests, keys = net.roster.guests, net.roster.keys
        net.memory["strangers"] = [guest for guest in guests if keys[guest] not in self._known and len(guests) > 1]
        await super().play(net)

    def admit(self, request: Service, net: Net) -> None:
        if net.memory["strangers"] and not isinstance(request, _SAFE_WITH_STRANGERS):
            raise PolicyError(f"It {explain(net.memory['strangers'])}")


async def strangers(net: Net) -> list[str]:
    """At the host: the guests that keep this roster from using shares."""
    net.send(COLLABORATOR, WhoIsUnknown())
    return (await net.receive(COLLABORATOR, Strangers)).guests


def explain(unknown: list[str]) -> str:
    names = ", ".join(f"'{guest[:40]}'" for guest in unknown)
    return (
        f"cannot vouch for {names}, and secret sharing among several guests is safe only if none of them is the host "
        "in disguise. Paillier works without this. For shares, each guest must run its own server, and the "
        "collaborator must be started with --guest and that guest's card."
    )
