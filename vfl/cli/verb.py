"""What the verbs share."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from vfl.project import Project

Verbs: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


@dataclass(frozen=True)
class Outcome:
    text: str
    fields: dict[str, Any]  # Printed instead of `text` with --json.
    notes: list[str] = field(default_factory=list)


def project_verb(
    verbs: Verbs, name: str, summary: str, run: Callable[["Project", argparse.Namespace], Outcome]
) -> argparse.ArgumentParser:
    def handler(args: argparse.Namespace) -> Outcome:
        from vfl.project import Project

        return run(Project(args.project), args)

    parser = verbs.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
    parser.add_argument("project", metavar="PROJECT", help="the project's folder")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(handler=handler)
    return parser


def announce(seconds: float) -> None:
    print(f"About {max(1, round(seconds))} s. Ctrl+C cancels.", file=sys.stderr)


def table(rows: list[list[str]]) -> str:
    """The first column on the left, the others on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in rows
    )
