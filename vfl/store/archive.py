"""A project as one zip file. An archive that comes in is untrusted.

It holds plain files and the database's rows. The database is built afresh from those, so SQLite never opens a
stranger's file, and every file is written by this module as an ordinary one, so no link or mode comes along.
"""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from vfl import records
from vfl.errors import InputError, MessageError
from vfl.records import Record
from vfl.store.database import FILE_NAME, FORMAT, Database, Rows
from vfl.version import VERSION

MAX_BYTES = 8_000_000_000
MAX_FILES = 20_000

_MANIFEST = "project.rows"
_MAX_MANIFEST_SHARE = 1 / 4
_MAX_DEPTH = 12
_PART = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))\w[\w.-]{0,99}(?<!\.)", re.ASCII | re.IGNORECASE)
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, MessageError)
_ADVICE = "Use a file made by Download under Projects."


class _Version(Record, frozen=True):
    format: int


class _Manifest(_Version, frozen=True):
    rows: Rows


def pack(folder: Path, file: BinaryIO, *, without: Collection[str]) -> None:
    """`without` names top-level folders to leave out."""
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        archive.writestr(_MANIFEST, records.encode(_Manifest(FORMAT, Database(folder).rows())), zipfile.ZIP_DEFLATED)
        for path in sorted(folder.glob("*/**/*")):
            parts = path.relative_to(folder).parts
            # The rest is stored as it is: ciphertexts and Parquet do not compress.
            if _is_allowed(parts, without) and path.is_file() and path.resolve() == path:
                archive.write(path, "/".join(parts))


def unpack(file: BinaryIO, folder: Path, *, without: Collection[str], max_bytes: int) -> None:
    """Fill the new `folder`. The limit is on the files, and again on their tables once in memory."""
    try:
        with zipfile.ZipFile(file) as archive:
            members = _checked_members(archive, without, max_bytes)
            Database(folder).fill(_rows(archive))
            room = max_bytes
            for member in members:
                target = folder.joinpath(*member.filename.split("/"))
                _copy(archive, member, target)
                if target.suffix.lower() == ".parquet":
                    room -= _table_bytes(target, room)
                    if room < 0:
                        raise _too_large(max_bytes)
    except (*_UNREADABLE, pa.ArrowException, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"This is not a project archive, or it is damaged. {_ADVICE}") from error


def scratch_beside(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """On the same disk, so that a finished folder can be renamed into place."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".unpacking-", dir=folder.parent)


def _is_allowed(parts: tuple[str, ...], without: Collection[str]) -> bool:
    top = parts[0].lower()
    is_reserved = top in without or top.startswith(FILE_NAME)
    return 1 < len(parts) <= _MAX_DEPTH and not is_reserved and all(map(_PART.fullmatch, parts))


def _checked_members(archive: zipfile.ZipFile, without: Collection[str], max_bytes: int) -> list[zipfile.ZipInfo]:
    members = archive.infolist()
    if _MANIFEST not in archive.namelist():
        raise InputError(f"This zip file is not a project archive. {_ADVICE}")
    if len(members) > MAX_FILES:
        raise InputError(f"The archive holds {len(members):,} files, and the limit is {MAX_FILES:,}.")
    # zipfile stops reading a member at its declared size, so the declared sizes bound what is written.
    declared = sum(member.file_size for member in members)
    if declared > max_bytes or archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_SHARE * max_bytes:
        raise _too_large(max_bytes)
    # The other methods unpack a whole block in memory, however large.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"The archive has been compressed again in another way. {_ADVICE}")
    files = [member for member in members if member.filename != _MANIFEST and not member.filename.endswith("/")]
    for member in files:
        if not _is_allowed(tuple(member.filename.split("/")), without):
            raise InputError(f"The archive holds {member.filename[:60]!r}, which no project archive has. {_ADVICE}")
    return files


def _rows(archive: zipfile.ZipFile) -> Rows:
    with archive.open(_MANIFEST) as member:
        data = member.read(archive.getinfo(_MANIFEST).file_size)
    if (found := records.decode(data, _Version).format) != FORMAT:
        raise InputError(f"This project has format {found}, and vfl {VERSION} reads format {FORMAT}. Upgrade vfl.")
    return records.decode(data, _Manifest).rows


def _copy(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch(mode=0o600, exist_ok=False)
    with archive.open(member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy)


def _table_bytes(path: Path, room: int) -> int:
    """What a Parquet file takes in memory, where a repeated value is spelled out. It stops counting past `room`."""
    about = pq.read_metadata(path)
    if any(pa.types.is_nested(kind) or pa.types.is_fixed_size_binary(kind) for kind in pq.read_schema(path).types):
        raise ValueError("a saved table holds only numbers and text")
    groups = [about.row_group(index) for index in range(about.num_row_groups)]
    cells = max(about.num_rows, sum(group.num_rows for group in groups)) * about.num_columns
    stored = sum(group.column(index).total_uncompressed_size for group in groups for index in range(group.num_columns))
    total: int = max(8 * cells, stored)
    columns = [about.schema.column(index) for index in range(about.num_columns)]
    texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
    if total > room or not texts:
        return total
    with pq.ParquetFile(path, read_dictionary=texts) as file:
        for batch in file.iter_batches(columns=texts):
            for column in batch.columns:
                total += pc.sum(pc.binary_length(column.dictionary).take(column.indices)).as_py() or 0
            if total > room:
                break
    return total


def _too_large(max_bytes: int) -> InputError:
    return InputError(f"The project unpacks to more than the limit of {max_bytes / 1e6:,.0f} MB.")
