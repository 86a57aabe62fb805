"""Files that have been uploaded, and what was chosen about them. They outlive a refresh, and the load itself."""

import re
import secrets
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from vfl.data.tables import ColumnGuess, Upload, guess_columns, read_table
from vfl.errors import InputError

_SAMPLE_ROWS = 2_000


@dataclass(eq=False)
class DraftTable:
    upload: Upload
    rows: int
    sample: pd.DataFrame
    name: str
    key: str = field(default_factory=lambda: secrets.token_hex(4))


@dataclass
class Draft:
    host: DraftTable | None = None
    guests: list[DraftTable] = field(default_factory=list)
    guess: ColumnGuess = field(default_factory=lambda: ColumnGuess(None, None))
    choices: dict[str, Any] = field(default_factory=dict)
    turn: int = 0  # Part of the uploaders' keys, so that raising it empties them.

    @property
    def tables(self) -> list[DraftTable]:
        return [self.host, *self.guests] if self.host else self.guests

    def add(self, uploads: list[Upload], *, as_host: bool) -> None:
        for upload in uploads:
            frame = read_table(upload)
            # Spread over the file, which may be sorted by its label.
            sample = frame.iloc[:: max(1, len(frame) // _SAMPLE_ROWS)].reset_index(drop=True).copy()
            table = DraftTable(upload, len(frame), sample, self._name_for(upload.name))
            if as_host:
                self.host, self.choices = table, {}
            else:
                self.guests.append(table)
            if self.host:
                self.guess = guess_columns([table.sample for table in self.tables])

    def remove(self, table: DraftTable) -> None:
        self.host = None if self.host is table else self.host
        self.guests = [guest for guest in self.guests if guest is not table]

    def guest_sources(self) -> dict[str, Upload]:
        sources = {guest.name.strip(): guest.upload for guest in self.guests}
        if len(sources) < len(self.guests):
            raise InputError("Two partners have the same name. Give each its own.")
        return sources

    def _name_for(self, file_name: str) -> str:
        stem = PurePosixPath(file_name.removesuffix(".gz")).stem
        name = " ".join(re.findall(r"[^\W_]+", stem))[:30].strip() or "Partner"
        taken = {"host", "collaborator", "you", *(guest.name.casefold() for guest in self.guests)}
        name = name[0].upper() + name[1:]
        return f"{name} {len(self.guests) + 1}" if name.casefold() in taken else name
