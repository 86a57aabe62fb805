"""The profiler: from coalition losses to what each guest is worth, and whether that is more than chance."""

from collections.abc import Mapping
from statistics import fmean

from vfl.incentives.shapley import Game, Losses
from vfl.records import Record

_SIGMAS = 3.0  # A useless guest passes the noise floor in at most 1 run of 740.


class Worth(Record, frozen=True):
    """Falls in the mean validation loss."""

    shapley: float
    margin: float  # Of the sampling error, at 95%; 0 when exact.
    leave_one_out: float
    helps: bool  # The Shapley value can be told from zero.
    copies: list[str]  # The other guests that hold the same information.

    @property
    def contribution(self) -> float:
        return self.shapley if self.helps else 0.0


class Valuation(Record, frozen=True):
    guests: dict[str, Worth]
    loss_name: str
    loss_alone: float
    loss_together: float
    noise_floor: float
    rows: int
    coalitions: int
    is_exact: bool
    absence: str  # How an absent guest was valued.

    @property
    def improvement(self) -> float:
        """The share of the loss that the guests remove, in 0..1."""
        return max(0.0, 1 - self.loss_together / self.loss_alone) if self.loss_alone else 0.0

    def share(self, guest: str) -> float:
        """Of the contributions that count."""
        return self.guests[guest].contribution / (sum(one.contribution for one in self.guests.values()) or 1.0)


def value_guests(
    game: Game,
    measured: Losses,
    originals: Mapping[str, str],
    *,
    local_loss: float,
    rows: int,
    is_regression: bool,
    absence: str,
) -> Valuation:
    """Guests with the same entry in `originals` are copies, and share their joint value equally."""
    # The host can always fall back on its own model, so no guest earns by repairing a model that it would not use.
    losses = {coalition: min(loss, local_loss) for coalition, loss in measured.items()}
    alone, together = losses[frozenset()], losses[frozenset(game.guests)]
    floor = noise_floor(rows, alone if is_regression else None)
    estimates, left_out = game.shapley(losses), game.leave_one_out(losses)
    worths = {}
    for guest in game.guests:
        group = [other for other in game.guests if originals[other] == originals[guest]]
        value = fmean(estimates[member].value for member in group)
        worths[guest] = Worth(
            shapley=value,
            margin=fmean(estimates[member].margin for member in group),
            leave_one_out=left_out[guest],
            helps=value * len(group) > floor,
            copies=[member for member in group if member != guest],
        )
    name = "squared error" if is_regression else "log loss"
    return Valuation(worths, name, alone, together, floor, rows, len(losses), game.is_exact, absence)


def noise_floor(rows: int, squared_error: float | None) -> float:
    """The gain that scores unrelated to the labels exceed only by a three-sigma fluke, whatever their size.

    Noise of weighted variance s² changes the log loss by a normal gain with mean -s²/2 and variance s²/rows. The
    chance of passing c is greatest at s² = 2c, where it is that of √(2c·rows) sigmas. Squared error over twice its own
    mean is a log loss too.
    """
    return _SIGMAS**2 / (2 * rows) * (1.0 if squared_error is None else 2 * squared_error)
