"""Everything that a report is written from."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from vfl.display import palette, text
from vfl.report import markup

if TYPE_CHECKING:
    import pandas as pd
    from markupsafe import Markup

    from vfl.features.importance import HostFeature
    from vfl.features.worth import GuestFeature
    from vfl.incentives.book import Book
    from vfl.incentives.rounds import Round
    from vfl.project.privacy import PrivacySpent
    from vfl.project.sampling import Sample
    from vfl.project.state import Dataset, Exchange, Run, Scoring, Selection


@dataclass(frozen=True)
class Facts:
    project: str
    written: datetime
    dataset: Dataset
    runs: list[Run]
    run: Run | None  # The one reported on.
    validation: pd.DataFrame | None  # Its labels and scores. Only curves drawn from them enter the report.
    selection: Selection  # The run's or, without a run, the saved one.
    host_features: list[HostFeature]  # Both are empty until features have been rated.
    guest_features: list[GuestFeature]
    rows: int
    samples: list[Sample]  # The steps from all rows to those `rows`; empty if they are all rows, or the step is undone.
    scorings: list[Scoring]
    book: Book
    round: Round | None  # The run's, as settled or else as a preview.
    exchanges: list[Exchange]
    privacy: PrivacySpent

    def name(self, party: str) -> str:
        return text.party(self.dataset, party)

    def colour(self, party: str) -> str:
        """The ledger also remembers guests of data loaded earlier."""
        return palette.parties(self.dataset).get(party, palette.MUTED)

    def chip(self, party: str) -> Markup:
        return markup.chip(self.name(party), self.colour(party))
