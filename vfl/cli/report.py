"""`vfl report`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from vfl.cli.verb import Outcome, Verbs, project_verb

if TYPE_CHECKING:
    from vfl.project import Project


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "report", "write the results as one page to share or print", _run)
    parser.add_argument("--out", metavar="FILE.html", required=True, help="where the report goes")
    parser.add_argument("--run", help="default: the latest")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    page = project.report(args.out, run=args.run)
    return Outcome(f"Wrote {args.out}. Open it in a browser.", {"out": args.out, "bytes": len(page.encode())})
