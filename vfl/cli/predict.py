"""`vfl predict`."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from vfl.cli import predict_text
from vfl.cli.verb import Outcome, Verbs, already_done, project_verb, share
from vfl.errors import InputError

if TYPE_CHECKING:
    from vfl.inference.decision import DecisionOptions
    from vfl.project import Project


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "predict", "score customers, paying the guests only where it matters", _run)
    add = parser.add_argument
    add("--rows", metavar="FILE", help="your own columns for the customers to score (default: the demo's pool)")
    add("--out", metavar="FILE", help="where the scores go: .csv, .xlsx or .parquet")
    add("--run", help="default: the latest")

    routing = parser.add_argument_group("whom to send to the guests")
    add, either = routing.add_argument, routing.add_mutually_exclusive_group().add_argument
    add("--route", choices=["all", "local", "nearest", "gate"], help="default: all, or gate with the next two")
    either("--hit-rate", metavar="H", type=share, help="of the skipped answers, how many must stand (default 0.95)")
    either("--max-calls", metavar="N", type=int, help="the most customers to send, spot check included")
    add("--spot-check", metavar="SHARE", type=share, default=0.0, help="of the skipped, to send anyway as a test")
    add("--price", type=float, default=0.0, help="of one call, to show costs")
    add("--preview", action="store_true", help="show what calls would buy, and make none")

    deciding = parser.add_argument_group("the decision")
    either = deciding.add_mutually_exclusive_group().add_argument
    either("--threshold", metavar="P|balanced", type=_threshold, help="the probability to flag from (default 0.5)")
    either("--positive-rate", metavar="SHARE", type=share, help="flag about this share of customers")
    either("--costs", metavar=("FALSE_ALARM", "MISS"), type=float, nargs=2, help="what each kind of error costs")
    either("--tolerance", metavar="AMOUNT", type=float, help="for a number: answers this close count as the same")

    add = parser.add_argument_group("free reports (without --out, on the latest batch)").add_argument
    add("--explain", metavar="ID", action="append", default=[], help="why this customer got their score; repeatable")
    add("--scorecard", action="store_true", help="what your features and each party add to the model")
    add("--profile", metavar="SHARE", type=share, nargs="?", const=0.1, help="describe the top scorers (default 0.1)")
    add("--profile-class", metavar="CLASS", help="the class to rank by (default: the positive, or last, one)")
    add("--batch", metavar="N", type=int, help="use this saved batch instead of scoring; --out writes it again")


def _threshold(text: str) -> float | str:
    return "balanced" if text.lower() == "balanced" else share(text)


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from vfl.data.export import write_table

    reports = args.explain or args.scorecard or args.profile is not None
    if args.preview:
        if reports or args.batch is not None:
            raise InputError(
                "--preview scores nobody, so it cannot go with --explain, --scorecard, --profile or --batch."
            )
        return _preview(project, args)
    if args.rows and args.batch is not None:
        raise InputError("Give either --rows to score, or a saved --batch, not both.")
    if not args.out and (args.rows or not (reports or args.batch is not None)):
        raise InputError("Say where the scores go with --out FILE, or look first with --preview.")
    parts = []
    if args.batch is not None:
        parts.append(predict_text.summary(project.scoring(args.batch)))
        if args.out:
            write_table(project.scores(args.batch), args.out)
    elif args.out:
        parts.append(_score(project, args))
    with already_done(f"The scores were written to {args.out}." if args.out else None):
        parts += _reports(project, args)
    fields = {name: value for part in parts for name, value in part.fields.items()}
    return Outcome("\n\n".join(part.text for part in parts), fields, [note for part in parts for note in part.notes])


def _score(project: Project, args: argparse.Namespace) -> Outcome:
    from vfl.data.export import check_writable, write_table
    from vfl.inference.decision import check_share

    check_writable(args.out)
    out, rows = Path(args.out).expanduser(), Path(args.rows or ".").expanduser()
    if out.is_file() and rows.is_file() and out.samefile(rows):
        raise InputError("--out names the file of --rows, whose columns would be lost. Choose another name.")
    if args.profile is not None:
        check_share("The share of top customers", args.profile)
    pool = project.pool(args.rows, run=args.run)
    check_writable(args.out, len(pool.table))
    scores = project.predict(
        pool,
        route=args.route,
        hit_rate=args.hit_rate,
        max_calls=args.max_calls,
        spot_check=args.spot_check,
        price=args.price,
        **_decision(args),
    )
    scoring = project.scoring()
    with already_done(f"The scores are saved: --batch {scoring.number} writes them for free."):
        write_table(scores, args.out)
    return predict_text.summary(scoring)


def _preview(project: Project, args: argparse.Namespace) -> Outcome:
    from vfl.inference.routing import Request

    request = Request.checked(args.route, args.hit_rate, args.max_calls, args.spot_check)
    pool = project.pool(args.rows, run=args.run)
    curve = project.tradeoff(pool, price=args.price, **_decision(args))
    router = pool.router(project.decision(pool.run.number, **_decision(args)))
    forecast = router.route(request).forecast
    notes = [*filter(None, [pool.drift_warning]), *router.cautions(request, forecast), *pool.notes]
    return predict_text.preview(len(pool.table), curve, request.route, forecast, args.price, notes)


def _reports(project: Project, args: argparse.Namespace) -> list[Outcome]:
    parts = []
    if args.explain:
        parts.append(predict_text.explanations([project.explain(id, args.batch) for id in args.explain]))
    if args.scorecard:
        run = project.run(args.run if args.batch is None else project.scoring(args.batch).run)
        parts.append(predict_text.scorecard(project.scorecard(run.number), run.importance))
    if args.profile is not None:
        traits = project.profile(args.batch, top=args.profile, of=args.profile_class)
        parts.append(predict_text.profile(traits, args.profile))
    return parts


def _decision(args: argparse.Namespace) -> DecisionOptions:
    return {
        "threshold": args.threshold,
        "positive_rate": args.positive_rate,
        "costs": args.costs,
        "tolerance": args.tolerance,
    }
