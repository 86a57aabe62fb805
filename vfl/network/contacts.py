"""From what a user gives for a remote party to a link, and which parties this process may contact at all.

A reference is an invitation, or the name of one in the operator's list: a folder of NAME.invitation files. A project
keeps only the name of a listed party, so its users never hold that secret.
"""

import os
import threading
from dataclasses import dataclass
from pathlib import Path

from vfl.data.files import Upload
from vfl.errors import InputError
from vfl.network.invitations import SUFFIX, Invitation

LIST_SETTING = "VFL_PARTNERS"

_LISTED = "listed:"
_MOST_FILE_BYTES = 4096
_only_listed = threading.Event()


@dataclass(frozen=True)
class Listed:
    """A party from the operator's list."""

    name: str


def allow_only_listed() -> None:
    """From now on this process contacts no other party, whatever a user or a project's files say."""
    _only_listed.set()


def only_listed() -> bool:
    return _only_listed.is_set()


def listed() -> dict[str, Path]:
    folder = os.environ.get(LIST_SETTING)
    return {path.stem: path for path in sorted(Path(folder).glob(f"*{SUFFIX}"))} if folder else {}


def reference_in(source: object) -> str | None:
    """The reference that `source` gives, or None if it is a table."""
    if isinstance(source, Listed):
        return _LISTED + source.name
    if isinstance(source, Upload) and source.name.lower().endswith(SUFFIX):
        return _invitation_text(source.data[:_MOST_FILE_BYTES].decode("utf-8-sig", "replace"))
    if isinstance(source, str) and ("://" in source or "vfl-card:" in source):
        return _invitation_text(source)
    if isinstance(source, str | Path) and Path(source).suffix.lower() == SUFFIX:
        _refuse_unlisted()
        return _read(Path(source).expanduser()).reveal()
    return None


def resolve(reference: str) -> Invitation:
    if not reference.startswith(_LISTED):
        _refuse_unlisted()
        return Invitation.parse(reference)
    if (path := listed().get(reference.removeprefix(_LISTED))) is None:
        raise InputError("It is not among the partners that this site's operator has listed.")
    return _read(path)


def _invitation_text(text: str) -> str:
    return Invitation.parse(text).reveal()


def _read(path: Path) -> Invitation:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return Invitation.parse(file.read(_MOST_FILE_BYTES))
    except OSError as error:
        raise InputError(f"The invitation file {path.name} cannot be read: {error.strerror}.") from None


def _refuse_unlisted() -> None:
    if only_listed():
        raise InputError(
            "This site connects only to partners that its operator has listed. Run vfl yourself for others."
        )
