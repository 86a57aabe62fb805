"""A project as one file, to keep or to open elsewhere."""

import io
from pathlib import Path
from typing import BinaryIO

from vfl.atomic import replacing
from vfl.errors import InputError
from vfl.project.base import Workspace
from vfl.project.parties import INVITATIONS
from vfl.project.state import Run
from vfl.store import archive

# An invitation is another party's secret, and the only thing in a project that says where to connect.
_NEVER_ARCHIVED = (INVITATIONS,)


class Archiving(Workspace):
    def export(self, target: str | Path | BinaryIO) -> None:
        """Write a zip file with everything but invitations: the tables, keys and models of every party held here."""
        if not self.is_loaded:
            raise InputError("This project is empty, so there is nothing to save. Load some data first.")
        if isinstance(target, str | Path):
            with replacing(Path(target).expanduser(), private=True) as file:
                return self.export(file)
        with self._exclusive():
            return archive.pack(self.folder, target, without=_NEVER_ARCHIVED)

    def restore(self, source: str | Path | bytes, *, max_bytes: int = archive.MAX_BYTES) -> None:
        """Fill this new project from an archive. If that fails, nothing is left behind."""
        if self.folder.exists() and any(self.folder.iterdir()):
            raise InputError(f"'{self.folder.name}' is in use. Open an archive as a new project.")
        with _opened(source) as file, archive.scratch_beside(self.folder) as scratch:
            unpacked = Workspace(Path(scratch) / "project")
            archive.unpack(file, unpacked.folder, without=_NEVER_ARCHIVED, max_bytes=max_bytes)
            try:
                unpacked.training_rows  # noqa: B018  Reading it reads the data set and the host's table.
                unpacked._database.entries("runs", Run)
            except (InputError, KeyError, IndexError, ValueError) as error:
                raise InputError("The project in this archive is incomplete or damaged. Download it again.") from error
            if self.folder.exists():
                self.folder.rmdir()
            unpacked.folder.rename(self.folder)


def _opened(source: str | Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        return Path(source).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"{source} cannot be read ({error.strerror}). Check the path.") from error
