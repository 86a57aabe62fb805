"""A party's own record of what it released to one host: one JSON object a line, only ever appended to."""

import os
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from vfl.federation.transcript import Crossing

Event = Literal["invited", "revoked", "refused", "began", "releasing", "ended"]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    """A "releasing" entry precedes the first message of each kind in a job, and "ended" has the totals."""

    time: datetime
    event: Event
    job: str = ""
    detail: str = ""
    released: list[Crossing] = []


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def write(self, event: Event, job: str = "", detail: str = "", released: list[Crossing] | None = None) -> None:
        entry = Entry(datetime.now(UTC).replace(microsecond=0), event, job, detail, released or [])
        for folder in (self.path.parent.parent, self.path.parent):
            folder.mkdir(mode=0o700, exist_ok=True)
        with open(self.path, "ab", opener=lambda name, how: os.open(name, how, 0o600)) as file:
            file.write(msgspec.json.encode(entry) + b"\n")

    def entries(self) -> list[Entry]:
        entries = []
        for line in self.path.read_bytes().splitlines() if self.path.exists() else []:
            with suppress(msgspec.DecodeError):  # A power cut can leave half a line.
                entries.append(msgspec.json.decode(line, type=Entry))
        return entries


def summary(entries: list[Entry]) -> list[str]:
    """A line for each event. A job that has ended shows its totals, and any other the kinds that it began to send."""
    ended = {entry.job for entry in entries if entry.event == "ended"}
    lines = []
    for entry in entries:
        if entry.event == "releasing" and entry.job in ended:
            continue
        lines.append(f"{entry.time:%Y-%m-%d %H:%M:%S} UTC  {entry.job[:8]:8}  {entry.event} {entry.detail}".rstrip())
        sizes: Counter[str] = Counter()
        for crossing in entry.released:
            sizes[f"{crossing.release} to {crossing.receiver}"] += crossing.bytes
        lines += [f"{size:>33,} bytes: {what}" for what, size in sizes.items()]
    return lines
