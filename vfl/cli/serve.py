"""`vfl serve`: run a guest or a collaborator, and look after its folder."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from vfl.cli.verb import Outcome, Verbs

if TYPE_CHECKING:
    from vfl.network.server import Server

_SUMMARY = "run a guest or a collaborator on its own machine"


def add_to(verbs: Verbs) -> None:
    parser = verbs.add_parser("serve", help=_SUMMARY, description=_SUMMARY.capitalize() + ".")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    guest = _action(actions, "guest", "offer a table to the hosts that you invite", _guest)
    guest.add_argument("--data", metavar="FILE", required=True, help="your table; it never leaves this machine")
    guest.add_argument("--id", metavar="COLUMN", required=True, help="the column that identifies a customer")
    guest.add_argument("--collaborator", metavar="CARD", help="the one collaborator that you trust (default: none)")
    collaborator = _action(actions, "collaborator", "help a federation as the party without data", _collaborator)
    collaborator.add_argument("--guest", metavar="CARD", action="append", default=[], help="vouch for it; repeatable")
    for server in (guest, collaborator):
        add = server.add_argument
        add("--port", type=int, help="default: the last one, or 8471 for a guest and 8470 for a collaborator")
        add("--bind", metavar="IP", default="127.0.0.1", help="where to listen (default: 127.0.0.1, this machine only)")
        add("--address", metavar="NAME[:PORT]", help="how hosts reach this machine, for invitations")

    _action(actions, "card", "show this party's public card, making its keys if it has none", _card)
    invite = _action(actions, "invite", "write an invitation for a host, in place of its earlier one", _invite)
    revoke = _action(actions, "revoke", "shut a host out at once", _revoke)
    for action in (invite, revoke):
        action.add_argument("host", metavar="HOST", help="your own name for that host")
    audit = _action(actions, "audit", "show what was released", _audit)
    audit.add_argument("host", metavar="HOST", nargs="?", help="default: every host")


def _action(
    actions: Verbs, name: str, summary: str, run: Callable[[argparse.Namespace], Outcome | None]
) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=summary.capitalize() + ".")
    parser.add_argument("folder", metavar="FOLDER", help="this party's keys, policy, audit log and halves of models")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    parser.set_defaults(handler=run)
    return parser


def _guest(args: argparse.Namespace) -> None:
    from vfl import Server

    where = {"bind": args.bind, "port": args.port, "address": args.address}
    _serve(Server.guest(args.folder, args.data, id=args.id, collaborator=args.collaborator, **where), args)


def _collaborator(args: argparse.Namespace) -> None:
    from vfl import Server

    _serve(
        Server.collaborator(args.folder, guests=args.guest, bind=args.bind, port=args.port, address=args.address), args
    )


def _serve(server: Server, args: argparse.Namespace) -> None:
    """Only the invitations' files are named, because what a server prints tends to end up in logs."""
    import json
    import logging
    import signal
    from contextlib import suppress

    home = server.home
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("vfl").setLevel(logging.INFO)
    files = {host: str(home.invitation_file(host)) for host in home.admitted() if home.invitation_file(host).exists()}
    lines = [f"Card (public): {home.card}"]
    lines += [f"Policy: {home.policy_file}"] if home.policy_file.exists() else []
    lines += [f"Invitation for '{host}' (secret): {path}" for host, path in files.items()]
    lines += [f"Serving at {server.address}. Ctrl+C stops."]
    for note in server.notes:
        logging.getLogger("vfl").info("%s", note)
    fields = {"address": str(server.address), "card": home.card, "invitations": files}
    # Leaving by an exception, and not by the signal's default, also stops the worker processes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    print(json.dumps(fields) if args.json else "\n".join(lines), flush=True)
    with suppress(KeyboardInterrupt):
        server.run()


def _card(args: argparse.Namespace) -> Outcome:
    from vfl.network.home import Home

    card = Home(args.folder).card
    return Outcome(card, {"card": card})


def _invite(args: argparse.Namespace) -> Outcome:
    from vfl.network.home import Home

    path = Home(args.folder).invite(args.host)
    return Outcome(f"Send this file to the host privately, as you would a password:\n{path}", {"file": str(path)})


def _revoke(args: argparse.Namespace) -> Outcome:
    from vfl.network.home import Home

    Home(args.folder).revoke(args.host)
    return Outcome(f"'{args.host}' is shut out. Its work is kept, should you invite it again.", {"revoked": args.host})


def _audit(args: argparse.Namespace) -> Outcome:
    from msgspec import to_builtins

    from vfl.network.audit import summary
    from vfl.network.home import Home

    home = Home(args.folder)
    logs = {host: home.audit_log(host).entries() for host in ([home.known(args.host)] if args.host else home.hosts())}
    text = "\n\n".join("\n".join([f"Host '{host}'", *summary(entries)]) for host, entries in logs.items())
    return Outcome(text or f"No server has run in {home.folder}.", {"hosts": to_builtins(logs)})
