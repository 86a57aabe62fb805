"""Strangers on a shared server: a folder for each, which only their token leads to, and which expires."""

import os
import re
import secrets
import shutil
import threading
import time
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from vfl.errors import InputError
from vfl.ui import hosting, shelf, text

TOKEN = re.compile(r"[\w-]{22}", re.ASCII)

_FOLDER_NAME = re.compile(r"[0-9a-f]{32}")
_SWEEP_SECONDS = 60
_MIN_FREE_BYTES = 500_000_000


def new_token() -> str:
    return secrets.token_urlsafe(16)


def folder_of(token: str) -> Path:
    """Named by a hash, so that a path in a message or a log gives no token away."""
    return hosting.visitors_folder() / sha256(token.encode()).hexdigest()[:32]


def keep_alive(folder: Path) -> None:
    _start_sweeping()
    with suppress(FileNotFoundError):
        os.utime(folder)


def make_room(folder: Path) -> None:
    """Call before anything is written for this visitor."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    used = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            used += path.stat().st_size
    if used > hosting.visitor_bytes():
        raise InputError(
            f"Your projects take {text.size(used)}, and this server gives each visitor "
            f"{text.size(hosting.visitor_bytes())}. Delete one under Projects."
        )
    if shutil.disk_usage(folder).free < _MIN_FREE_BYTES:
        raise InputError("This server is full at the moment. Try again later.")


def sweep() -> None:
    """Delete what belongs to visitors who have been away for too long."""
    oldest = time.time() - hosting.idle_seconds()
    for folder in hosting.visitors_folder().glob("*"):
        with suppress(FileNotFoundError):
            if _FOLDER_NAME.fullmatch(folder.name) and folder.stat().st_mtime < oldest and not shelf.is_busy(folder):
                shelf.close(folder)
                shutil.rmtree(folder, ignore_errors=True)


@cache
def _start_sweeping() -> None:
    def sweep_forever() -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            sweep()

    threading.Thread(target=sweep_forever, name="vfl-sweeper", daemon=True).start()
