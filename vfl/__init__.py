"""Vertical federated learning: one model from several organisations' columns, without sharing them."""

from typing import TYPE_CHECKING, Any

from vfl.errors import CancelledError, InputError, PartyError, PolicyError, VflError
from vfl.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from vfl.network.server import Server
    from vfl.project import Project

__all__ = ["CancelledError", "InputError", "PartyError", "PolicyError", "Project", "Server", "VflError", "__version__"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that `vfl --help` and worker processes start without pandas.
    if name == "Project":
        from vfl.project import Project

        return Project
    if name == "Server":
        import vfl.project  # noqa: F401 - defines every task, service and model half that a host may ask for.
        from vfl.network.server import Server

        return Server
    raise AttributeError(name)
