"""Who the project's other parties are, and whether they answer."""

from concurrent.futures import ThreadPoolExecutor

from vfl.data.tables import Source
from vfl.errors import InputError
from vfl.federation.messages import COLLABORATOR
from vfl.network.contacts import Listed, required_reference, resolve
from vfl.network.wire import Role
from vfl.project.base import Workspace
from vfl.project.parties import GREETING_SECONDS, Connection, Place

_PATIENCE_SECONDS = 3.0


class Connections(Workspace):
    @property
    def remote_parties(self) -> list[str]:
        """The names of the parties that run on their own machines. None is contacted."""
        return [name for name, place in self._places().items() if self._data().parties.is_remote(place)]

    def connections(self) -> list[Connection]:
        """Ask every party whether it is there. This also works while a job runs."""
        parties, places = self._data().parties, self._places()
        with ThreadPoolExecutor(len(places)) as callers:
            return list(callers.map(lambda name: parties.connection(places[name], name, _PATIENCE_SECONDS), places))

    def greet(self, invitation: Source | Listed) -> tuple[Role, str]:
        """Try an invitation before loading. Return whose it is and the address that answered."""
        from vfl.network.link import RemoteLink

        link = RemoteLink(resolve(required_reference(invitation), only_listed=self.only_listed))
        return link.greet(GREETING_SECONDS).role, str(link.address)

    def reconnect(self, name: str, invitation: Source | Listed) -> None:
        """Use a new invitation from the same party, which has moved or replaced the old one. All runs stay usable."""
        if name not in self.remote_parties:
            remote = ", ".join(self.remote_parties) or "none"
            raise InputError(f"No remote party is called {name[:40]!r}. The remote parties are: {remote}.")
        with self._exclusive():
            self._data().parties.add_remote(self._places()[name], name, required_reference(invitation))

    def _places(self) -> dict[str, Place]:
        dataset = self.dataset
        places: dict[str, Place] = {guest.name: place for place, guest in enumerate(dataset.guests)}
        return places | ({COLLABORATOR: None} if dataset.has_collaborator else {})
