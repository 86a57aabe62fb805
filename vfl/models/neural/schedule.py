"""What all parties agree before the first step. It depends on sizes and on ε, never on a label or a feature's value."""

import math
from typing import ClassVar

from vfl.errors import InputError, PolicyError
from vfl.federation.messages import Message, Release
from vfl.federation.policy import GuestPolicy
from vfl.models.neural.accounting import Spending, multiplier_for
from vfl.records import Record

DEFAULT_EPSILON = 0.8
HIGHEST_UNASKED_EPSILON = 4.0  # The labels are the host's, so a generous guest cannot waive their protection alone.
LOWEST_EPSILON = 0.01

_HIGHEST_EPSILON = 1e6
_BATCH_ROWS = 40_000
_NOISY_STEPS, _EXACT_STEPS = 40, 50
_COUNT_SHARE = 0.03  # Of the run's precision, spent on the bins' sizes.
_TYPICAL_NOISE = 8.2e-4  # On a mean gradient, at ε = 0.8 with 26,000 rows and 17 columns.


class Noise(Record, frozen=True):
    epsilon: float
    multiplier: float  # Of the whole run, as a single release.
    spending: Spending


class Schedule(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    rows: int
    columns: int  # Of all parties.
    steps: int
    noise: Noise | None

    @classmethod
    def make(cls, rows: int, columns: int, steps: int | None, epsilon: float | None) -> "Schedule":
        batches = count_batches(rows)
        steps = steps or default_steps(rows, noisy=epsilon is not None)
        if epsilon is None:
            return cls(rows, columns, steps, None)
        whole, passes = multiplier_for(min(epsilon, _HIGHEST_EPSILON)), math.ceil(steps / batches)
        spending = Spending(whole / math.sqrt(_COUNT_SHARE), whole * math.sqrt(passes / (1 - _COUNT_SHARE)), passes)
        return cls(rows, columns, steps, Noise(epsilon, whole, spending))

    @property
    def batches(self) -> list[slice]:
        """Each row is in one. Rows are in digest order, so consecutive ones are a random sample."""
        count = count_batches(self.rows)
        return [slice(self.rows * batch // count, self.rows * (batch + 1) // count) for batch in range(count)]

    @property
    def blur(self) -> float:
        """Roughly how many rows' worth of noise falls on each bin over the run."""
        return self.noise.multiplier * math.sqrt(self.columns * len(self.batches)) if self.noise else 0.0

    @property
    def noisiness(self) -> float:
        """0 without noise, and 1 for a typical private run."""
        return self.blur / self.rows / _TYPICAL_NOISE


def count_batches(rows: int) -> int:
    """As few as memory allows: each batch gets noise of its own, and small ones would describe single rows."""
    return max(1, math.ceil(rows / _BATCH_ROWS))


def default_steps(rows: int, *, noisy: bool) -> int:
    """Whole passes, so that every row counts equally."""
    batches = count_batches(rows)
    return batches * max(1, round((_NOISY_STEPS if noisy else _EXACT_STEPS) / batches))


def choose_epsilon(asked: float | None, stated: dict[str, float | None], notes: list[str]) -> float:
    """What the host asked for or, failing that, the strictest guest's, with the default for one that states none."""
    epsilon = asked or min(DEFAULT_EPSILON if own is None else own for own in stated.values())
    if asked is None and epsilon > HIGHEST_UNASKED_EPSILON:
        notes.append(
            f"The guests allow ε = {epsilon:g}, but the run kept to {HIGHEST_UNASKED_EPSILON:g} to protect your "
            "labels. Set epsilon to use more."
        )
        return HIGHEST_UNASKED_EPSILON
    if epsilon < LOWEST_EPSILON:
        raise InputError(
            f"At ε = {epsilon:g} nothing could be learned through the noise. Use {LOWEST_EPSILON} or more."
        )
    return epsilon


def check_epsilon(policy: GuestPolicy, epsilon: float | None, who: str = "It") -> None:
    """A guest that has stated its ε takes part in no run that spends more. None means no noise."""
    if policy.epsilon is not None and (epsilon is None or epsilon > policy.epsilon):
        wanted = "no noise" if epsilon is None else f"ε = {epsilon:g}"
        raise PolicyError(
            f"{who} allows at most ε = {policy.epsilon:g} in a run, and this one asks for {wanted}. "
            f"Use {policy.epsilon:g} or less, or leave epsilon unset."
        )
