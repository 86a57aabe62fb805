"""What the verbs share."""

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from vfl.errors import InputError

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


def share(text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise argparse.ArgumentTypeError("give a share such as 0.95 or 95%") from None


@contextmanager
def already_done(what: str | None) -> Iterator[None]:
    """An error in a last, small step must not read as if the costly one had failed too."""
    try:
        yield
    except InputError as error:
        if what is None:
            raise
        raise InputError(f"{error} {what}") from error


def announce(seconds: float) -> None:
    print(f"About {max(1, round(seconds))} s. Ctrl+C cancels.", file=sys.stderr)


def table(rows: list[list[str]]) -> str:
    """The first column on the left, the others on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in rows
    )
