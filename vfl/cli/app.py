"""`vfl app`."""

import argparse
import os
import socket
import subprocess
import sys
from pathlib import Path

from vfl.cli.verb import Verbs
from vfl.errors import InputError

_LOOPBACK = "127.0.0.1"


def add_to(verbs: Verbs) -> None:
    parser = verbs.add_parser("app", help="open the dashboard", description="Open the dashboard on this computer.")
    add = parser.add_argument
    add("project", metavar="PROJECT", nargs="?", help="a project's folder (default: projects in ~/vfl-projects)")
    add("--port", metavar="N", type=int, help="default: the first free one from 8501")
    add("--no-browser", action="store_true", help="only print the address")
    parser.set_defaults(handler=_run)


def _run(args: argparse.Namespace) -> None:
    from vfl.ui.stages import ROOT

    environment = os.environ | {"VFL_PERSONAL": "1"}
    if args.project:
        folder = Path(args.project).expanduser().resolve()
        if folder.is_file():
            raise InputError(f"{args.project} is a file. A project is a folder: name a new or an existing one.")
        environment["VFL_PROJECT"] = str(folder)
    has_screen = sys.platform != "linux" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
    command = [sys.executable, "-P", "-m", "streamlit", "run", str(ROOT / "app.py"), f"--server.address={_LOOPBACK}"]
    command += [f"--server.headless={args.no_browser or not has_screen}", "--server.showEmailPrompt=false"]
    command.append("--server.maxUploadSize=1000")
    if args.port is not None:
        _check_port(args.port)
        command.append(f"--server.port={args.port}")
    if os.name == "nt":
        sys.exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)  # noqa: S606


def _check_port(port: int) -> None:
    try:
        socket.create_server((_LOOPBACK, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is taken or not allowed. Choose another, or leave --port out.") from None
