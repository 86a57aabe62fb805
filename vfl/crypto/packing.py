"""Many integers in one Paillier plaintext, each in a slot sized from a proven bound."""

import secrets
from collections.abc import Iterable

import numpy as np

from vfl.crypto.paillier import PLAINTEXT_BITS, Ciphertexts, PublicKey, encrypt

MASK_BITS = 41  # A slot this much wider than its value hides it to within 2**-40, with room for the sign.


def slots_per_plaintext(slot_bits: int) -> int:
    return PLAINTEXT_BITS // slot_bits


def pack(values: Iterable[int], slot_bits: int) -> int:
    """The first value goes lowest. Packing is linear, so values may be negative or oversized until they are read."""
    packed = 0
    for value in reversed(list(values)):
        packed = (packed << slot_bits) + int(value)
    return packed


def encrypt_rows(key: PublicKey, rows: np.ndarray, slot_bits: int) -> Ciphertexts:
    return encrypt(key, [pack(row, slot_bits) for row in rows.tolist()])


def unpack(packed: int, slot_bits: int, count: int) -> list[int]:
    """Read slots that hold 0 to 2**slot_bits - 1."""
    mask = (1 << slot_bits) - 1
    return [packed >> (slot * slot_bits) & mask for slot in range(count)]


def unpack_signed(packed: int, slot_bits: int, count: int, n: int) -> list[int]:
    """Read slots below 2**(slot_bits - 1) in size from a plaintext modulo n."""
    half = 1 << (slot_bits - 1)
    lifted = int((packed + pack([half] * count, slot_bits)) % n)
    return [value - half for value in unpack(lifted, slot_bits, count)]


def slot_masks(slot_bits: int) -> list[int]:
    """A mask for every slot. Added to a value below 2**(slot_bits - MASK_BITS) in size, it stays inside the slot."""
    margin = 1 << (slot_bits - MASK_BITS)
    return [margin + secrets.randbelow((1 << slot_bits) - 2 * margin) for _ in range(slots_per_plaintext(slot_bits))]
