"""The two texts that people pass on: a host's secret invitation, and a party's public card."""

import base64
import re
from dataclasses import dataclass, field
from hashlib import sha256

from vfl.errors import InputError

SUFFIX = ".invitation"
SECRET_BYTES = 28

_PIN_BYTES = 32
_CHECK_BYTES = 3
_ADDRESS = re.compile(
    r"(?:(?P<name>[A-Za-z0-9][A-Za-z0-9._-]{0,252})|\[(?P<six>[0-9A-Fa-f:.]{2,45})\]):(?P<port>\d{1,5})"
)
_CARD = "vfl-card:"


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        match = _ADDRESS.fullmatch(text)
        if not match or not 0 < int(match["port"]) < 1 << 16:
            raise InputError("Write the address as NAME:PORT, such as vfl.example.org:8471.")
        return cls(match["name"] or match["six"], int(match["port"]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Invitation:
    """Where a party is, the SHA-256 of its TLS certificate, and the secret that admits one host."""

    address: Address
    pin: bytes
    secret: bytes = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "Invitation":
        """Errors never quote the text, since it holds the secret."""
        tidy = _untangled(text)
        if tidy.startswith(_CARD):
            raise InputError("This is a party's card, which is for other servers. Ask it for an invitation instead.")
        scheme, _, rest = tidy.partition("://")
        if scheme.lower() != "vfl":
            raise InputError("This is not an invitation. One starts with vfl:// and comes from `vfl serve`.")
        address, _, code = rest.partition("/")
        content = _decode(code, _PIN_BYTES + SECRET_BYTES, "invitation")
        return cls(Address.parse(address), content[:_PIN_BYTES], content[_PIN_BYTES:])

    def reveal(self) -> str:
        return f"vfl://{self.address}/{_encode(self.pin + self.secret)}"


def card_of(key: bytes) -> str:
    return _CARD + _encode(key)


def key_on(card: str) -> bytes:
    tidy = _untangled(card)
    if not tidy.startswith(_CARD):
        raise InputError(f"This is not a card. One starts with {_CARD} and is shown by that party's `vfl serve card`.")
    return _decode(tidy.removeprefix(_CARD), 32, "card")


def _untangled(text: str) -> str:
    """Mail and chat programs wrap long lines and put links in brackets."""
    return "".join(text.split()).strip("<>\"'`“”.")


def _encode(content: bytes) -> str:
    return base64.urlsafe_b64encode(content + _check(content)).decode().rstrip("=")


def _decode(code: str, size: int, what: str) -> bytes:
    try:
        data = base64.urlsafe_b64decode(code + "==")
    except ValueError:
        data = b""
    if data[size:] != _check(data[:size]):
        raise InputError(f"The {what} is cut short or has a wrong character. Copy the whole of it again.")
    return data[:size]


def _check(content: bytes) -> bytes:
    return sha256(content).digest()[:_CHECK_BYTES]
