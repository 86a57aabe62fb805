"""The records that a project keeps."""

import hashlib
from datetime import UTC, datetime

import numpy as np

from vfl.data.labels import LabelSpec
from vfl.federation.joining import PartyProfile
from vfl.federation.messages import HOST
from vfl.federation.transcript import Traffic
from vfl.inference.rates import Rate
from vfl.models.metrics import Lift
from vfl.models.settings import Settings
from vfl.records import Record


def now() -> datetime:
    return datetime.now(UTC)


class Dataset(Record, frozen=True):
    """One load of the parties' tables. Loading again makes a new one, and leaves the runs of the old one usable."""

    id: str
    created: datetime
    demo: str | None
    id_column: str
    label: LabelSpec
    label_centre: float  # With `label_spread`, what standardises a number; 0 and 1 for classes.
    label_spread: float
    class_counts: list[int]  # Among the aligned rows.
    aligned_rows: int
    training_rows: int
    parties: list[PartyProfile]  # The host, then the guests.
    has_collaborator: bool
    notes: list[str]
    validation_share: float | None = None  # As asked for.
    unvouched: list[str] = []  # Guests unknown to the collaborator, which then deals no shares.

    @property
    def host(self) -> PartyProfile:
        return self.parties[0]

    @property
    def guests(self) -> list[PartyProfile]:
        return self.parties[1:]

    @property
    def validation_rows(self) -> int:
        return self.aligned_rows - self.training_rows

    @property
    def narrowest_first(self) -> tuple[str, ...]:
        return tuple(party.name for party in sorted([*self.guests, self.host], key=lambda party: len(party.columns)))


class Selection(Record, frozen=True, eq=True):
    """The features that train: by party, the host's column names and the guests' anonymous ids."""

    columns: dict[str, list[str]]
    components: int = 0  # Above 0, the model learns from this many joint principal components of the columns.

    @classmethod
    def of_usable(cls, parties: list[PartyProfile]) -> "Selection":
        return cls({party.name: [] if party.is_too_narrow else party.ids for party in parties})

    @property
    def host(self) -> list[str]:
        return self.columns.get(HOST, [])

    @property
    def guests(self) -> dict[str, list[str]]:
        """Only the guests that contribute."""
        return {party: ids for party, ids in self.columns.items() if party != HOST and ids}

    @property
    def size(self) -> int:
        return sum(map(len, self.columns.values()))


class TrainingRows(Record, frozen=True):
    """The aligned rows that train, ascending, with the host's hidden weight for each (mean 1), if any."""

    rows: np.ndarray
    weights: np.ndarray | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.rows.astype(np.int64).tobytes()).hexdigest()[:16]


class Run(Record, frozen=True):
    number: int
    dataset: str
    token: str  # What each party files its half under.
    created: datetime
    settings: Settings
    selection: Selection
    rows: int
    rows_digest: str
    seconds: float
    traffic: Traffic
    losses: list[float]
    local: dict[str, float]
    federated: dict[str, float] | None
    lift: Lift | None
    importance: dict[str, float]  # Each party's share of the signal.
    epsilon: float | None
    changes: list[str]  # Since the run before.
    notes: list[str]

    @property
    def guests(self) -> list[str]:
        return list(self.selection.guests) if self.federated else []


class Scoring(Record, frozen=True):
    """One batch of scored rows. A call is one customer scored by a guest."""

    number: int
    run: int
    dataset: str
    created: datetime
    route: str  # all, local, nearest or gate.
    rows: int
    federated_rows: int
    calls: dict[str, int]  # What each of the run's guests answered, spot check included.
    customers: int = 0  # Distinct ids among the rows: whom the route `all` would ask about.
    skipped: int = 0  # Customers whom the route kept from the guests.
    price: float = 0.0  # Of one customer's federated answer, from all guests together.
    threshold: float | None = None  # For two classes.
    tolerance: float | None = None  # For a number: answers this close agree.
    hit_rate: Rate | None = None  # Expected of the skipped rows, from validation rows.
    spot_check: Rate | None = None  # Observed on a random share of them.
    predicted: dict[str, int] = {}  # Rows for each class.
    drift: dict[str, float] = {}  # Population stability index of each host feature, the largest first.
    pool: str = ""  # The name of the scored file.
    seconds: float = 0.0
    warnings: list[str] = []  # Reasons to doubt the answers.
    notes: list[str] = []
    finished: bool = True  # False if it failed after some calls were answered: those are owed, and it has no rows.

    @property
    def paid_calls(self) -> int:
        """Customers that the guests scored."""
        return max(self.calls.values(), default=0)

    @property
    def cost(self) -> float:
        return self.price * self.paid_calls

    @property
    def saved(self) -> float:
        return self.price * self.skipped


class Exchange(Record, frozen=True):
    """The transcript of one step that involved other parties, whether or not it finished."""

    step: str
    dataset: str
    created: datetime
    traffic: Traffic
