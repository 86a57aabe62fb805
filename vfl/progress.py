"""How long work reports where it is, and how it is cancelled, without a callback in every signature."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from threading import Event

from vfl.errors import CancelledError


@dataclass
class Progress:
    """The state of one job. Another thread may read it, or call `cancel`, at any time."""

    stage: str = "Starting"
    fraction: float = 0.0
    losses: list[float] = field(default_factory=list)
    on_change: Callable[["Progress"], None] | None = None
    cancelled: Event = field(default_factory=Event)

    def cancel(self) -> None:
        self.cancelled.set()


_current: ContextVar[Progress | None] = ContextVar("progress", default=None)
_alarms: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("alarms", default=())


@contextmanager
def watching(progress: Progress) -> Iterator[Progress]:
    """Send the reports of all work in this block to `progress`."""
    token = _current.set(progress)
    try:
        yield progress
    finally:
        _current.reset(token)


@contextmanager
def interrupted_by(alarm: Callable[[], None]) -> Iterator[None]:
    """Every checkpoint in this block also calls `alarm`, which raises to stop the work."""
    token = _alarms.set((*_alarms.get(), alarm))
    try:
        yield
    finally:
        _alarms.reset(token)


def current() -> Progress | None:
    return _current.get()


def report(stage: str, fraction: float, loss: float | None = None) -> None:
    checkpoint()
    if progress := _current.get():
        progress.stage = stage
        progress.fraction = min(1.0, max(progress.fraction, fraction))
        if loss is not None:
            progress.losses.append(float(loss))
        if progress.on_change:
            progress.on_change(progress)


def checkpoint() -> None:
    """Stop here if the job was cancelled."""
    progress = _current.get()
    if progress and progress.cancelled.is_set():
        raise CancelledError("Cancelled. Everything saved earlier is unchanged.")
    for alarm in _alarms.get():
        alarm()
