"""Files that are written whole or not at all, and that only their owner can read."""

import re
import shutil
from pathlib import Path
from typing import TypeVar

from vfl import records
from vfl.atomic import replacing
from vfl.errors import InputError, MessageError

T = TypeVar("T")

_SAFE_NAME = re.compile(r"\w[\w.-]{0,99}", re.ASCII)


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path, private=True) as file:
        file.write(data)


class Vault:
    """A folder of named records. Names may come from another party, so they can never leave the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        if not _SAFE_NAME.fullmatch(name):
            raise MessageError(f"{name[:60]!r} cannot name a record.")
        return self.folder / name

    def sub(self, name: str) -> "Vault":
        return Vault(self.path(name))

    def names(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("[!.]*"))

    def put(self, name: str, value: object) -> None:
        write_atomically(self.path(name), records.encode(value))

    def get(self, name: str, shape: type[T]) -> T | None:
        try:
            return records.decode(self.path(name).read_bytes(), shape)
        except FileNotFoundError:
            return None
        except MessageError as error:
            raise InputError(f"The saved record {name!r} is damaged. Restore the project from a copy.") from error

    def remove(self, name: str) -> None:
        path = self.path(name)
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
