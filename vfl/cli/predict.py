"""`vfl predict`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from vfl.cli.verb import Outcome, Verbs, project_verb

if TYPE_CHECKING:
    from vfl.project import Project


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "predict", "score customers", _run)
    add = parser.add_argument
    add("--rows", metavar="FILE", help="your own columns for the customers to score (default: the demo's pool)")
    add("--out", metavar="FILE", required=True, help="a .csv or .xlsx file")
    add("--run", help="default: the latest")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from vfl.data.export import write_table

    scores = project.predict(args.rows, run=args.run)
    write_table(scores, args.out)
    federated = int((scores["source"] == "federated").sum())
    return Outcome(f"Scored {len(scores):,} rows.", {"rows": len(scores), "federated_rows": federated})
