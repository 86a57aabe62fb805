"""A party's memory of past requests. The difference between two nearly equal ones isolates a row or a column."""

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
        """Only so many models may differ from an earlier one by a single column."""
        columns, past = frozenset(names), self._past()
        if columns in past.column_sets:
            return
        similar = past.similar_requests + any(len(columns ^ earlier) == 1 for earlier in past.column_sets)
        if similar > policy.max_similar_requests:
            raise PolicyError(
                f"It allows {policy.max_similar_requests} models that differ from an earlier one by just one of its "
                "columns, and they are used up. Change two or more of its columns, or repeat an earlier selection."
            )
        self._save(past, column_sets=[*past.column_sets, columns], similar_requests=similar)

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
