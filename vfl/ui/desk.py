"""An open project and its background jobs. One desk serves every tab that has the project open."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vfl.errors import CancelledError, InputError, VflError
from vfl.progress import Progress, checkpoint, watching
from vfl.ui import engine, hosting, text

if TYPE_CHECKING:
    from vfl.project import Project

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Job:
    name: str
    title: str
    seconds: float | None  # The estimate.
    inputs: object
    progress: Progress = field(default_factory=Progress)
    finished: threading.Event = field(default_factory=threading.Event)
    started: float | None = None  # None while it waits for its turn.
    dataset: str | None = None
    result: Any = None
    error: str | None = None
    was_cancelled: bool = False
    dismissed: bool = False

    @property
    def is_running(self) -> bool:
        return not self.finished.is_set()

    @property
    def succeeded(self) -> bool:
        return not self.is_running and self.error is None


Turn = Callable[[Job], AbstractContextManager[None]]


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.last_used = time.monotonic()
        self.latest: Job | None = None
        self.kept: dict[str, Any] = {}  # What pages keep through a refresh, such as files not yet loaded.
        self._jobs: dict[str, Job] = {}
        self._starting = threading.Lock()

    @cached_property
    def project(self) -> Project:
        engine.load()
        from vfl.project import Project

        return Project(self.folder, only_listed=self.folder.is_relative_to(hosting.visitors_folder()))

    @property
    def is_used(self) -> bool:
        return self.latest is not None or self.folder.exists()

    @property
    def running(self) -> Job | None:
        return self.latest if self.latest and self.latest.is_running else None

    def job(self, name: str) -> Job | None:
        """The latest job of that name, unless it was for data that has since been replaced."""
        job = self._jobs.get(name)
        return job if job and (job.is_running or job.dataset == self._dataset()) else None

    def start(self, job: Job, work: Callable[[], object], turn: Turn = lambda job: nullcontext()) -> None:
        with self._starting:
            if self.running:
                raise InputError(f"{self.running.title} is still going on. Wait for it to finish, or cancel it.")
            self.latest = self._jobs[job.name] = job
        threading.Thread(target=self._run, args=(job, work, turn), name="vfl-job", daemon=True).start()

    def _run(self, job: Job, work: Callable[[], object], turn: Turn) -> None:
        try:
            job.dataset = self._dataset()
            with watching(job.progress), turn(job):
                checkpoint()
                job.started = time.monotonic()
                job.result = work()
            job.dataset = self._dataset()
        except (VflError, OSError, MemoryError) as error:
            job.error, job.was_cancelled = explain(error), isinstance(error, CancelledError)
        except Exception:
            logger.exception("The job %r failed", job.name)
            job.error = "This step failed unexpectedly. Everything saved earlier is unchanged; the log has the details."
        finally:
            self.last_used = time.monotonic()
            job.finished.set()

    def _dataset(self) -> str | None:
        return self.project.dataset.id if self.project.is_loaded else None


def explain(error: VflError | OSError | MemoryError) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Use fewer rows or columns."
    if isinstance(error, OSError):
        return f"The project's files cannot be read or written ({error.strerror or 'unknown cause'})."
    return text.partners(str(error))
