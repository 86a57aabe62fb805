"""A party's long-lived key pair, and the sealed channel that two parties derive from theirs."""

import secrets

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from vfl.errors import MessageError

_NONCE_BYTES = 12


class Identity:
    def __init__(self, secret: bytes | None = None) -> None:
        self.secret = secret or secrets.token_bytes(32)
        self._key = X25519PrivateKey.from_private_bytes(self.secret)
        self.public = self._key.public_key().public_bytes_raw()

    def channel(self, peer: bytes, context: bytes) -> "Channel":
        try:
            shared = self._key.exchange(X25519PublicKey.from_public_bytes(peer))
        except ValueError as error:
            raise MessageError("A party's public key is not valid.") from error
        return Channel(HKDF(hashes.SHA256(), 32, salt=None, info=b"vfl channel " + context).derive(shared))


class Channel:
    """Authenticated encryption between two identities. `label` binds a message to its place in the exchange."""

    def __init__(self, key: bytes) -> None:
        self._cipher = AESGCM(key)

    def seal(self, data: bytes, label: bytes) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, label)

    def open(self, data: bytes, label: bytes) -> bytes:
        try:
            return self._cipher.decrypt(data[:_NONCE_BYTES], memoryview(data)[_NONCE_BYTES:], label)
        except (InvalidTag, ValueError) as error:
            raise MessageError("A sealed message was altered, or was not sealed by the expected party.") from error
