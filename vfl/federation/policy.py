"""What each party lets leave it. docs/privacy.md gives the reason for every rule."""

from collections.abc import Iterable
from typing import Annotated, Literal

import msgspec

from vfl.errors import PolicyError
from vfl.federation.messages import Release
from vfl.records import Record

Permission = Literal["embeddings", "components"]

_Positive = Annotated[int, msgspec.Meta(ge=1)]
_NEED_PERMISSION = {
    Release.EMBEDDINGS: "a learned summary of each customer",
    Release.COMPONENTS: "each customer's component scores",
}


class GuestPolicy(Record, frozen=True, forbid_unknown_fields=True):
    columns: tuple[str, ...] | None = None  # The columns on offer; None offers all.
    allow: tuple[Permission, ...] = ()
    min_group: _Positive = 10
    min_columns: _Positive = 3
    rows_per_column: _Positive = 5
    score_step: Annotated[float, msgspec.Meta(gt=0)] = 1 / 64
    max_similar_requests: Annotated[int, msgspec.Meta(ge=0)] = 10
    max_scored_ids: _Positive | None = None
    epsilon: Annotated[float, msgspec.Meta(gt=0)] | None = None  # The most for one network run; None leaves it open.

    def permit(self, release: Release) -> None:
        if release in _NEED_PERMISSION and release not in self.allow:
            raise PolicyError(
                f"This would disclose {_NEED_PERMISSION[release]}, which needs its '{release}' permission. "
                f"For a guest given as a file, load the data again and allow {release}. A guest on its own machine "
                "adds it to `allow` in its policy file."
            )

    def check_width(self, n_rows: int, n_columns: int) -> None:
        if n_rows < self.rows_per_column * n_columns:
            raise PolicyError(
                f"{n_columns} columns need at least {self.rows_per_column * n_columns:,} rows, and there are "
                f"{n_rows:,}. Use more rows or fewer of its columns."
            )


def strictest(policies: Iterable[GuestPolicy]) -> GuestPolicy:
    """The limits that the host keeps to for its own columns, since products with them describe the guests' rows."""
    every = list(policies) or [GuestPolicy()]
    return GuestPolicy(
        min_group=max(policy.min_group for policy in every),
        rows_per_column=max(policy.rows_per_column for policy in every),
    )


class HostPolicy(Record, frozen=True):
    min_class_count: int = 3  # A guest hears of no group in which fewer rows than this differ from the commonest label.
    rows_per_number: int = 3  # A guest receives at most one label-dependent number for this many rows, over a run.
    rare_rows_per_sum: int = 2  # And at most one independent sum of labels for this many rows of the rarest class.
    min_training_rows: int = 100

    def numbers_allowed(self, n_rows: int) -> int:
        return n_rows // self.rows_per_number

    def sums_allowed(self, rare_rows: int) -> int:
        return rare_rows // self.rare_rows_per_sum

    def min_row_change(self, guest_columns: int) -> int:
        """Two runs' gradients differ by one equation a column in the labels of the rows that changed."""
        return min(max(10, self.rows_per_number * guest_columns), 500)
