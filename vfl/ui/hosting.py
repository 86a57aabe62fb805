"""Who may be at the other end. Unless launched as a personal app on loopback, the dashboard assumes strangers."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import streamlit as st

from vfl.ui import text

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
    return Path(os.environ.get("VFL_VISITORS") or "~/.cache/vfl/visitors").expanduser().resolve()


def idle_seconds() -> float:
    return 60 * float(os.environ.get("VFL_IDLE_MINUTES") or 120)


def idle_time() -> str:
    minutes = round(idle_seconds() / 60)
    unit, length = next(pair for pair in (("day", 1440), ("hour", 60), ("minute", 1)) if minutes % pair[1] == 0)
    return text.count(minutes // length, unit)


def job_seconds() -> float:
    return 60 * float(os.environ.get("VFL_JOB_MINUTES") or 10)


def visitor_bytes() -> int:
    return 1_000_000 * int(os.environ.get("VFL_VISITOR_MB") or 400)


def archive_megabytes() -> int | None:
    return 4 * upload_megabytes() if is_hosted() else None


def upload_megabytes() -> int:
    return int(os.environ.get("VFL_UPLOAD_MB") or 30) if is_hosted() else int(st.get_option("server.maxUploadSize"))


def upload_notice() -> str:
    """Show it beside every upload."""
    if not is_hosted():
        return "Files stay on this computer, in the project's folder."
    return (
        "Files are uploaded to the server that runs this page, whose operator can read them, and are deleted after "
        f"{idle_time()} without use. For confidential data, run vfl on your own computer."
    )
