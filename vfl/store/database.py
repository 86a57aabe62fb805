"""The project's SQLite file: its format version, named values, and logs that only grow."""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import TypeVar

from vfl import records
from vfl.errors import InputError, MessageError
from vfl.version import VERSION

T = TypeVar("T")

FORMAT = 1
FILE_NAME = "project.sqlite"

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS named (name TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS logs (log TEXT NOT NULL, number INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (log,
number)); PRAGMA user_version = {FORMAT}; COMMIT;
"""


class Rows(records.Record, frozen=True):
    """A database's whole content."""

    named: dict[str, bytes]
    logs: dict[str, list[bytes]]


class Transaction:
    """Everything done through one of these is saved together, or not at all."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, name: str, shape: type[T]) -> T | None:
        row = self._connection.execute("SELECT body FROM named WHERE name = ?", (name,)).fetchone()
        return records.decode(row[0], shape) if row else None

    def put(self, name: str, value: object) -> None:
        """None removes the name."""
        self._connection.execute("DELETE FROM named WHERE name = ?", (name,))
        if value is not None:
            self._connection.execute("INSERT INTO named VALUES (?, ?)", (name, records.encode(value)))

    def entries(self, log: str, shape: type[T]) -> list[T]:
        rows = self._connection.execute("SELECT body FROM logs WHERE log = ? ORDER BY number", (log,))
        return [records.decode(body, shape) for (body,) in rows]

    def next_number(self, log: str) -> int:
        (last,) = self._connection.execute("SELECT max(number) FROM logs WHERE log = ?", (log,)).fetchone()
        return int(last or 0) + 1

    def append(self, log: str, value: object) -> None:
        self._connection.execute(
            "INSERT INTO logs VALUES (?, ?, ?)", (log, self.next_number(log), records.encode(value))
        )


class Database:
    """Opening one writes nothing; the file appears with the first `writing`."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME

    def get(self, name: str, shape: type[T]) -> T | None:
        with self._open(write=False) as transaction:
            return transaction.get(name, shape)

    def put(self, name: str, value: object) -> None:
        with self.writing() as transaction:
            transaction.put(name, value)

    def entries(self, log: str, shape: type[T]) -> list[T]:
        with self._open(write=False) as transaction:
            return transaction.entries(log, shape)

    def append(self, log: str, value: object) -> None:
        with self.writing() as transaction:
            transaction.append(log, value)

    def rows(self) -> Rows:
        with self._open(write=False) as transaction:
            query, logs = transaction._connection.execute, dict[str, list[bytes]]()
            for log, body in query("SELECT log, body FROM logs ORDER BY log, number"):
                logs.setdefault(log, []).append(body)
            return Rows(dict(query("SELECT name, body FROM named").fetchall()), logs)

    def fill(self, rows: Rows) -> None:
        """For a new database."""
        entries = ((log, number, body) for log, bodies in rows.logs.items() for number, body in enumerate(bodies, 1))
        with self.writing() as transaction:
            transaction._connection.executemany("INSERT INTO named VALUES (?, ?)", rows.named.items())
            transaction._connection.executemany("INSERT INTO logs VALUES (?, ?, ?)", entries)

    def reading(self) -> AbstractContextManager[Transaction]:
        """Several reads that see the same state."""
        return self._open(write=False)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._open(write=True) as transaction:
            yield transaction

    @contextmanager
    def _open(self, *, write: bool) -> Iterator[Transaction]:
        target = self.path if write or self.path.exists() else ":memory:"
        try:
            with closing(sqlite3.connect(target, timeout=30, isolation_level=None)) as connection:
                # The file may have come from a stranger's archive.
                connection.execute("PRAGMA trusted_schema = OFF")
                self._check_format(connection)
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield Transaction(connection)
                connection.execute("COMMIT")
        except (sqlite3.DatabaseError, MessageError) as error:
            raise InputError(f"The project's {FILE_NAME} cannot be used ({error}). Restore it from a copy.") from error

    def _check_format(self, connection: sqlite3.Connection) -> None:
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found == 0:
            connection.executescript(_SCHEMA)
        elif found != FORMAT:
            raise InputError(f"This project has format {found}, and vfl {VERSION} reads format {FORMAT}. Upgrade vfl.")
