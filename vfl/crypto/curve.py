"""A keyed function of ids on Curve25519 that its key holder can apply without seeing the id.

For the point P of an id, the asker sends r·P, the key holder returns k·r·P, and the asker multiplies by 1/r. Points
travel as their 32-byte x-coordinates, end to end in one string.
"""

import secrets
from hashlib import sha256

import gmpy2
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from vfl.errors import MessageError

POINT_BYTES = 32
DIGEST_BYTES = 16

_PRIME = gmpy2.mpz(2**255 - 19)
_ORDER = 2**252 + 27742317777372353535851937790883648493
_A = 486662


def new_scalar() -> bytes:
    """X25519 multiplies only by 8·t with 2**251 ≤ t < 2**252."""
    return (8 * (2**251 + secrets.randbits(251))).to_bytes(POINT_BYTES, "little")


def inverse(scalar: bytes) -> bytes:
    """The scalar that undoes this one. A point and its negative share an x, so t or −t will do, and one is in range."""
    t = pow(8 * int.from_bytes(scalar, "little"), -1, _ORDER)
    return (8 * max(t, _ORDER - t)).to_bytes(POINT_BYTES, "little")


def blind(scalar: bytes, digests: bytes) -> bytes:
    """Each id digest's point, multiplied."""
    return multiply(scalar, b"".join(map(_point, _pieces(digests, DIGEST_BYTES))))


def multiply(scalar: bytes, points: bytes) -> bytes:
    times, load = X25519PrivateKey.from_private_bytes(scalar).exchange, X25519PublicKey.from_public_bytes
    try:
        return b"".join([times(load(point)) for point in _pieces(points, POINT_BYTES)])
    except ValueError as error:
        raise MessageError("A scrambled id is not a valid point.") from error


def tags_of_points(scalar: bytes, points: bytes) -> bytes:
    """A 128-bit hash of each multiplied point."""
    return _hashed(multiply(scalar, points))


def tags_of_digests(scalar: bytes, digests: bytes) -> bytes:
    return _hashed(blind(scalar, digests))


def _point(digest: bytes) -> bytes:
    """Hash until x is on the curve. X25519 also accepts the twist, but which of the two would survive blinding."""
    candidate = b"vfl id point " + digest
    while True:
        candidate = sha256(candidate).digest()
        x = gmpy2.bit_clear(int.from_bytes(candidate, "little"), 255)
        if gmpy2.jacobi(x * (x * (x + _A) + 1) % _PRIME, _PRIME) == 1:
            return candidate


def _hashed(points: bytes) -> bytes:
    return b"".join([sha256(point).digest()[:DIGEST_BYTES] for point in _pieces(points, POINT_BYTES)])


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[start : start + size] for start in range(0, len(data), size)]
