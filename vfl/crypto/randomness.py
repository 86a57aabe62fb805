"""Cryptographic randomness at NumPy speed. Masks and noise come from here, never from a user's seed."""

import secrets

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_ZEROS = memoryview(bytes(1 << 16))


def new_seed() -> bytes:
    return secrets.token_bytes(16)


class Stream:
    """An AES-CTR stream: whoever holds the seed draws the same numbers, and nobody else can predict them."""

    def __init__(self, seed: bytes | None = None) -> None:
        self._cipher = Cipher(algorithms.AES(seed or new_seed()), modes.CTR(bytes(16))).encryptor()

    def draw(self, shape: int | tuple[int, ...], dtype: type[np.unsignedinteger] = np.uint64) -> np.ndarray:
        values = np.empty(shape, dtype)
        target = values.reshape(-1).view(np.uint8).data
        for start in range(0, len(target), len(_ZEROS)):
            piece = target[start : start + len(_ZEROS)]
            self._cipher.update_into(_ZEROS[: len(piece)], piece)
        return values

    def normal(self, shape: tuple[int, ...]) -> np.ndarray:
        """Standard normal numbers, by the Box–Muller transform."""
        radius, turn = (self.draw((2, *shape)) + 0.5) / 2.0**64
        return np.asarray(np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * turn))
