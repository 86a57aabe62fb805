"""What each of the host's features does to a raw score, against typical rows.

A linear half is read off its weights. Any other model that the host can run alone is probed: Shapley values for one
row, and partial dependence for a bin. Both agree with the weights where the model is linear.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from vfl.data.encoding import Column
from vfl.models.terms import LinearHalf

_PROBE_CELLS = 4_000_000
_MOST_PROBES = 128


@dataclass(frozen=True)
class LinearEffects:
    half: LinearHalf
    typical: pd.DataFrame

    def base(self) -> np.ndarray:
        return np.asarray(self.half.own_score(self.typical).mean(axis=0))

    def of_row(self, row: pd.DataFrame) -> dict[str, np.ndarray]:
        return {
            name: self._effect(name, row)[0] - self._effect(name, self.typical).mean(axis=0)
            for name in self.half.names()
        }

    def of_bins(self, column: Column, codes: np.ndarray) -> np.ndarray:
        """Bins × outputs, for the bins that occur among `codes`, which are those of the typical rows."""
        effects = self._effect(column.name, self.typical)
        means = [effects[codes == code].mean(axis=0) for code in np.unique(codes)]
        return np.asarray(means - effects.mean(axis=0))

    def _effect(self, name: str, rows: pd.DataFrame) -> np.ndarray:
        effect = np.zeros((len(rows), len(self.half.intercept)))
        for term, weights in zip(self.half.terms, self.half.weights, strict=True):
            if term.name == name:
                effect += term.apply(rows[term.name])[:, None] * weights
        return effect


@dataclass(frozen=True)
class ProbedEffects:
    score: Callable[[pd.DataFrame], np.ndarray]
    typical: pd.DataFrame  # In random order.

    def base(self) -> np.ndarray:
        return np.asarray(self.score(self._probes).mean(axis=0))

    def of_row(self, row: pd.DataFrame) -> dict[str, np.ndarray]:
        """Each probe row turns into `row` a feature at a time, in a random order and in its reverse."""
        names, n_probes = list(row.columns), len(self._probes)
        if not names:
            return {}
        drawn = np.random.default_rng(0).random((n_probes, len(names))).argsort(axis=1)
        turns = np.vstack([drawn, len(names) - 1 - drawn])
        paths, steps = np.arange(len(turns))[:, None], np.arange(len(names) + 1)
        both = pd.concat([self._probes, row], ignore_index=True).astype(dict.fromkeys(self._text, "category"))
        walk = {
            name: both[name].array.take(np.where(steps > turns[:, [at]], n_probes, paths % n_probes).ravel())
            for at, name in enumerate(names)
        }
        changes = np.diff(self.score(pd.DataFrame(walk)).reshape(len(turns), len(steps), -1), axis=1)
        return dict(zip(names, changes[paths, turns].mean(axis=0), strict=True))

    def of_bins(self, column: Column, codes: np.ndarray) -> np.ndarray:
        present, counts = np.unique(codes, return_counts=True)
        n_probes = len(self._probes)
        donors = np.concatenate([np.resize(np.flatnonzero(codes == code), n_probes) for code in present])
        rows = self._probes.take(np.tile(np.arange(n_probes), len(present))).reset_index(drop=True)
        rows[column.name] = self.typical[column.name].array.take(donors)
        means = self.score(rows).reshape(len(present), n_probes, -1).mean(axis=1)
        return np.asarray(means - np.average(means, axis=0, weights=counts))

    @cached_property
    def _probes(self) -> pd.DataFrame:
        return self.typical.iloc[: np.clip(_PROBE_CELLS // (self.typical.shape[1] + 1) ** 2, 4, _MOST_PROBES)]

    @property
    def _text(self) -> list[str]:
        return list(self.typical.select_dtypes("category").columns)


Effects = LinearEffects | ProbedEffects
