"""Work on a large pool, a block of rows on each core."""

from collections.abc import Callable

import numpy as np

from vfl.workers import in_threads, one_thread_a_product

_ROWS = 16_384


def by_blocks(work: Callable[[slice], np.ndarray], n_rows: int) -> np.ndarray:
    with one_thread_a_product():
        blocks = [(slice(start, start + _ROWS),) for start in range(0, max(n_rows, 1), _ROWS)]
        return np.concatenate(list(in_threads(work, blocks)))
