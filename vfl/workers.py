"""Heavy work on all cores: processes for big-integer arithmetic, threads for NumPy.

With VFL_DASK set to the address of a party's own Dask scheduler, the work for processes goes to that cluster.
"""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import Any, TypeVar

from joblib.externals import loky
from threadpoolctl import ThreadpoolController

from vfl.cluster import own_cluster
from vfl.errors import PartyError
from vfl.progress import checkpoint

T = TypeVar("T")

_IDLE_SECONDS = 300
_POLL_SECONDS = 0.2
_borrowed = threading.local()


@cache
def count() -> int:
    return int(os.environ.get("VFL_WORKERS") or loky.cpu_count())


def in_processes(function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """Yield `function(*call)` for each call, in order."""
    if cluster := own_cluster():
        return _spread(cluster.executor, cluster.size, function, calls)
    return _spread(_processes(), count, function, calls)


def in_threads(function: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
    """Like `in_processes`, for functions that release the interpreter lock."""
    return _spread(_threads(), count, function, calls)


def one_thread_a_product() -> AbstractContextManager[object]:
    """For matrices too small for the matrix library's own threads, which stall whenever a core is busy."""
    limit: AbstractContextManager[object] = _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")
    return limit


@lru_cache(1)
def _thread_pools(_modules_imported: int) -> ThreadpoolController:
    """Finding the libraries is slow, and an import may bring another."""
    return ThreadpoolController()


def warm_up() -> None:
    """Start the worker processes without waiting for them."""
    for _ in range(0 if own_cluster() else count()):
        _processes().submit(_timed, int, ())


def cpu_seconds() -> float:
    """A clock of this thread's CPU time, including what workers spent on its behalf."""
    return time.thread_time() + getattr(_borrowed, "seconds", 0.0)


def _processes() -> Executor:
    # Workers multiply big integers; a BLAS thread pool in each would only slow its start.
    executor: Executor = loky.get_reusable_executor(count(), timeout=_IDLE_SECONDS, env={"OPENBLAS_NUM_THREADS": "1"})
    return executor


@cache
def _threads() -> Executor:
    return ThreadPoolExecutor(count(), thread_name_prefix="vfl")


def _spread(
    executor: Executor, size: Callable[[], int], function: Callable[..., T], calls: Iterable[tuple[Any, ...]]
) -> Iterator[T]:
    # A short queue bounds memory, and lets a cancelled job free the cores at once.
    running: deque[Future[tuple[T, float]]] = deque()
    most = 2 * size()
    try:
        for call in calls:
            running.append(executor.submit(_timed, function, call))
            if len(running) > most:
                yield _collect(running.popleft(), size)
        while running:
            yield _collect(running.popleft(), size)
    finally:
        for future in running:
            future.cancel()


def _collect(future: Future[tuple[T, float]], check_workers: Callable[[], object]) -> T:
    checkpoint()
    while wait([future], _POLL_SECONDS).not_done:
        checkpoint()
        check_workers()
    if future.cancelled():
        raise PartyError("The workers dropped part of this job. Run it again.")
    result, seconds = future.result()
    _borrowed.seconds = getattr(_borrowed, "seconds", 0.0) + seconds
    return result


def _timed(function: Callable[..., T], call: tuple[Any, ...]) -> tuple[T, float]:
    start = time.thread_time()
    return function(*call), time.thread_time() - start
