"""Where projects are kept, and which of them are open."""

import re
import threading
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from vfl.ui.desk import Desk

_DATABASE = "project.sqlite"  # Importing its name from the store would bring NumPy to the first screen.
_NAME = re.compile(r"(?!\.)[^/\\:\x00]{1,100}")
_MOST_OPEN = 6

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
        return self.folder / name if _NAME.fullmatch(name) and len(name.encode(errors="replace")) < 250 else None

    def projects(self) -> dict[str, datetime]:
        """When each was last changed, the latest first."""
        folders = [*self.folder.glob("[!.]*"), *filter(None, [self.named])]
        changed = {
            folder.name: datetime.fromtimestamp((folder / _DATABASE).stat().st_mtime, UTC)
            for folder in folders
            if self.path(folder.name) == folder and holds_project(folder)
        }
        return dict(sorted(changed.items(), key=lambda item: item[1], reverse=True))

    def free_name(self, wanted: str = "Project") -> str:
        stem = " ".join(re.findall(r"[\w-]+", wanted))[:50].strip() or "Project"
        names = (stem if number == 1 else f"{stem} {number}" for number in count(1))
        return next(name for name in names if (path := self.path(name)) and not path.exists() and not is_busy(path))


def holds_project(folder: Path) -> bool:
    return (folder / _DATABASE).is_file()


def desk_at(folder: Path) -> Desk:
    """Only the latest few stay in memory. Everything that was saved comes back when one is opened again."""
    with _lock:
        desk = _desks.setdefault(folder, Desk(folder))
        desk.last_used = time.monotonic()
        idle = sorted((one for one in _desks.values() if not one.running), key=lambda one: -one.last_used)
        # Someone who only looks at the first screen takes no place from someone who is working.
        working, looking = [one for one in idle if one.is_used], [one for one in idle if not one.is_used]
        for stale in working[_MOST_OPEN:] + looking[100:]:
            del _desks[stale.folder]
        return desk


def is_busy(folder: Path) -> bool:
    """Whether a job runs in this folder, or in one inside it."""
    return any(desk.running and path.is_relative_to(folder) for path, desk in list(_desks.items()))


def close(folder: Path) -> None:
    with _lock:
        for path in [path for path in _desks if path.is_relative_to(folder)]:
            del _desks[path]
