"""`vfl sample`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, Verbs, project_verb, share, table
from vfl.errors import InputError

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.sampling import Sample
    from vfl.sampling.rings import Rate

_RATE_FORM = "such as 2=boundary, 1,3=0.25, all=even, or 4= and eleven rates with commas between"


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "sample", "choose which rows train; with no choice, show the present sample", _run)
    choose, add = parser.add_mutually_exclusive_group().add_argument, parser.add_argument
    choose("--rows", metavar="N", type=int, help="a suggested sample of this many training rows")
    choose("--all", action="store_true", help="every training row")
    choose(
        "--rate",
        metavar="CLUSTERS=RATE",
        action="append",
        help=f"boundary, centre, even, all, none, or rates from 0 to 1, {_RATE_FORM}; may be repeated",
    )
    choose("--undo", action="store_true", help="go back one step")
    add("--share", type=share, default=0.2, help="of a cluster's rows, for boundary, centre and even (default: 0.2)")
    add("--random", action="store_true", help="with --rows: a random sample in the population's proportions")
    add(
        "--clusters", metavar="K|auto", type=_count, default=argparse.SUPPRESS, help="default: the last choice, or auto"
    )
    add("--seed", type=int, default=0, help="for the draw (default: 0)")
    add("--curve", action="store_true", help="also show the learning curve, and how many rows are enough")


def _count(text: str) -> int | None:
    try:
        return None if text.lower() == "auto" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError("give a whole number, or auto") from None


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    if args.random and args.rows is None:
        raise InputError("--random needs --rows, the size of the sample.")
    curve = project.learning_curve() if args.curve else None
    _change(project, args)
    everyone, sample = (history := project.samples())[0], history[-1]
    seconds, clusters = project.estimate().seconds, _clusters(project, sample)
    rows = [["", "sample", "all rows"], ["rows", f"{sample.rows:,}", f"{everyone.rows:,}"]]
    for name in ("homogeneity", "diversity"):
        values = getattr(sample, name), getattr(everyone, name)
        rows.append([name, *("-" if value is None else f"{value:.3f}" for value in values)])
    text = f"{sample.action}. Training takes about {max(1, round(seconds))} s.\n\n{table(rows)}"
    for one in clusters:
        text += f"\n\nCluster {one['cluster']}: {one['sampled']:,} of {one['rows']:,} rows.\n{one['description']}"
    fields = {name: getattr(sample, name) for name in ("rows", "homogeneity", "diversity", "seed", "step", "problem")}
    fields |= {"training_rows": everyone.rows, "estimated_seconds": seconds, "clusters": clusters}
    if curve:
        means = curve.scores.mean(axis=0)
        points = [[f"{size:,}", f"{mean:.4f}"] for size, mean in zip(curve.rows, means, strict=True)]
        text += "\n\n" + table([["rows", f"local {curve.metric}"], *points]) + "\n\n"
        text += f"About {curve.enough:,} rows are enough for it." if curve.enough else "It learns too little to tell."
        fields["curve"] = {"metric": curve.metric, "rows": curve.rows.tolist(), "scores": means.tolist()}
        fields["enough_rows"] = curve.enough
    notes = [f"This draft does not train. {sample.problem}"] if sample.problem else []
    return Outcome(text, fields, notes)


def _change(project: Project, args: argparse.Namespace) -> None:
    before = project.cluster_count
    if "clusters" in args:
        project.regroup(args.clusters)
    try:
        if args.undo:
            project.undo_sample()
        elif args.rows is not None or args.all or args.rate:
            rates = _rates(args.rate, len(project.clusters().sizes)) if args.rate else None
            project.sample(args.rows, all=args.all, rates=rates, share=args.share, random=args.random, seed=args.seed)
    except InputError:
        project.regroup(before)
        raise


def _clusters(project: Project, sample: Sample) -> list[dict[str, Any]]:
    overview = project.clusters()
    if not overview.has_features:
        return []
    sampled = overview.atlas.counts(project.sampled(sample)).sum(axis=1)
    return [
        {
            "cluster": index + 1,
            "rows": int(size),
            "sampled": int(sampled[index]),
            "description": overview.sentences[index],
            "outcomes": dict(zip(overview.outcomes.names, overview.mix[index].tolist(), strict=True)),
            "ring_rows": overview.atlas.sizes[index].tolist(),
            "rates": sample.rates[index].tolist(),
        }
        for index, size in enumerate(overview.sizes)
    ]


def _rates(given: list[str], n_clusters: int) -> dict[int, Rate]:
    rates: dict[int, Rate] = {}
    for text in given:
        names, _, value = (part.strip() for part in text.partition("="))
        try:
            clusters = range(1, n_clusters + 1) if names.lower() == "all" else [*map(int, names.split(","))]
            numbers = [] if value.isalpha() else [*map(float, value.split(","))]
        except ValueError:
            raise InputError(f"{text[:60]!r} is not a rate. Write CLUSTERS=RATE, {_RATE_FORM}.") from None
        rates |= dict.fromkeys(clusters, numbers[0] if len(numbers) == 1 else numbers or value)
    return rates
