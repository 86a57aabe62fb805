"""A party's memory of past requests. The difference between two nearly equal ones isolates a row or a column."""

import hashlib
from collections.abc import Iterable

import msgspec
import numpy as np

from vfl.errors import PolicyError
from vfl.federation.policy import GuestPolicy
from vfl.records import Record
from vfl.store.files import Vault

_SKETCH_CELLS = 1024


class _Past(Record, frozen=True):
    row_sketches: list[np.ndarray] = []
    column_sets: list[frozenset[str]] = []
    covariances: frozenset[bytes] = frozenset()
    similar_requests: int = 0
    scored_ids: int = 0


class History:
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def admit_rows(self, digests: np.ndarray, min_change: int) -> None:
        """A set of rows must equal an earlier one, or differ from each by at least `min_change` rows."""
        sketch = np.zeros(_SKETCH_CELLS, np.uint64)
        np.bitwise_xor.at(sketch, digests[:, 1] % _SKETCH_CELLS, digests[:, 0])
        past = self._past()
        # Each differing row changes one cell, so this never overstates a difference.
        changes = [np.count_nonzero(sketch != earlier) for earlier in past.row_sketches]
        if 0 in changes:
            return
        if min(changes, default=min_change) < min_change:
            raise PolicyError(
                f"These rows differ from an earlier request's by fewer than {min_change}, which would single those "
                "customers out. Use the same rows as before, or change more of them."
            )
        self._save(past, row_sketches=[*past.row_sketches, sketch])

    def admit_columns(self, names: Iterable[str], policy: GuestPolicy) -> None:
        """Two models' scores differ by a score over the columns that changed, which may be fewer than the minimum."""
        columns, past = frozenset(names), self._past()
        if columns in past.column_sets:
            return
        similar = past.similar_requests + any(len(columns ^ one) < policy.min_columns for one in past.column_sets)
        _check_similar(
            similar, policy, f"Change {policy.min_columns} or more of its columns, or repeat an earlier selection."
        )
        self._save(past, column_sets=[*past.column_sets, columns], similar_requests=similar)

    def admit_covariance(self, digests: np.ndarray, policy: GuestPolicy) -> None:
        """If the host has changed one cell in between, two exact covariances of the same rows differ by that row."""
        rows, past = hashlib.sha256(digests.tobytes()).digest(), self._past()
        similar = past.similar_requests + (rows in past.covariances)
        if rows in past.covariances:
            _check_similar(similar, policy, "It has already answered PCA on these customers; use that result.")
        self._save(past, covariances=past.covariances | {rows}, similar_requests=similar)

    def admit_scoring(self, n_ids: int, policy: GuestPolicy) -> None:
        past = self._past()
        if policy.max_scored_ids is not None and past.scored_ids + n_ids > policy.max_scored_ids:
            raise PolicyError(
                f"It scores at most {policy.max_scored_ids:,} ids; {past.scored_ids:,} are used and this asks for "
                f"{n_ids:,} more. Score fewer, or ask it to raise max_scored_ids."
            )
        self._save(past, scored_ids=past.scored_ids + n_ids)

    def _past(self) -> _Past:
        return self._vault.get("history", _Past) or _Past()

    def _save(self, past: _Past, **changes: object) -> None:
        self._vault.put("history", msgspec.structs.replace(past, **changes))


def _check_similar(similar: int, policy: GuestPolicy, advice: str) -> None:
    if similar > policy.max_similar_requests:
        raise PolicyError(
            f"It allows {policy.max_similar_requests} requests that nearly repeat an earlier one, and they are used "
            f"up. {advice}"
        )
