"""One party's table: ids, features that are ready to encode and, at the host, labels."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import ArrayLike

from vfl.atomic import replacing
from vfl.data.cells import Text, as_series, as_text, counted, flags, quoted, read_categories
from vfl.data.features import Feature, FeatureReader, Reading
from vfl.data.files import Source, Upload, read_table
from vfl.data.ids import Digests, canonical_ids, digest_canonical, refuse_rounded_ids
from vfl.data.layout import UNNAMED
from vfl.data.names import ColumnGuess, find_column, guess_columns, obvious_id
from vfl.errors import InputError

__all__ = [
    "ColumnGuess",
    "Feature",
    "Schema",
    "Source",
    "Table",
    "Upload",
    "guess_columns",
    "load_rows",
    "load_table",
    "read_table",
]

_COLUMNS_LISTED = 12


class Schema(msgspec.Struct, frozen=True):
    """How a party's file was read, so that rows to score are read the same way."""

    id_column: str
    features: tuple[Feature, ...]
    separator: str | None = None


class _Header(msgspec.Struct, frozen=True):
    schema: Schema
    label_column: str | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Table:
    """Row-aligned parts, each with a RangeIndex.

    Numbers, and dates as days since 1970, are float64 with NaN for missing. Text is a category of tidied spellings.
    The label is text as given, and its `name` is the label column's.
    """

    schema: Schema
    ids: pd.Series
    digests: Digests
    features: pd.DataFrame
    label: pd.Series | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: ArrayLike) -> Self:
        """The rows at these positions, or where this mask is true."""
        given = np.asarray(positions)
        rows = np.flatnonzero(given) if given.dtype == bool else given.astype(np.intp)
        return replace(
            self,
            ids=self.ids.iloc[rows].reset_index(drop=True),
            digests=self.digests[rows],
            features=self.features.iloc[rows].reset_index(drop=True),
            label=None if self.label is None else self.label.iloc[rows].reset_index(drop=True),
        )

    def save(self, path: str | Path) -> None:
        # Features are stored by position, so that no name of the user's can collide with ours.
        parts = {"id": self.ids, "digest_0": self.digests[:, 0], "digest_1": self.digests[:, 1]}
        parts |= {str(position): self.features[column.name] for position, column in enumerate(self.schema.features)}
        if self.label is not None:
            parts["label"] = self.label
        header = _Header(self.schema, None if self.label is None else str(self.label.name), self.notes)
        table = pa.table(parts, metadata={"vfl": msgspec.json.encode(header)})
        categories = [
            name for name, kind in zip(parts, table.schema.types, strict=True) if pa.types.is_dictionary(kind)
        ]
        with replacing(Path(path), private=True) as file:
            pq.write_table(table, file, use_dictionary=categories, write_statistics=False)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        try:
            with pq.ParquetFile(path) as file:
                stored = file.read()
            header = msgspec.json.decode((stored.schema.metadata or {})[b"vfl"], type=_Header)
        except (OSError, KeyError, pa.ArrowException, msgspec.DecodeError) as error:
            raise InputError(f"The saved table {path} is missing or damaged. Load the data again.") from error
        frame = stored.to_pandas()
        features = {column.name: frame[str(position)] for position, column in enumerate(header.schema.features)}
        return cls(
            schema=header.schema,
            ids=frame["id"].rename(header.schema.id_column),
            digests=np.column_stack([frame["digest_0"], frame["digest_1"]]),
            features=pd.DataFrame(features, index=frame.index, copy=False),
            label=None if header.label_column is None else frame["label"].rename(header.label_column),
            notes=header.notes,
        )


def load_table(source: Source, *, owner: str, id_column: str, label_column: str | None = None) -> Table:
    """A party's table, with one row for each id. A party without a label may call its id column something else."""
    frame = read_table(source)
    id_name = _find_id(frame, id_column, owner, guess_among=list(frame.columns) if label_column is None else [])
    label_name = None if label_column is None else _find_label(frame, label_column, id_name, owner)
    _refuse_repeated(frame, [id_name, label_name], owner)
    if frame.empty:
        raise InputError(f"{owner}: the file has column names but no rows.")

    reader = FeatureReader(frame, owner)
    readings = [reader.read(name) for name in frame.columns if name not in {id_name, label_name}]
    counters = [reading.column.name for reading in readings if _is_row_counter(reading)]
    readings = [reading for reading in readings if reading.column.name not in counters]
    table, canonical = _assemble(frame, id_name, readings, owner)
    if counters:
        table.notes.append(f"{owner}: a column without a name only numbers the rows, and was left out.")
    if label_name is not None:
        table = replace(table, label=as_series(reader.read_label(label_name), label_name))
    return _one_row_for_each_id(table, canonical, owner)


def load_rows(source: Source, schema: Schema, *, needed: list[str]) -> Table:
    """Rows to score, one for each input row and in its order, with only the `needed` features."""
    owner = "The rows to score"
    frame = read_table(source)
    known = {column.name: column for column in schema.features}
    if schema.separator and frame.attrs.get("separator") not in {None, schema.separator}:
        # This file was saved with other settings, so the first one says nothing about its decimal mark.
        known = {name: msgspec.structs.replace(feature, decimal=None) for name, feature in known.items()}
    # A column that has exactly another feature's name is that feature, however alike the two names are.
    free = [name for name in frame.columns if name not in known]
    found = {name: name if name in frame.columns else find_column(free, name, owner) for name in needed}
    if missing := [name for name, match in found.items() if match is None]:
        raise InputError(
            f"{owner} lack {counted(len(missing), 'column')} that the model needs: {quoted(missing, _COLUMNS_LISTED)}. "
            f"The file has {quoted(list(frame.columns), _COLUMNS_LISTED)}."
        )
    id_name = _find_id(
        frame, schema.id_column, owner, guess_among=[name for name in free if name not in found.values()]
    )
    _refuse_repeated(frame, [id_name, *(match for name, match in found.items() if f"{name} (2)" not in known)], owner)
    reader = FeatureReader(frame, owner)
    readings = [reader.read(str(match), known[name]) for name, match in found.items()]
    return _assemble(frame, id_name, readings, owner)[0]


def _find_id(frame: pd.DataFrame, wanted: str, owner: str, *, guess_among: list[str]) -> str:
    name = find_column(list(frame.columns), wanted, owner) or obvious_id(frame[guess_among])
    if name is None:
        raise _no_such_column(frame, "id", wanted, owner)
    return name


def _find_label(frame: pd.DataFrame, wanted: str, id_name: str, owner: str) -> str:
    name = find_column(list(frame.columns), wanted, owner)
    if name is None:
        raise _no_such_column(frame, "label", wanted, owner)
    if name == id_name:
        raise InputError(
            f"{owner}: {quoted([name])} cannot be both the id and the label. Choose two different columns."
        )
    return name


def _no_such_column(frame: pd.DataFrame, role: str, wanted: str, owner: str) -> InputError:
    return InputError(
        f"{owner}: there is no {role} column {quoted([wanted])}. The columns are "
        f"{quoted(list(frame.columns), _COLUMNS_LISTED)}. Choose one of them, or correct the file's header."
    )


def _refuse_repeated(frame: pd.DataFrame, names: list[str | None], owner: str) -> None:
    if repeated := [name for name in frame.attrs["repeated"] if name in names]:
        raise InputError(f"{owner}: different columns are all called {quoted(repeated[:1])}. Rename all but one.")


def _is_row_counter(reading: Reading) -> bool:
    values = reading.values
    if not reading.column.name.startswith(UNNAMED) or isinstance(values, pd.Categorical):
        return False
    return bool((values % 1 == 0).all()) and len(np.unique(values)) > len(values) / 2


def _assemble(frame: pd.DataFrame, id_name: str, readings: list[Reading], owner: str) -> tuple[Table, Text]:
    ids = as_series(as_text(frame[id_name]).fill_null(""), id_name)
    canonical = canonical_ids(ids)
    refuse_rounded_ids(canonical, owner)
    table = Table(
        schema=Schema(id_name, tuple(reading.column for reading in readings), frame.attrs.get("separator")),
        ids=ids,
        digests=digest_canonical(canonical),
        features=pd.DataFrame({r.column.name: r.values for r in readings}, index=ids.index, copy=False),
        notes=[f"{owner}: {note}" for note in frame.attrs["notes"]] + [r.note for r in readings if r.note],
    )
    return table, canonical


def _one_row_for_each_id(table: Table, canonical: Text, owner: str) -> Table:
    blank = flags(pc.equal(canonical, ""))
    if blank.all():
        raise InputError(f"{owner}: the id column {quoted([table.schema.id_column])} is blank. Choose another column.")
    if blank.any():
        table.notes.append(f"{owner}: {counted(blank.sum(), 'row')} without an id left out.")
    codes = canonical.dictionary_encode().indices.to_numpy()
    shared = np.flatnonzero((np.bincount(codes)[codes] > 1) & ~blank)
    keep = ~blank
    if len(shared):
        rows = table.take(shared)
        contents = [codes[shared], *(rows.features[name] for name in rows.features)]
        if rows.label is not None:
            contents.append(read_categories(as_text(rows.label)))
        copies = pd.DataFrame(dict(enumerate(contents))).duplicated().to_numpy()
        _refuse_conflicts(rows.ids[~copies], codes[shared][~copies], owner)
        keep[shared[copies]] = False
        table.notes.append(f"{owner}: {counted(copies.sum(), 'exact duplicate row')} left out.")
    return table if keep.all() else table.take(keep)


def _refuse_conflicts(ids: pd.Series, codes: np.ndarray, owner: str) -> None:
    conflicting = pd.unique(codes[pd.Series(codes).duplicated().to_numpy()])
    if len(conflicting) == 0:
        return
    examples = [list(ids[codes == code].unique()) for code in conflicting[:3]]
    respelled = next((spellings for spellings in examples if len(spellings) > 1), None)
    raise InputError(
        f"{owner}: rows with the same id hold different values, for {counted(len(conflicting), 'id')} such as "
        f"{quoted([spellings[0] for spellings in examples])}. "
        + (f"{quoted(respelled)} count as one id. " if respelled else "")
        + f"Keep one row for each customer, or check that {quoted([str(ids.name)])} is the id column."
    )
