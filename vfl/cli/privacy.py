"""`vfl privacy`."""

from __future__ import annotations

import argparse
import math
from typing import TYPE_CHECKING

from vfl.cli.verb import Outcome, Verbs, announce, project_verb, table

if TYPE_CHECKING:
    from vfl.project import Project


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "privacy", "show the differential privacy (ε) spent by a run and the project", _run)
    parser.add_argument("--run", help="default: the latest")
    parser.add_argument(
        "--sweep", metavar="E", type=float, nargs="*", help="first train the network at each ε, which spends privacy"
    )


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from msgspec import to_builtins

    if args.sweep is not None:
        announce(project.sweep_seconds(args.sweep or None))
        project.sweep(args.sweep or None)
    sweep, spent = project.last_sweep(), project.privacy(args.run)
    amounts = {"run": spent.run, "project": spent.project, "noised trainings": spent.noised}
    rows = [
        [name, "unbounded" if math.isinf(one) else f"{one:.3g}"] for name, one in amounts.items() if one is not None
    ]
    text = table([["spent by", f"ε at δ = {spent.delta:g}"], *rows])
    if spent.unbounded_by:
        text += f"\n\nGuests were sent sums without noise in {', '.join(spent.unbounded_by)}."
    if sweep:
        rows = [[f"{p.epsilon:g}", "PCA offer" if p.offered else "selected", f"{p.value:.4f}"] for p in sweep.points]
        text += "\n\n" + table([["ε", "guests' columns", sweep.metric], *rows])
    fields = {
        "delta": spent.delta,
        "run": _bounded(spent.run),
        "project": _bounded(spent.project),
        "noised": spent.noised,
        "trainings": spent.trainings,
        "unbounded_by": spent.unbounded_by,
        "sweep": to_builtins(sweep),
    }
    return Outcome(text, fields)


def _bounded(epsilon: float | None) -> float | None:
    """JSON has no infinity."""
    return None if epsilon == math.inf else epsilon
