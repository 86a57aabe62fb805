"""`vfl features`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, Verbs, announce, project_verb, table
from vfl.errors import InputError

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.features import FeatureReport
    from vfl.project.state import Selection


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "features", "rate every party's columns, and choose the ones that train", _run)
    start = parser.add_mutually_exclusive_group().add_argument
    start("--suggest", action="store_true", help="select by weighing each column's value against what it repeats")
    start("--all", action="store_true", help="select every usable column")
    guests = parser.add_mutually_exclusive_group().add_argument
    guests("--guest-top", metavar="N", type=int, help="select the N most informative columns of each guest")
    guests("--offer", metavar="N", type=int, help="select the N columns that each guest ranks first without labels")
    add = parser.add_argument
    add("--top", metavar="N", type=int, help="select your own N best columns")
    add("--keep", metavar="COLUMN", action="append", default=[], help="also select this name or id; may be repeated")
    add("--drop", metavar="COLUMN", action="append", default=[], help="leave out this name, id or whole guest")
    add("--components", metavar="K", type=int, help="train on K joint components of the selection (0: on the columns)")
    add("--protection", choices=["paillier", "shares"], help="default: paillier for values, shares for correlation")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from msgspec.structs import asdict

    from vfl.federation.messages import HOST

    if not project.has_features:
        announce(project.estimate_features(args.protection))
    rated = project.features(protection=args.protection)
    suggestion = project.suggest_features() if args.suggest else None
    selection = suggestion.selection if suggestion else project.full_selection() if args.all else rated.selection
    selection = project.top_selection(args.top, args.guest_top, within=selection)
    if args.offer is not None:
        selection = project.offered_selection(args.offer, within=selection)
    selection = _edited(project, selection, args.keep, args.drop)
    if selection != rated.selection or args.components is not None:
        selection = project.select(selection, components=args.components)

    closest, reasons = rated.redundancy.closest_elsewhere(), suggestion.left_out if suggestion else {}

    def standing(party: str, id: str) -> dict[str, Any]:
        selected, twin = id in selection.columns[party], closest.get((party, id))
        return {
            "selected": selected,
            "closest": twin and dict(zip(("party", "id", "likeness"), twin, strict=True)),
            "left_out_because": None if selected else reasons.get((party, id)),
        }

    host = [asdict(feature) | standing(HOST, feature.name) for feature in rated.host]
    guests = [asdict(feature) | standing(feature.guest, feature.id) for feature in rated.guests]
    summary = f"{selection.size} of {len(host) + len(guests)} columns are selected."
    if selection.components:
        summary += f" The model learns from {selection.components} joint components of them."
    seconds = project.estimate(selection).seconds
    fields = {
        "host": host,
        "guests": guests,
        "measure": rated.measure,
        "selection": selection.columns,
        "components": selection.components,
        "training_seconds": seconds,
        "notes": rated.notes,
    }
    text = "\n\n".join([*_tables(rated, host, guests), f"{summary} Training takes about {max(1, round(seconds))} s."])
    return Outcome(text, fields, rated.notes)


def _edited(project: Project, selection: Selection, keep: list[str], drop: list[str]) -> Selection:
    from msgspec.structs import replace

    parties = project.dataset.parties
    known = list(dict.fromkeys(name for party in parties for name in (party.name, *party.ids)))
    keep, drop = ([_known_name(known, name) for name in names] for names in (keep, drop))
    columns = {}
    for party in parties:
        whole = {name for name in (party.name,) if not any(name in other.ids for other in parties)}
        added, removed = (set(party.ids if whole & set(names) else names) for names in (keep, drop))
        chosen = (set(selection.columns.get(party.name, [])) | added) - removed
        columns[party.name] = [id for id in party.ids if id in chosen]
    return replace(selection, columns=columns)


def _known_name(known: list[str], typed: str) -> str:
    from vfl.data.names import find_column

    name = find_column(known, typed, "The selection")
    if name is None:
        raise InputError(f"There is no usable column or party called '{typed[:60]}'. `vfl features` lists them.")
    return name


def _tables(rated: FeatureReport, host: list[dict[str, Any]], guests: list[dict[str, Any]]) -> list[str]:
    from vfl.features.importance import METHODS

    def use(row: dict[str, Any]) -> str:
        return "yes" if row["selected"] else f"no: {row['left_out_because']}" if row["left_out_because"] else "no"

    def twin(row: dict[str, Any]) -> str:
        return f"{row['closest']['id']} {row['closest']['likeness']:.2f}" if row["closest"] else ""

    scores = [*METHODS, "average"]
    own = [[row["name"], *(f"{row[score]:.2f}" for score in scores), use(row)] for row in host]
    theirs = [[row["id"], f"{row['iv']:.3f}", twin(row), use(row)] for row in guests]
    headers = ["your column", *scores, "selected"], ["guest's column", rated.measure, "most like", "selected"]
    return [table([header, *rows]) for header, rows in zip(headers, (own, theirs), strict=True) if rows]
