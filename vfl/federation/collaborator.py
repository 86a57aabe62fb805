"""The party without data. It answers requests, and never learns which protocol they belong to."""

from typing import ClassVar

from vfl.crypto.identity import Identity
from vfl.federation.messages import Message, Release
from vfl.federation.net import Net
from vfl.store.files import Vault


class Service(Message, frozen=True):
    """A request to the collaborator. Each one is defined beside the protocol that sends it."""

    release: ClassVar[Release] = Release.SETTINGS

    async def serve(self, net: Net, sender: str, vault: Vault) -> None:
        raise NotImplementedError


class Collaborator:
    def __init__(self, vault: Vault, identity: Identity | None = None) -> None:
        self.vault = vault
        self.identity = identity or Identity()

    def permit(self, release: Release) -> None:
        """It owns nothing to protect."""

    def held_bytes(self) -> int:
        return 0

    def admit(self, request: Service, net: Net) -> None:
        """A collaborator that serves real organisations refuses some rosters here."""

    async def play(self, net: Net) -> None:
        while True:
            sender = await net.next_sender(Service)
            request = await net.receive(sender, Service)
            self.admit(request, net)
            await request.serve(net, sender, self.vault)
