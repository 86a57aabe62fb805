"""Where projects are kept, and which of them are open."""

import re
import threading
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from vfl.ui.desk import Desk

_NAME = re.compile(r"\w[\w .()-]{0,79}")

_desks: dict[Path, Desk] = {}
_lock = threading.Lock()


@dataclass(frozen=True)
class Shelf:
    """One person's projects: the folders in `folder`, and the one named on the command line."""

    folder: Path
    named: Path | None = None

    def path(self, name: str) -> Path | None:
        if self.named and name == self.named.name:
            return self.named
        return self.folder / name if _NAME.fullmatch(name) else None

    def free_name(self, wanted: str = "Project") -> str:
        stem = " ".join(re.findall(r"[\w()-]+", wanted)).lstrip("()- ")[:60].strip() or "Project"
        names = (stem if number == 1 else f"{stem} {number}" for number in count(1))
        return next(name for name in names if (path := self.path(name)) and not path.exists())


def desk_at(folder: Path) -> Desk:
    with _lock:
        desk = _desks.setdefault(folder, Desk(folder))
        desk.last_used = time.monotonic()
        return desk
