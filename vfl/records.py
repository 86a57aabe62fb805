"""Typed records as bytes (MessagePack, never pickle), for messages and for files."""

from functools import cache
from typing import Any, Self, TypeVar

import msgspec
import numpy as np

from vfl.errors import MessageError

T = TypeVar("T")

_NUMERIC_KINDS = "biuf"


class Record(msgspec.Struct, frozen=True, eq=False):
    """A typed value. Fields may be plain types, other records and numeric arrays (read-only once decoded)."""


class Variant(Record, frozen=True):
    """A record whose reader knows only its family, so it travels with its class name."""

    def pack(self) -> bytes:
        return encode((type(self).__name__, encode(self)))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        return cls.named(*decode(data, tuple[str, bytes]))

    @classmethod
    def named(cls, name: str, data: bytes) -> Self:
        member = cls.member(name)
        if member is None:
            raise MessageError(f"Expected {cls.__name__}, not {name[:60]!r}.")
        return decode(data, member)

    @classmethod
    def member(cls, name: str) -> type[Self] | None:
        """This class or its descendant of that name."""
        family = [cls]
        for member in family:
            if member.__name__ == name:
                return member
            family.extend(member.__subclasses__())
        return None


def encode(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_numpy)


def decode(data: bytes, shape: type[T]) -> T:
    """Return the record in `data`, or raise `MessageError`."""
    try:
        value: T = _decoder(shape).decode(data)  # type: ignore[arg-type]
    except (msgspec.DecodeError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise MessageError(f"Not a valid {shape.__name__}: {str(error)[:200]}") from error
    return value


@cache
def _decoder(shape: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(shape, dec_hook=_to_numpy)


def _from_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and value.dtype.kind in _NUMERIC_KINDS:
        return value.dtype.str, value.shape, np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    raise TypeError(f"A record cannot hold {type(value).__name__}.")


_DTYPES = {np.dtype(code).str for code in ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f4", "f8"]}


def _to_numpy(_shape: type, value: Any) -> np.ndarray:
    dtype, shape, data = value
    if dtype not in _DTYPES:
        raise ValueError("an array must hold plain numbers")
    return np.frombuffer(data, dtype).reshape(shape)
