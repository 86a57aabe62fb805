"""Files that are written whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, *, private: bool) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete. Only its owner can read a private one."""
    path.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    scratch = path.with_name(f".writing-{secrets.token_hex(8)}")
    try:
        with open(scratch, "xb", opener=lambda name, how: os.open(name, how, 0o600 if private else 0o666)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
