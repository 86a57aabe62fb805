"""Work on a large pool, a block of rows on each core."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from vfl.workers import in_threads

_ROWS = 16_384


def by_blocks(work: Callable[[slice], np.ndarray], n_rows: int) -> np.ndarray:
    with one_blas_thread():
        blocks = [(slice(start, start + _ROWS),) for start in range(0, max(n_rows, 1), _ROWS)]
        return np.concatenate(list(in_threads(work, blocks)))


def one_blas_thread() -> AbstractContextManager[object]:
    """On small matrices its own threads mostly wait for each other, and on a busy machine for ten times as long."""
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
