"""The host's terms for a round of payments."""

from math import isfinite
from numbers import Integral, Real
from typing import Literal, TypedDict

from vfl.errors import InputError
from vfl.records import Record

Rule = Literal["proportional", "rank"]

RULE_TITLES: dict[Rule, str] = {"proportional": "In proportion", "rank": "By rank"}
MOST_TOKENS = 10**12
MOST_FEE = 10**6
CALLS_PER_FEE = 1000


class Terms(Record, frozen=True, eq=True):
    budget: int = 1000
    rule: Rule = "proportional"
    performance_weight: float = 0.8
    privacy_weight: float = 0.2
    fee: int = 10  # Tokens for CALLS_PER_FEE inference calls, on top of the budget.
    unit_cost: float = 100.0  # Tokens for holding one gigabyte during one CPU second.
    max_guests: int | None = None  # For the next round.


class TermOptions(TypedDict, total=False):
    budget: int | None
    rule: Rule | None
    performance_weight: float | None
    privacy_weight: float | None
    fee: int | None
    unit_cost: float | None
    max_guests: int | None


def checked_terms(options: TermOptions) -> Terms:
    """An option that is None keeps its default."""
    given = Terms(**{name: value for name, value in options.items() if value is not None})  # type: ignore[arg-type]
    if given.rule not in RULE_TITLES:
        raise InputError(f"There is no rule {given.rule!r}. Choose {' or '.join(RULE_TITLES)}.")
    terms = Terms(
        _whole("The budget", given.budget, 1),
        given.rule,
        _amount("The performance weight", given.performance_weight),
        _amount("The privacy weight", given.privacy_weight),
        _whole("The fee", given.fee, 0, MOST_FEE),
        _amount("The unit cost", given.unit_cost),
        None if given.max_guests is None else _whole("The number of guests to keep", given.max_guests, 1),
    )
    if not terms.performance_weight + terms.privacy_weight:
        raise InputError("Both weights are 0, so no guest could score. Raise one of them.")
    return terms


def _whole(what: str, value: object, least: int, most: int = MOST_TOKENS) -> int:
    is_whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not (is_whole and isinstance(value, Real) and not value < least and value <= most):
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}.")
    return int(float(value))


def _amount(what: str, value: object) -> float:
    if not (isinstance(value, Real) and isfinite(value) and 0 <= float(value) <= MOST_TOKENS):
        raise InputError(f"{what} must be a number from 0 to {MOST_TOKENS:,}, not {value!r}.")
    return float(value)
