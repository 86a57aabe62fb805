"""`vfl ledger`."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from vfl.cli.verb import Outcome, Verbs, already_done, project_verb, table
from vfl.errors import InputError

if TYPE_CHECKING:
    from vfl.project import Project
    from vfl.project.ledger import Ledger

_TERMS = ("budget", "rule", "performance_weight", "privacy_weight", "fee", "unit_cost", "max_guests")


def add_to(verbs: Verbs) -> None:
    parser = project_verb(verbs, "ledger", "measure what each guest adds, and pay it in tokens", _run)
    add = parser.add_argument
    add("--settle", action="store_true", help="pay; without this, only preview")
    add("--budget", metavar="TOKENS", type=int, help="to divide among the guests (default 1000)")
    add(
        "--rule", choices=["proportional", "rank"], help="default: proportional; rank also pays guests that add nothing"
    )
    add("--run", help="default: the latest with guests")
    add("--performance-weight", metavar="W", type=float, help="of a guest's contribution in its score (default 0.8)")
    add("--privacy-weight", metavar="W", type=float, help="of a guest's privacy in its score (default 0.2)")
    add("--fee", metavar="TOKENS", type=int, help="for 1,000 inference calls, on top of the budget (default 10)")
    add("--unit-cost", metavar="TOKENS", type=float, help="of one gigabyte held for one CPU second (default 100)")
    add("--max-guests", metavar="N", type=int, help="to keep for the next round (default: all that help)")
    add("--drop", action="store_true", help="take the guests not worth keeping out of the saved selection")
    add("--statement", metavar="GUEST=FILE", action="append", default=[], help="write a guest's statement")
    add("--verify", metavar="SEAL", nargs="?", const="", help="only check the entries, and a statement's seal if given")


def _run(project: Project, args: argparse.Namespace) -> Outcome:
    from vfl.data.export import write_table

    if args.verify is not None:
        return _verify(project, args)
    statements = [spec.partition("=")[::2] for spec in args.statement]
    if not all(path for _, path in statements):
        raise InputError("Write each statement as GUEST=FILE, such as --statement bureau=bureau.csv.")
    project.book().check()
    terms: dict[str, Any] = {name: getattr(args, name) for name in _TERMS}
    ledger = project.ledger(settle=args.settle, run=args.run, **terms)
    with already_done(f"Run {ledger.run.number} was settled all the same." if ledger.settlement else None):
        for guest, path in statements:
            write_table(project.statement(guest), path)
        kept = project.drop_guests(ledger).guests if args.drop else None
    notes = []
    if ledger.is_settled and not (ledger.settlement and ledger.settlement.round):
        notes.append(f"Run {ledger.run.number} was settled earlier, on the terms shown. Its budget is paid only once.")
    notes += [
        f"Run {number} has unpaid calls. Settle them with --run {number} --settle."
        for number in project.unpaid_runs()
        if number != ledger.run.number
    ]
    if kept:
        notes.append(f"The next run trains with {', '.join(kept)}.")
    return Outcome(_text(ledger), _fields(ledger), notes)


def _verify(project: Project, args: argparse.Namespace) -> Outcome:
    if args.settle or args.drop or args.statement:
        raise InputError("--verify only checks the ledger. Give it without --settle, --drop or --statement.")
    if not project.is_loaded:
        raise InputError(f"There is no project in '{args.project}'. Check the folder's name.")
    book = project.book()
    book.check(args.verify or None)
    seal = book.seals[-1] if book.seals else None
    text = f"The ledger is intact up to its last entry, {len(book.entries)}, sealed {seal}."
    return Outcome(text if seal else "Nothing has been settled yet.", {"entries": len(book.entries), "seal": seal})


def _text(ledger: Ledger) -> str:
    from vfl.incentives.wording import finding

    valuation, awards, due = ledger.round.valuation, ledger.round.awards, ledger.fees_due
    rows = [["guest", "Shapley", "left out", "score", "proportional", "rank", "reward", "fees", "utility"]]
    for guest, award in awards.items():
        worth = valuation.guests[guest]
        shapley = f"{worth.shapley:z.4f}" + (f" ± {worth.margin:.4f}" if not valuation.is_exact else "")
        tokens = [*award.offers.values(), award.reward, ledger.fees[guest] + due.get(guest, 0)]
        numbers = [f"{worth.leave_one_out:z.4f}", f"{award.score:.3f}", *(f"{amount:,}" for amount in tokens)]
        rows.append([guest, shapley, *numbers, f"{award.utility:z,.1f}"])
    lines = [f"Run {ledger.run.number}. {finding(ledger.round, repr, 'guest')}", "", table(rows), ""]
    lines += [f"Drop {guest!r}. {award.reason}" for guest, award in awards.items() if award.verdict != "keep"]
    if ledger.settlement:
        lines.append(f"Paid {sum(ledger.settlement.payments.values()):,} tokens in entry {len(ledger.book.entries)}.")
    elif ledger.due:
        lines.append(f"This is a preview. Add --settle to pay {sum(ledger.due.payments.values()):,} tokens.")
    else:
        lines.append("Nothing is due.")
    return "\n".join(lines)


def _fields(ledger: Ledger) -> dict[str, Any]:
    from msgspec import to_builtins

    valuation = ledger.round.valuation
    guests = {
        guest: to_builtins(valuation.guests[guest]) | to_builtins(award) | {"utility": award.utility}
        for guest, award in ledger.round.awards.items()
    }
    return {
        "budget": ledger.budget,
        "paid": ledger.paid,
        "contribution": ledger.contribution,
        "run": ledger.run.number,
        "settled": ledger.is_settled,
        "terms": to_builtins(ledger.round.terms),
        "rewards": ledger.round.rewards,
        "kept": ledger.round.kept_tokens,
        "fees": ledger.fees,
        "fees_due": ledger.fees_due,
        "balances": ledger.book.balances,
        "next_round": ledger.round.next_guests,
        "loss_alone": valuation.loss_alone,
        "loss_together": valuation.loss_together,
        "noise_floor": valuation.noise_floor,
        "guests": guests,
    }
