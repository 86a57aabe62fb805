"""Who may be at the other end. Unless launched as a personal app on loopback, the dashboard assumes strangers."""

import os
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from vfl.errors import InputError

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host")


def is_personal_server() -> bool:
    return os.environ.get("VFL_PERSONAL") == "1" and st.get_option("server.address") in _LOOPBACK


def is_hosted() -> bool:
    """Call it from a page, not from a job: it reads the visitor's request."""
    if not is_personal_server():
        return True
    # A tunnel, or a web page whose name resolves to loopback, reaches a personal server too.
    headers = st.context.headers
    host = urlsplit("//" + headers.get("Host", "localhost")).hostname
    return host not in _LOOPBACK or any(name in headers for name in _PROXY_HEADERS)


def projects_folder() -> Path:
    return Path(os.environ.get("VFL_HOME") or "~/vfl-projects").expanduser().resolve()


def visitors_folder() -> Path:
    default = Path(tempfile.gettempdir()) / f"vfl-visitors-{Path.home().name}"
    return Path(os.environ.get("VFL_VISITORS") or default).expanduser().resolve()


def idle_seconds() -> float:
    return 60 * float(os.environ.get("VFL_IDLE_MINUTES") or 120)


def upload_megabytes() -> int:
    """For `st.file_uploader(max_upload_size=...)`."""
    return int(os.environ.get("VFL_UPLOAD_MB") or 50) if is_hosted() else int(st.get_option("server.maxUploadSize"))


def listed_guests() -> list[str]:
    """The addresses of the guests that the operator lets visitors connect to."""
    return os.environ.get("VFL_GUESTS", "").replace(",", " ").split()


def check_guest(address: str) -> None:
    """Refuse an address that this visitor may not make the server connect to."""
    if is_hosted() and _place(address) not in {_place(listed) for listed in listed_guests()} - {None}:
        raise InputError(
            "This server connects only to partners that its operator has listed. "
            "Ask the operator to add this one, or run vfl on your own computer."
        )


def upload_notice() -> str:
    """Show it beside every upload."""
    if not is_hosted():
        return "Files stay on this computer, in the project's folder."
    return (
        "Files are uploaded to the server that runs this page, whose operator can read them, and are deleted after "
        f"{idle_seconds() / 60:,.0f} idle minutes. For confidential data, run vfl on your own computer."
    )


def _place(address: str) -> tuple[str, int | None] | None:
    try:
        parts = urlsplit(address if "//" in address else "//" + address)
        return (parts.hostname, parts.port) if parts.hostname else None
    except ValueError:
        return None
