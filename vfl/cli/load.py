"""`vfl load`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from vfl.cli.verb import Outcome, Verbs, project_verb, table
from vfl.errors import InputError

if TYPE_CHECKING:
    from vfl.federation.policy import GuestPolicy
    from vfl.project import Project


_GUEST_HELP = "a partner's table, its .invitation file or the invitation itself; repeat for each"
_EPSILON_HELP = "the most that a guest given as a file lets one network run spend: E for all, or NAME=E for each"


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
    add("--validation-share", metavar="SHARE", type=float, help="of the rows, held back to judge models (default 0.2)")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    dataset = project.load(
        args.host,
        _guests(args.guest),
        id=args.id,
        label=args.label,
        positive=args.positive,
        kind=args.kind,
        allow=args.allow,
        policy=_policies(args.guest_epsilon),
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
    return Outcome(
        table([["party", "rows", "in common", "features"], *parties])
        + f"\n\n{dataset.aligned_rows:,} labelled customers are held by every party: "
        f"{dataset.training_rows:,} to train on and {dataset.validation_rows:,} to validate with.",
        {
            "aligned_rows": dataset.aligned_rows,
            "training_rows": dataset.training_rows,
            "validation_rows": dataset.validation_rows,
            "label_kind": dataset.label.kind,
            "classes": dataset.label.classes,
            "set_aside": [{"party": party, "id": column.id, "reason": column.reason} for party, column in set_aside],
            "notes": dataset.notes,
        },
        dataset.notes + [f"'{column.id}' was set aside: {column.reason}." for _, column in set_aside],
    )


def _policies(specs: list[str]) -> GuestPolicy | dict[str, GuestPolicy]:
    from vfl.federation.policy import GuestPolicy

    try:
        policies = {name: GuestPolicy(epsilon=float(value)) for name, _, value in (s.rpartition("=") for s in specs)}
    except ValueError:
        raise InputError("Write --guest-epsilon as a number, or as NAME=NUMBER, such as bureau=0.8.") from None
    if len(policies) < len(specs) or ("" in policies and len(policies) > 1):
        raise InputError("Give --guest-epsilon once for all guests, or once for each by name.")
    return policies.get("", policies)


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
