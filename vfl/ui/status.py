"""How far each step has come in a project that has data. These run on every click, so they only read records."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vfl.project import Project


@dataclass(frozen=True)
class Status:
    done: bool = False
    outdated: str | None = None  # Why the step's result no longer fits the steps before it, and what to do.


def data(project: Project) -> Status:
    return Status(done=True)


def features(project: Project) -> Status:
    return Status(done=project.has_features)


def sampling(project: Project) -> Status:
    return Status(done=len(project.training_rows.rows) < project.dataset.training_rows)


def training(project: Project) -> Status:
    if not project.runs():
        return Status()
    run = project.run()
    changed = ["features"] * (run.selection != project.selection)
    changed += ["training rows"] * (bool(run.federated) and run.rows_digest != project.training_rows.digest)
    advice = f"The {' and '.join(changed)} have changed since run {run.number}. Train again to use them."
    return Status(done=True, outdated=advice if changed else None)


def inference(project: Project) -> Status:
    used = next((one.run for one in reversed(project.scorings()) if one.finished), None)
    if used is None:
        return Status()
    chosen = project.run().number
    advice = f"These scores are from run {used}, and run {chosen} is now chosen. Score again to use it."
    return Status(done=True, outdated=advice if used != chosen else None)


def ledger(project: Project) -> Status:
    settled = project.book().rounds
    return Status(done=next((run.number in settled for run in reversed(project.runs()) if run.guests), False))
