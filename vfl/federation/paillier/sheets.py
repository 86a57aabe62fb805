"""A party's rows, encrypted once and reused by later pages and runs.

A sheet holds some columns for some rows. Each ciphertext packs `depth` consecutive rows, each of `width` slots. The
owner keeps the plain values, to recognise a column that it has already sent; the party that multiplies keeps the
ciphertexts.
"""

import secrets
import time
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from vfl import workers
from vfl.crypto import packing
from vfl.crypto.paillier import Ciphertexts, PublicKey
from vfl.errors import MessageError
from vfl.federation.cross import Operand, product_bits
from vfl.federation.messages import Message, Release
from vfl.federation.net import Net
from vfl.records import Record
from vfl.store.files import Vault

_CIPHERTEXTS_A_CALL = 256
_CIPHERTEXTS_A_MESSAGE = 16_384
_SHEETS_KEPT = 12

# Relative costs, for choosing a depth: deeper sheets need fewer encryptions, but more results to mask and decrypt.
_ENCRYPTION_COST, _RESULT_COST, _STACKING_COST = 1, 36, 26


class Sheet(Record, frozen=True):
    name: str
    rows: np.ndarray
    width: int
    depth: int
    bits: int
    slot_bits: int

    @property
    def stride(self) -> int:
        return self.width * self.depth

    @property
    def results_per_ciphertext(self) -> int:
        return packing.slots_per_plaintext(self.slot_bits) // self.stride


class Part(Record, frozen=True):
    """Columns `columns` of the owner's matrix are columns `places` of `sheet`."""

    sheet: Sheet
    columns: list[int]
    places: list[int]


class Holdings(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    names: list[str]


class Layout(Message, frozen=True):
    release: ClassVar[Release] = Release.ROWS
    parts: list[Part]


class EncryptedRows(Message, frozen=True):
    release: ClassVar[Release] = Release.CIPHERTEXT
    ciphertexts: Ciphertexts


class _Sent(Record, frozen=True):
    sheet: Sheet
    key: bytes
    values: np.ndarray


def announce_holdings(net: Net, vault: Vault, owner: str) -> None:
    net.send(owner, Holdings(_received(vault, owner).names()))


async def send_sheets(
    net: Net,
    vault: Vault,
    key: PublicKey,
    own: Operand,
    readers: dict[str, Operand],
    rows: np.ndarray,
    matrix: np.ndarray,
) -> list[Part]:
    """Make sure that every one of `readers` holds all of `matrix`, encrypted."""
    shelf = vault.sub("sent")
    held = set(shelf.names())
    for reader in readers:
        held &= set((await net.receive(reader, Holdings)).names)
    widest = max(readers.values(), key=lambda operand: operand.bits)
    parts: list[Part] = []
    missing = list(range(own.width))
    for name in sorted(held, reverse=True):
        sent = shelf.get(name, _Sent)
        if missing and sent and sent.key == key.modulus and (part := _reuse(sent, widest, rows, matrix, missing)):
            parts.append(part)
            missing = [column for column in missing if column not in part.columns]
    fresh = _plan(missing, own, widest, sum(operand.width for operand in readers.values()), rows)
    for reader in readers:
        net.send(reader, Layout(parts + fresh))
    for part in fresh:
        values = matrix[:, part.columns]
        await _send_encrypted(net, list(readers), key, part.sheet, values)
        shelf.put(part.sheet.name, _Sent(part.sheet, key.modulus, values))
    _trim(shelf)
    return parts + fresh


async def receive_sheets(net: Net, vault: Vault, owner: str) -> list[tuple[Part, Ciphertexts]]:
    shelf = _received(vault, owner)
    sheets = []
    for part in (await net.receive(owner, Layout)).parts:
        ciphertexts = shelf.get(part.sheet.name, Ciphertexts)
        if ciphertexts is None:
            count = -(-len(part.sheet.rows) // part.sheet.depth)
            blocks = [await net.receive(owner, EncryptedRows) for _ in range(0, count, _CIPHERTEXTS_A_MESSAGE)]
            ciphertexts = Ciphertexts.join(block.ciphertexts for block in blocks)
            if len(ciphertexts) != count:
                raise MessageError("The encrypted rows do not match their layout.")
            shelf.put(part.sheet.name, ciphertexts)
        sheets.append((part, ciphertexts))
    _trim(shelf)
    return sheets


def _received(vault: Vault, owner: str) -> Vault:
    return vault.sub("received").sub(owner.encode().hex()[:96])


def _trim(shelf: Vault) -> None:
    for name in shelf.names()[:-_SHEETS_KEPT]:
        shelf.remove(name)


def _reuse(sent: _Sent, reader: Operand, rows: np.ndarray, matrix: np.ndarray, wanted: list[int]) -> Part | None:
    sheet = sent.sheet
    positions = np.searchsorted(sheet.rows, rows).clip(max=len(sheet.rows) - 1)
    needed_bits = sheet.bits + reader.bits + len(rows).bit_length() + packing.MASK_BITS
    if needed_bits > sheet.slot_bits or not np.array_equal(sheet.rows[positions], rows):
        return None
    places = {column.astype(np.int64).tobytes(): place for place, column in enumerate(sent.values[positions].T)}
    found = {column: places.get(matrix[:, column].astype(np.int64).tobytes()) for column in wanted}
    matched = {column: place for column, place in found.items() if place is not None}
    return Part(sheet, list(matched), list(matched.values())) if matched else None


def _plan(columns: list[int], own: Operand, reader: Operand, results: int, rows: np.ndarray) -> list[Part]:
    slot_bits = product_bits(own, reader, len(rows)) + packing.MASK_BITS
    slots = packing.slots_per_plaintext(slot_bits)
    parts = []
    for start in range(0, len(columns), slots):
        chunk = columns[start : start + slots]
        depth = _cheapest_depth(len(rows), slots // len(chunk), results)
        # Names sort by age, so the oldest sheets are the ones trimmed.
        sheet = Sheet(f"{time.time_ns():x}-{secrets.token_hex(4)}", rows, len(chunk), depth, own.bits, slot_bits)
        parts.append(Part(sheet, chunk, list(range(len(chunk)))))
    return parts


def _cheapest_depth(n_rows: int, deepest: int, results: int) -> int:
    def cost(depth: int) -> float:
        stacked = deepest // depth
        each = (_RESULT_COST + _STACKING_COST * (stacked - 1) / stacked) / stacked
        return n_rows / depth * _ENCRYPTION_COST + results * depth * each

    return min(range(1, deepest + 1), key=cost)


async def _send_encrypted(net: Net, readers: Sequence[str], key: PublicKey, sheet: Sheet, values: np.ndarray) -> None:
    padded = np.concatenate([values, np.zeros((-len(values) % sheet.depth, sheet.width), values.dtype)])
    lines = padded.reshape(-1, sheet.stride)
    for start in range(0, len(lines), _CIPHERTEXTS_A_MESSAGE):
        if start:
            await net.flush()
        block = lines[start : start + _CIPHERTEXTS_A_MESSAGE]
        calls = (
            (key, block[at : at + _CIPHERTEXTS_A_CALL], sheet.slot_bits)
            for at in range(0, len(block), _CIPHERTEXTS_A_CALL)
        )
        message = EncryptedRows(Ciphertexts.join(workers.in_processes(packing.encrypt_rows, calls)))
        for reader in readers:
            net.send(reader, message)
