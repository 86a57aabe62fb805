"""`vfl load`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, Verbs, project_verb, share, table
from vfl.errors import InputError

if TYPE_CHECKING:
    from vfl.federation.policy import GuestPolicy
    from vfl.project import Project
    from vfl.project.state import Dataset

_GUEST_HELP = "a partner's table, its .invitation file or the invitation itself; repeat for each"
_EPSILON_HELP = "the most that a guest given as a file lets one network run spend: E for all, or NAME=E for each"
_MIN_COLUMNS_HELP = "the fewest columns that a guest given as a file lets a model use (default 3); fewer reveal more"
_NARROW_ADVICE = "If a guest given as a file accepts that, load again with --guest-min-columns NAME=1."
_CLASSES_LISTED = 12


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "load", "read each party's table and find their common customers", _run)
    add = parser.add_argument
    add("--demo", metavar="NAME", help="credit or census, instead of your own files")
    add("--host", metavar="FILE", help="your table, with the label")
    add("--guest", metavar="NAME=FILE_OR_URL", action="append", default=[], help=_GUEST_HELP)
    add("--collaborator", metavar="INVITATION|none", help="default: simulated here, or none if a guest is remote")
    add("--id", metavar="COLUMN", help="the column that identifies a customer")
    add("--label", metavar="COLUMN", help="the column to predict")
    add("--positive", metavar="VALUE", help="the label value whose probability is reported")
    add("--kind", choices=["binary", "multiclass", "regression"], help="override the detected kind of label")
    add("--allow", choices=["embeddings", "components"], action="append", default=[], help="for guests given as files")
    add("--guest-epsilon", metavar="[NAME=]E", action="append", default=[], help=_EPSILON_HELP)
    add("--guest-min-columns", metavar="[NAME=]N", action="append", default=[], help=_MIN_COLUMNS_HELP)
    add("--validation-share", metavar="SHARE", type=share, help="of the rows, held back to judge models (default 0.2)")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    dataset = project.load(
        args.host,
        _guests(args.guest),
        id=args.id,
        label=args.label,
        positive=args.positive,
        kind=args.kind,
        allow=args.allow,
        policy=_policies(args),
        validation_share=args.validation_share,
        collaborator={None: True, "none": False}.get(
            args.collaborator and args.collaborator.lower(), args.collaborator
        ),
        demo=args.demo,
    )
    parties = [
        [party.name, f"{party.rows:,}", f"{party.common_rows:,}", str(len(party.columns))] for party in dataset.parties
    ]
    set_aside = [(party.name, column) for party in dataset.parties for column in party.set_aside]
    notes = dataset.notes + [f"'{column.id}' was set aside: {column.reason}." for _, column in set_aside]
    if any(guest.columns and guest.is_too_narrow for guest in dataset.guests):
        notes.insert(len(dataset.notes), _NARROW_ADVICE)
    return Outcome(
        table([["party", "rows", "in common", "features"], *parties])
        + f"\n\n{dataset.aligned_rows:,} labelled customers are held by every party: "
        f"{dataset.training_rows:,} to train on and {dataset.validation_rows:,} to validate with.\n{_aim(dataset)}",
        {
            "aligned_rows": dataset.aligned_rows,
            "training_rows": dataset.training_rows,
            "validation_rows": dataset.validation_rows,
            "label_kind": dataset.label.kind,
            "classes": dataset.label.classes,
            "set_aside": [{"party": party, "id": column.id, "reason": column.reason} for party, column in set_aside],
            "notes": dataset.notes,
        },
        notes,
    )


def _aim(dataset: Dataset) -> str:
    """How the label was understood, since both its kind and its positive class are guessed."""
    from vfl.data.cells import quoted

    label, column = dataset.label, quoted([dataset.label.column])
    if label.kind == "binary":
        rate = dataset.class_counts[1] / dataset.aligned_rows
        return f"The model will predict whether {column} is {quoted([label.classes[1]])}, as it is for {rate:.1%}."
    if label.classes:
        classes = quoted(list(label.classes), _CLASSES_LISTED)
        return f"The model will predict {column} as one of {len(label.classes)} classes: {classes}."
    return f"The model will predict {column} as a number."


def _policies(args: argparse.Namespace) -> GuestPolicy | dict[str, GuestPolicy]:
    from vfl.federation.policy import GuestPolicy

    rules = {
        "epsilon": _by_guest("--guest-epsilon", args.guest_epsilon, float, "0.8"),
        "min_columns": _by_guest("--guest-min-columns", args.guest_min_columns, int, "2"),
    }

    def policy(guest: str) -> GuestPolicy:
        chosen = {rule: values.get(guest, values.get("")) for rule, values in rules.items()}
        return GuestPolicy(**{rule: value for rule, value in chosen.items() if value is not None})

    named = {name for values in rules.values() for name in values if name}
    return {name: policy(name) for name in named | _file_guests(args)} if named else policy("")


def _file_guests(args: argparse.Namespace) -> set[str]:
    from vfl.data.demos import load_demo
    from vfl.network.contacts import reference_in

    guests = load_demo(args.demo).guests if args.demo else _guests(args.guest)
    return {name for name, source in guests.items() if not reference_in(source)}


def _by_guest(flag: str, specs: list[str], number: Callable[[str], float], example: str) -> dict[str, Any]:
    """A value for all guests is under the empty name."""
    try:
        values = {name: number(value) for name, _, value in (spec.rpartition("=") for spec in specs)}
    except ValueError:
        raise InputError(f"Write {flag} as a number, or as NAME=NUMBER, such as bureau={example}.") from None
    if len(values) < len(specs) or ("" in values and len(values) > 1):
        raise InputError(f"Give {flag} once for all guests, or once for each by name.")
    return values


def _guests(specs: list[str]) -> dict[str, str]:
    guests: dict[str, str] = {}
    for spec in specs:
        name, _, source = spec.partition("=")
        if not source:
            raise InputError("Write each guest as NAME=FILE or NAME=INVITATION, such as --guest bureau=bureau.csv.")
        if name in guests:
            raise InputError(f"Two guests are called '{name}'. Give each its own name.")
        guests[name] = source
    return guests
