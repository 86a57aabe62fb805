"""Paillier encryption on `phe` keys, with gmpy2 arithmetic. `phe` decrypts everything made here.

Two things make it fast:

* Fixed-base encryption (Damgård, Jurik and Nielsen): the random factor is h^x for a fresh 1024-bit x, read from a
  table.
* A factored form. Any ciphertext is u·(1 + t·n) mod n² with u and t below n, and anyone can convert. A product of many
  then multiplies the half-length u and adds the t, which takes little more than half as long.
"""

import math
import secrets
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NewType

import gmpy2
import numpy as np
import phe
from gmpy2 import mpz

from vfl.errors import MessageError
from vfl.records import Record

KEY_BITS = 2048
PLAINTEXT_BITS = KEY_BITS - 1
_KEY_BYTES = KEY_BITS // 8
_EXPONENT_BYTES = _KEY_BYTES // 2

Ciphertext = NewType("Ciphertext", int)  # An mpz, which behaves as an int.
Factored = tuple[Any, Any]


class PublicKey(Record, frozen=True):
    modulus: bytes
    base: bytes  # h = (-x²)ⁿ mod n², for a random x.

    def __post_init__(self) -> None:
        if self.n.bit_length() != KEY_BITS:
            raise ValueError(f"a Paillier key must have {KEY_BITS} bits")

    @property
    def n(self) -> int:
        n: int = mpz.from_bytes(self.modulus)
        return n


class PrivateKey(Record, frozen=True):
    public: PublicKey
    p: bytes

    def as_phe(self) -> Any:
        return _phe_key(self.public.modulus, self.p)


class Ciphertexts(Record, frozen=True):
    """Ciphertexts in factored form, one for each row of `data`: u, then t."""

    data: np.ndarray

    def __post_init__(self) -> None:
        if self.data.dtype != np.uint8 or self.data.shape[1:] != (2 * _KEY_BYTES,):
            raise ValueError("these are not ciphertexts")

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: slice | np.ndarray) -> "Ciphertexts":
        return Ciphertexts(self.data[rows])

    @classmethod
    def of(cls, key: PublicKey, ciphertexts: Iterable[int]) -> "Ciphertexts":
        n = key.n
        return cls._from_factored(_factor(ciphertext, n) for ciphertext in ciphertexts)

    @classmethod
    def join(cls, blocks: Iterable["Ciphertexts"]) -> "Ciphertexts":
        return cls(np.concatenate([np.empty((0, 2 * _KEY_BYTES), np.uint8), *(block.data for block in blocks)]))

    @classmethod
    def _from_factored(cls, pairs: Iterable[Factored]) -> "Ciphertexts":
        data = b"".join([unit.to_bytes(_KEY_BYTES) + tail.to_bytes(_KEY_BYTES) for unit, tail in pairs])
        return cls(np.frombuffer(data, np.uint8).reshape(-1, 2 * _KEY_BYTES))

    def factored(self) -> list[Factored]:
        data = self.data.tobytes()
        halves = [mpz.from_bytes(data[at : at + _KEY_BYTES]) for at in range(0, len(data), _KEY_BYTES)]
        return list(zip(halves[::2], halves[1::2], strict=True))

    def whole(self, key: PublicKey) -> list[Ciphertext]:
        n = key.n
        return [add_plain(unit, tail, n) for unit, tail in self.factored()]


def generate_key() -> PrivateKey:
    """Fixed-base encryption needs p ≡ q ≡ 3 (mod 4) and gcd(p - 1, q - 1) = 2, which `phe` does not ensure."""
    primes: list[int] = []
    while True:
        p = phe.util.getprimeover(KEY_BITS // 2)
        if p % 4 != 3:
            continue
        for q in primes:
            if math.gcd(p - 1, q - 1) == 2 and (n := p * q).bit_length() == KEY_BITS:
                base = gmpy2.powmod(-(_random_unit(n) ** 2) % n, n, n * n)
                return PrivateKey(
                    PublicKey(n.to_bytes(_KEY_BYTES), base.to_bytes(2 * _KEY_BYTES)), p.to_bytes(_KEY_BYTES)
                )
        primes.append(p)


def encrypt(key: PublicKey, plaintexts: Sequence[int]) -> Ciphertexts:
    """Negative numbers wrap modulo n."""
    table, n = _powers(key.modulus, key.base), key.n
    square = n * n
    pairs = []
    for plaintext in plaintexts:
        digits = secrets.token_bytes(_EXPONENT_BYTES)
        product, tail = multiply_out(map(list.__getitem__, table, digits), square)
        unit, carried = _factor(product, n)
        pairs.append((unit, (tail + carried + plaintext) % n))
    return Ciphertexts._from_factored(pairs)


def refresh(key: PublicKey, ciphertexts: Sequence[int]) -> Ciphertexts:
    """Multiply each by a full fresh rⁿ. The key holder can recover a ciphertext's random factor, so it gets no less."""
    n = key.n
    square = n * n
    return Ciphertexts.of(key, (c * gmpy2.powmod(_random_unit(n), n, square) % square for c in ciphertexts))


def decrypt(key: PrivateKey, ciphertexts: Ciphertexts) -> list[int]:
    private = key.as_phe()
    return [private.raw_decrypt(int(ciphertext)) for ciphertext in ciphertexts.whole(key.public)]


def add_plain(ciphertext: int, plaintext: int, n: int) -> Ciphertext:
    return Ciphertext(ciphertext * (1 + plaintext % n * n) % (n * n))


def multiply_out(pairs: Iterable[Factored], square: int) -> Factored:
    """The product of the units and the sum of the tails: `add_plain` of the two is the encrypted sum."""
    product, total, remaining = mpz(1), mpz(0), iter(pairs)
    # Two units multiply to less than n² without a reduction.
    for (unit, tail), (next_unit, next_tail) in zip_longest(remaining, remaining, fillvalue=(1, 0)):
        product = unit * next_unit * product % square
        total += tail + next_tail
    return product, total


def _factor(ciphertext: int, n: int) -> Factored:
    high, unit = divmod(ciphertext, n)
    try:
        return unit, high * gmpy2.invert(unit, n) % n
    except ZeroDivisionError as error:
        raise MessageError("A ciphertext is not valid for this key.") from error


def _random_unit(n: int) -> int:
    return 1 + secrets.randbelow(int(n) - 1)


@lru_cache(maxsize=8)
def _phe_key(modulus: bytes, p: bytes) -> Any:
    n, first = int.from_bytes(modulus), int.from_bytes(p)
    return phe.PaillierPrivateKey(phe.PaillierPublicKey(n), first, n // first)


@lru_cache(maxsize=3)
def _powers(modulus: bytes, base: bytes) -> list[list[Factored]]:
    """Entry [i][d] is h^(d·256^i), factored. About 20 MB."""
    n = mpz.from_bytes(modulus)
    step_unit, step_tail = _factor(mpz.from_bytes(base), n)
    table = []
    for _ in range(_EXPONENT_BYTES):
        # Carrying each unit's inverse along is much cheaper than inverting it.
        step_inverse = gmpy2.invert(step_unit, n)
        unit, tail, inverse = mpz(1), mpz(0), mpz(1)
        row = []
        for _ in range(256):
            row.append((unit, tail))
            high, unit = divmod(unit * step_unit, n)
            inverse = inverse * step_inverse % n
            tail = (tail + step_tail + high * inverse) % n
        table.append(row)
        step_unit, step_tail = unit, tail
    return table
