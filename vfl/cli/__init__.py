"""The command line: one verb for each dashboard page. A verb's module imports the engine only when it runs."""

import argparse
import io
import json
import sys
from collections.abc import Sequence

from vfl.cli import app, features, ledger, load, parties, pca, predict, privacy, report, sample, serve, train
from vfl.errors import CancelledError, PartyError, VflError
from vfl.progress import Progress, watching
from vfl.version import VERSION

_VERBS = (
    app,
    load,
    features,
    pca,
    sample,
    train,
    privacy,
    predict,
    ledger,
    report,
    parties,
    serve,
)
_PARTY_FAILED, _BAD_INPUT, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output that Windows sends to a file or a pipe has no ε or arrows.
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="vfl", description="Build one model with partners, without sharing data.")
    parser.add_argument("--version", action="version", version=f"vfl {VERSION}")
    verbs = parser.add_subparsers(title="verbs", metavar="VERB", required=True)
    for verb in _VERBS:
        verb.add_to(verbs)
    args = parser.parse_args(argv)
    try:
        with watching(Progress(on_change=_StagePrinter())):
            outcome = args.handler(args)
    except (KeyboardInterrupt, CancelledError):
        return _fail("Interrupted. Everything saved earlier is unchanged.", _INTERRUPTED)
    except VflError as error:
        return _fail(str(error), _PARTY_FAILED if isinstance(error, PartyError) else _BAD_INPUT)
    except OSError as error:
        return _fail(f"{error.filename or 'A file'}: {error.strerror or error}.", _BAD_INPUT)
    if outcome is not None:
        for note in outcome.notes:
            print(f"Note: {_printable(note)}", file=sys.stderr)
        print(json.dumps(outcome.fields) if args.json else _printable(outcome.text))
    return 0


class _StagePrinter:
    """One line for each stage; the rounds of a stage ("Learning, round 3") share it."""

    def __init__(self) -> None:
        self._last = ""

    def __call__(self, progress: Progress) -> None:
        stage = progress.stage.partition(",")[0]
        if stage != self._last:
            self._last = stage
            print(f"[{progress.fraction:4.0%}] {_printable(stage)}", file=sys.stderr)


def _fail(message: str, status: int) -> int:
    print(f"vfl: {_printable(message)}", file=sys.stderr)
    return status


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)
