"""Everything about the clusters that does not depend on the sample. Each part is worked out when first asked for."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vfl.sampling.atlas import Atlas
from vfl.sampling.layout import Layout, lay_out
from vfl.sampling.profiles import Contrast, contrasts, describe
from vfl.sampling.quality import Outcomes


@dataclass(frozen=True)
class Overview:
    """Arrays and lists are by cluster, the largest first. People count clusters from 1."""

    atlas: Atlas
    outcomes: Outcomes
    dates: Collection[str]

    @property
    def has_features(self) -> bool:
        return bool(self.atlas.space.columns)

    @property
    def sizes(self) -> np.ndarray:
        sizes: np.ndarray = self.atlas.sizes.sum(axis=1)
        return sizes

    @cached_property
    def mix(self) -> np.ndarray:
        """Clusters × outcomes."""
        return np.array([self.outcomes.counts(self.atlas.cluster_of == index) for index in range(len(self.sizes))])

    @cached_property
    def features(self) -> list[Contrast]:
        return contrasts(self.atlas, self.dates)

    @cached_property
    def sentences(self) -> list[str]:
        return [describe(self.features, index) for index in range(len(self.sizes))]

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.atlas)

    @cached_property
    def diversity(self) -> float | None:
        """Of all the training rows."""
        return self.atlas.diversity.of(np.ones(len(self.atlas), bool))
