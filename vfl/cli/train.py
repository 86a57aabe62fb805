"""`vfl train`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, Verbs, announce, project_verb, table

if TYPE_CHECKING:
    from vfl.project import Project

_OPTIONS = ("model", "protection", "local_only", "seed", "learning_rate", "iterations", "depth", "bins", "epsilon")


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "train", "train a joint model, and a local one to compare it with", _run)
    add = parser.add_argument
    add(
        "--model",
        choices=["logistic", "linear", "boosting", "neural"],
        help="default: logistic, or linear for a number",
    )
    add("--protection", choices=["paillier", "shares"], help="default: paillier for logistic and linear, else shares")
    add("--epsilon", metavar="E|none", type=_epsilon, help="the network's privacy budget; none can give away labels")
    add("--seed", type=int, help="for the model's own randomness, never for masks or keys")
    add("--local-only", action="store_true", help="use your own columns only, and contact no guest")
    add("--learning-rate", metavar="RATE", type=float, help="default: chosen by the model")
    add("--iterations", metavar="N", type=int, help="rounds, trees or steps (default: until it stops improving)")
    add("--depth", metavar="N", type=int, help="of each boosted tree")
    add("--bins", metavar="N", type=int, help="for each column, in boosting")
    add("--validation-out", metavar="FILE", help="also write the validation rows' labels and scores")


def _epsilon(text: str) -> float | str:
    try:
        return "none" if text.lower() == "none" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError("give a number above 0, or none") from None


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from msgspec import to_builtins

    from vfl.data.export import check_writable, write_table

    options: dict[str, Any] = {name: getattr(args, name) for name in _OPTIONS}
    if args.validation_out:
        check_writable(args.validation_out)
    announce(project.estimate(**options).seconds)
    run = project.train(**options)
    if args.validation_out:
        write_table(project.validation_scores(run.number), args.validation_out)
    models = {"local": run.local} | ({"federated": run.federated} if run.federated else {})
    rows = [[name, *(f"{metrics[name]:.4f}" for metrics in models.values())] for name in run.local]
    text = f"Run {run.number}: {run.seconds:.1f} s, {run.traffic.bytes / 1e6:.1f} MB exchanged.\n\n"
    text += table([["validation", *models], *rows])
    if lift := run.lift:
        text += f"\n\nThe guests change {lift.metric} by {lift.value:+.4f} (95%: {lift.low:+.4f} to {lift.high:+.4f})."
    if run.epsilon is not None:
        text += f"\nPrivacy spent: ε = {run.epsilon:.3g}."
    fields = {
        "run": run.number,
        "seconds": run.seconds,
        "local": run.local,
        "federated": run.federated,
        "epsilon": run.epsilon,
        "model": run.settings.model,
        "protection": run.settings.protection,
        "rows": run.rows,
        "lift": to_builtins(run.lift),
        "importance": run.importance,
        "bytes": run.traffic.bytes,
        "rounds": run.traffic.rounds,
        "notes": run.notes,
    }
    return Outcome(text, fields, run.notes)
