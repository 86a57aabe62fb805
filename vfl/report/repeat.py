"""The section with the settings, and the commands that repeat the run."""

import shlex
from collections.abc import Iterable

from markupsafe import Markup

from vfl.data.demos import DEMOS
from vfl.display import text
from vfl.federation.policy import GuestPolicy
from vfl.models.settings import MODEL_TITLES, PROTECTION_TITLES
from vfl.report.facts import Facts
from vfl.report.markup import code, notes, section, table
from vfl.version import VERSION

_FOLDER = "PROJECT"
_TUNING = ("learning_rate", "iterations", "depth", "bins", "epsilon")


def settings(facts: Facts) -> Markup:
    dataset, run = facts.dataset, facts.run
    split = f"{dataset.training_rows:,} to learn from and {dataset.validation_rows:,} held back"
    rows = [["Customers", f"{dataset.aligned_rows:,} held by every party, matched on “{dataset.id_column}”: {split}"]]
    if run:
        how = "your data only" if run.settings.local_only else PROTECTION_TITLES[run.settings.protection]
        rows.append(["Model", f"{MODEL_TITLES[run.settings.model]}; {how}"])
        rows.append(
            [f"Run {run.number}", f"Trained on {run.created:%d %b %Y at %H:%M} UTC, in {text.duration(run.seconds)}"]
        )
    lines = ["Options not shown are automatic. Keys, masks and noise are never reused, so figures can differ a little."]
    if dataset.demo is None:
        lines.append("Put each party's file or invitation in place of FILE.")
    if facts.samples:
        lines.append("The same rows are drawn if your features were the same when you sampled as when you trained.")
    elif facts.rows < dataset.training_rows:
        lines.append("The sample's own settings were undone, so this draws another of the same size.")
    return section(
        "Settings",
        f"To repeat this, run these commands with vfl {VERSION}.",
        code(map(shlex.quote, command) for command in _commands(facts)),
        table(["Setting", "Value"], rows, "ll"),
        notes(lines),
    )


def _commands(facts: Facts) -> list[list[str]]:
    steps = {"load": _load(facts), "features": _features(facts), "sample": _sample(facts)}
    steps |= {"train": _train(facts), "predict": _predict(facts), "ledger": _ledger(facts)}
    return [["vfl", verb, _FOLDER, *flags] for verb, flags in steps.items() if flags]


def _flags(**values: object) -> list[str]:
    """With "=", a value may begin with a dash."""
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items() if value is not None]


def _each(name: str, values: Iterable[object]) -> list[str]:
    return [f"--{name}={value}" for value in values]


def _load(facts: Facts) -> list[str]:
    dataset, label = facts.dataset, facts.dataset.label
    share = dataset.validation_share
    if dataset.demo:
        return _flags(
            demo=dataset.demo, validation_share=None if share == DEMOS[dataset.demo].validation_share else share
        )
    policies, usual = {guest.name: guest.policy for guest in dataset.guests if guest.policy}, GuestPolicy().min_columns
    allowed = sorted({permission for policy in policies.values() for permission in policy.allow})
    minimums = [f"{name}={policy.min_columns}" for name, policy in policies.items() if policy.min_columns != usual]
    return [
        "--host=FILE",
        *_each("guest", (f"{guest.name}=FILE" for guest in dataset.guests)),
        *_flags(id=dataset.id_column, label=label.column, kind=label.kind, validation_share=share),
        *_flags(positive=label.classes[1] if label.kind == "binary" else None),
        *_each("allow", allowed),
        *_each("guest-min-columns", minimums),
        *_each("guest-epsilon", (f"{name}={policy.epsilon}" for name, policy in policies.items() if policy.epsilon)),
        *_flags(collaborator=None if dataset.has_collaborator else "none"),
    ]


def _features(facts: Facts) -> list[str]:
    dropped = []
    for party in facts.dataset.parties:
        kept = set(facts.selection.columns.get(party.name, []))
        dropped += [id for id in party.ids if id not in kept] if kept or not party.ids else [party.name]
    return [*_each("drop", dropped), *_flags(components=facts.selection.components or None)]


def _sample(facts: Facts) -> list[str]:
    if not facts.samples:
        return _flags(rows=facts.rows if facts.rows < facts.dataset.training_rows else None)
    last = facts.samples[-1]
    common = _flags(clusters=len(last.rates), seed=last.seed)
    if last.action.endswith(("random rows", "suggested rows")):
        return [*_flags(rows=last.rows), *["--random"] * ("random" in last.action), *common]
    rates = (rings[:1] if len(set(rings)) == 1 else rings for rings in last.rates.tolist())
    return [
        *_each("rate", (f"{at}={','.join(f'{rate:.6g}' for rate in rings)}" for at, rings in enumerate(rates, 1))),
        *common,
    ]


def _train(facts: Facts) -> list[str]:
    if facts.run is None:
        return []
    chosen = facts.run.settings
    tuning = {name: getattr(chosen, name) for name in _TUNING} | ({} if chosen.noise else {"epsilon": "none"})
    flags = _flags(model=chosen.model, protection=chosen.protection, seed=chosen.seed, **tuning)
    return [*flags, *["--local-only"] * chosen.local_only]


def _predict(facts: Facts) -> list[str]:
    """The latest batch of this run, with the calls that it came to."""
    for batch in reversed(facts.scorings):
        if batch.finished and facts.run and batch.run == facts.run.number:
            is_routed = batch.route in ("nearest", "gate")
            return _flags(
                rows=None if facts.dataset.demo else "FILE",
                out="scores.csv",
                route=batch.route,
                max_calls=batch.customers - batch.skipped if is_routed else None,
                threshold=batch.threshold,
                tolerance=batch.tolerance,
                price=batch.price or None,
            )
    return []


def _ledger(facts: Facts) -> list[str]:
    if not (facts.run and (paid := facts.book.rounds.get(facts.run.number))):
        return []
    return ["--settle", *_flags(**{name: getattr(paid.terms, name) for name in paid.terms.__struct_fields__})]
