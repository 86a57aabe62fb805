"""From what a user gives for a remote party to its invitation.

A reference is an invitation, or the name of one in the operator's list: a folder of NAME.invitation files. A project
keeps only the name of a listed party, so its users never hold that secret.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from vfl.data.files import Upload
from vfl.errors import InputError
from vfl.network.invitations import SUFFIX, Invitation

LIST_SETTING = "VFL_PARTNERS"

_LISTED = "listed:"
_MOST_FILE_BYTES = 4096


@dataclass(frozen=True)
class Listed:
    """A party from the operator's list."""

    name: str


def listed() -> dict[str, Path]:
    folder = os.environ.get(LIST_SETTING)
    return {path.stem: path for path in sorted(Path(folder).expanduser().glob(f"*{SUFFIX}"))} if folder else {}


def reference_in(source: object) -> str | None:
    """The reference that `source` gives, or None if it is a table."""
    if isinstance(source, Listed):
        return _LISTED + source.name
    if isinstance(source, Upload) and source.name.lower().endswith(SUFFIX):
        return _parse_file(source.data).reveal()
    if isinstance(source, str) and ("://" in source or "vfl-card:" in source):
        return Invitation.parse(source).reveal()
    if isinstance(source, str | Path) and Path(source).suffix.lower() == SUFFIX:
        return _read(Path(source).expanduser()).reveal()
    return None


def required_reference(source: object) -> str:
    if (reference := reference_in(source)) is None:
        raise InputError("Give an invitation: the text that starts with vfl://, or a .invitation file.")
    return reference


def resolve(reference: str, *, only_listed: bool) -> Invitation:
    """Every connection starts here, so `only_listed` holds whatever a user or a project's files say."""
    if reference.startswith(_LISTED):
        if (path := listed().get(reference.removeprefix(_LISTED))) is None:
            raise InputError("It is not among the partners that this site's operator has listed.")
        return _read(path)
    if only_listed:
        raise InputError(
            "This site connects only to partners that its operator has listed. Ask the operator to add this one, "
            "or run vfl on your own computer."
        )
    return Invitation.parse(reference)


def _read(path: Path) -> Invitation:
    try:
        with path.open("rb") as file:
            return _parse_file(file.read(_MOST_FILE_BYTES))
    except OSError as error:
        raise InputError(f"The invitation file {path.name} cannot be read: {error.strerror}.") from None


def _parse_file(data: bytes) -> Invitation:
    return Invitation.parse(data[:_MOST_FILE_BYTES].decode("utf-8-sig", "replace"))
