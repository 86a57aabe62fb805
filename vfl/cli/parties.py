"""`vfl parties`."""

from __future__ import annotations

import argparse
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

from vfl.cli.verb import Outcome, Verbs, project_verb, table

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.parties import Connection


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "parties", "show who is connected, and what has crossed between the parties", _run)
    parser.add_argument("--reconnect", metavar="NAME=INVITATION", help="use a new invitation from the same party")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from msgspec import to_builtins

    if args.reconnect:
        name, _, invitation = args.reconnect.partition("=")
        project.reconnect(name, invitation)
    connections, transcript = project.connections(), project.transcript()
    sizes: Counter[str] = Counter()
    for exchange in transcript:
        for crossing in exchange.traffic.crossings:
            sizes[f"{crossing.sender} → {crossing.receiver}: {crossing.release}"] += crossing.bytes
    return Outcome(
        "\n".join(f"{connection.name}: {_state(connection)}" for connection in connections)
        + "\n\n"
        + table([["what crossed", "bytes"], *([what, f"{size:,}"] for what, size in sorted(sizes.items()))]),
        {"parties": [asdict(connection) for connection in connections], "transcript": to_builtins(transcript)},
    )


def _state(connection: Connection) -> str:
    if not connection.is_remote:
        return "simulated on this machine"
    return f"not connected. {connection.problem}" if connection.problem else f"connected at {connection.address}"
