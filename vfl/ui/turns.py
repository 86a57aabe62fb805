"""The queue on a shared server: one heavy job at a time, in order of arrival, with quick ones in a lane beside it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from vfl.errors import CancelledError, InputError
from vfl.progress import report
from vfl.ui import hosting, memory, text
from vfl.ui.desk import Job

_QUICK_SECONDS = 1.5
_POLL_SECONDS = 0.2

_heavy: list[Job] = []
_quick: list[Job] = []
_moved = threading.Condition()


@contextmanager
def take(job: Job) -> Iterator[None]:
    lane = _quick if job.seconds is not None and job.seconds <= _QUICK_SECONDS else _heavy
    overdue = threading.Timer(hosting.job_seconds(), job.progress.cancel)
    overdue.daemon = True
    try:
        with _moved:
            lane.append(job)
            while ahead := lane.index(job):
                report(f"Waiting for its turn: {text.count(ahead, 'job')} ahead on this shared server", 0)
                _moved.wait(_POLL_SECONDS)
        report("Starting", 0)
        began = time.monotonic()
        overdue.start()
        yield
    except CancelledError:
        if job.started and time.monotonic() - began >= overdue.interval:
            raise InputError(
                f"This server stops a job after {text.duration(hosting.job_seconds())}. Use fewer rows or features, "
                "or run vfl on your own computer."
            ) from None
        raise
    finally:
        overdue.cancel()
        memory.give_back()
        with _moved:
            lane.remove(job)
            _moved.notify_all()
