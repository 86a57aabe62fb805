"""Gaussian noise, and what it costs.

A noise multiplier is the noise's standard deviation over the most that replacing one row can move the noised numbers.
Releases with multipliers z₁, z₂, … are together exactly as private as one with (Σ zᵢ⁻²)^-½, even when each is chosen
after seeing the last. No credit is taken for sampling, since guests know which rows are in each batch.
"""

from collections.abc import Iterable

import numpy as np

from vfl.crypto.randomness import Stream
from vfl.records import Record
from vfl.store.files import Vault

DELTA = 1e-6
MOST_DEVIATIONS = 10  # No draw of `gaussian` is larger.


class Spending(Record, frozen=True):
    """What one run has released of any single row: the bins' sizes once, and one update in each pass over the rows."""

    count_multiplier: float
    update_multiplier: float
    passes: int

    @property
    def precision(self) -> float:
        return self.count_multiplier**-2 + self.passes * self.update_multiplier**-2


def multiplier_for(epsilon: float) -> float:
    """The least noise for a single release at (ε, DELTA)."""
    import dp_accounting

    # The margin covers the tolerance of the library's search.
    return float(dp_accounting.get_sigma_gaussian(epsilon, DELTA)) * (1 + 1e-9)


def epsilon_of(spendings: Iterable[Spending]) -> float:
    """The ε of all these releases together, at DELTA, to seven figures."""
    return _epsilon_at(sum(spending.precision for spending in spendings))


def epsilon_together(epsilons: Iterable[float]) -> float:
    """The ε of runs that spend these on their own. It is well below their sum."""
    return _epsilon_at(sum(multiplier_for(epsilon) ** -2 for epsilon in epsilons))


def _epsilon_at(precision: float) -> float:
    if not precision:
        return 0.0
    import dp_accounting

    return float(f"{dp_accounting.get_epsilon_gaussian(precision**-0.5, DELTA):.7g}")


def record(vault: Vault, run: str, spending: Spending) -> None:
    """Call before releasing, so that a run that is cancelled or killed still counts."""
    vault.sub("privacy").put(run, spending)


def recorded(vault: Vault) -> dict[str, Spending]:
    """By run token."""
    book = vault.sub("privacy")
    return {run: spending for run in book.names() if (spending := book.get(run, Spending))}


def gaussian(shape: tuple[int, ...], deviation: float) -> np.ndarray:
    """Normal noise from a fresh cryptographic stream, rounded to integers.

    Adding it to integers equals adding exact noise and then rounding, which costs no privacy and leaves no low-order
    floating-point bits to give the sum away.
    """
    noise: np.ndarray = np.rint(deviation * Stream().normal(shape)).astype(np.int64)
    return noise
