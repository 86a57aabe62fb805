"""A server's folder: its keys, and for each invited host an admission, an audit log and a vault of its own."""

import re
import secrets
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import filelock

from vfl.crypto.identity import Identity
from vfl.errors import InputError
from vfl.network.audit import AuditLog
from vfl.network.certificates import new_key_and_certificate, pin_of
from vfl.network.invitations import SECRET_BYTES, SUFFIX, Address, Invitation, card_of
from vfl.network.wire import Role
from vfl.records import Record
from vfl.store.files import Vault, write_atomically

_HOST_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


class Listening(Record, frozen=True):
    """How the server last ran."""

    role: Role
    port: int
    address: str  # What invitations tell a host to connect to.


class Home:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser().resolve()
        if self.folder.is_file():
            raise InputError(f"{folder} is a file. A server keeps its keys and work in a folder: name one.")
        self.tls_file = self.folder / "tls.pem"
        self.policy_file = self.folder / "policy.toml"
        self._vault = Vault(self.folder)
        self._admissions = self._vault.sub("admissions")

    @cached_property
    def identity(self) -> Identity:
        """The folder's keys are made on first use."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with filelock.FileLock(self.folder / ".keys.lock", mode=0o600):
            if not self.tls_file.exists():
                write_atomically(self.tls_file, new_key_and_certificate())
            if (secret := self._vault.get("identity", bytes)) is None:
                self._vault.put("identity", secret := Identity().secret)
        return Identity(secret)

    @property
    def card(self) -> str:
        return card_of(self.identity.public)

    @property
    def listening(self) -> Listening | None:
        return self._vault.get("listening", Listening)

    def record_listening(self, listening: Listening) -> None:
        self._vault.put("listening", listening)

    def hosts(self) -> list[str]:
        """Every host that was ever invited."""
        return self._vault.sub("hosts").names()

    def admitted(self) -> list[str]:
        return self._admissions.names()

    def invite(self, host: str) -> Path:
        """Write an invitation, and return its file. An earlier one for this host stops working; its work stays."""
        host = _checked(host)
        address, secret = self._served().address, secrets.token_bytes(SECRET_BYTES)
        invitation = Invitation(Address.parse(address), pin_of(self.tls_file.read_bytes()), secret)
        write_atomically(self.invitation_file(host), f"{invitation.reveal()}\n".encode())
        self._admissions.put(host, sha256(secret).digest())
        self.audit_log(host).write("invited")
        return self.invitation_file(host)

    def revoke(self, host: str) -> None:
        host = self.known(host)
        self._admissions.remove(host)
        self.invitation_file(host).unlink(missing_ok=True)
        self.audit_log(host).write("revoked")

    def host_with(self, secret: bytes) -> str | None:
        """Read afresh for each request, so that a revocation takes effect at once."""
        digest = sha256(secret).digest()
        for host in self.admitted():
            if secrets.compare_digest(self._admissions.get(host, bytes) or b"", digest):
                return host
        return None

    def known(self, host: str) -> str:
        self._served()
        if _checked(host) not in self.hosts():
            raise InputError(f"No host called '{host}' was invited. The hosts are: {', '.join(self.hosts())}.")
        return _checked(host)

    def invitation_file(self, host: str) -> Path:
        return self._vault.sub("invitations").path(host + SUFFIX)

    def work(self, host: str) -> Vault:
        return self._vault.sub("hosts").sub(host).sub("work")

    def audit_log(self, host: str) -> AuditLog:
        return AuditLog(self._vault.sub("hosts").sub(host).path("audit.jsonl"))

    def _served(self) -> Listening:
        if (listening := self.listening) is None:
            raise InputError(f"No server has run in {self.folder}. Start `vfl serve guest` or `collaborator` first.")
        return listening


def _checked(host: str) -> str:
    # In one letter case, because some file systems would give two spellings the same folder.
    if not _HOST_NAME.fullmatch(name := host.lower()):
        raise InputError("Name the host with up to 40 letters, digits or dashes, such as acme-bank.")
    return name
