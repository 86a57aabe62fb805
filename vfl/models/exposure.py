"""Keeping a linear model's gradients from giving away single rows, and its scores a guest's columns."""

import numpy as np

_BLOCK_ROWS = 65_536
_NUDGE = 1e-6  # Makes the Gram matrix of standardised columns invertible, and is far below one row's part in it.


def exposing_columns(matrix: np.ndarray, most_leverage: float) -> list[int]:
    """Columns to leave out, so that no combination of the rest has more than this share of its weight on one row.

    The same combination of a gradient's entries would be that row's residual. Two near copies are the usual cause.
    """
    means = matrix.mean(axis=0)
    inverse = np.linalg.inv(matrix.T @ matrix - len(matrix) * np.outer(means, means) + _NUDGE * np.eye(len(means)))
    blocks = (matrix[start : start + _BLOCK_ROWS] - means for start in range(0, len(matrix), _BLOCK_ROWS))
    rows = np.vstack([block[np.vecdot(block @ inverse, block) > most_leverage] for block in blocks])
    combinations, culprits = rows @ inverse, list[int]()
    # Leverage only falls as columns go, so the other rows need no second look.
    while (exposed := np.vecdot(combinations, rows) > most_leverage).any():
        rows, combinations = rows[exposed], combinations[exposed]
        relief = (combinations**2).sum(axis=0) / np.diag(inverse).clip(min=1e-300)
        relief[culprits] = -1
        culprits.append(culprit := int(relief.argmax()))
        step = inverse[culprit] / inverse[culprit, culprit]
        combinations -= np.outer(combinations[:, culprit], step)
        inverse -= np.outer(inverse[:, culprit], step)
    return culprits


def narrowed(weights: np.ndarray, matrix: np.ndarray, directions: int) -> np.ndarray:
    """The nearest weights whose scores, one for each class, span only so many directions.

    With as many independent scores as columns, the host could unmix them.
    """
    leading = np.linalg.svd(matrix @ weights, full_matrices=False).Vh[:directions]
    return np.asarray(weights @ leading.T @ leading)
