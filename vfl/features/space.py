"""The host's features as points in a bounded space that no label has shaped, for clusters and nearest neighbours.

A number is standardised with its outliers pulled in. A category gets a 0/1 axis for each of its commonest values, so
two rows that differ in it are as far apart as two typical rows are in one number.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from vfl.data.encoding import Column

BLOCK_ROWS = 65_536
_MOST_CATEGORY_AXES = 12


@dataclass(frozen=True)
class Space:
    columns: list[Column]

    @property
    def width(self) -> int:
        return sum(bool(column.line) + len(flagged_bins(column)) for column in self.columns)

    def points(self, features: pd.DataFrame) -> np.ndarray:
        """Rows × `width`, as float32. `features` holds the columns by name; unseen and missing values are welcome."""
        points, axis = np.empty((len(features), self.width), np.float32, order="F"), 0
        for column in self.columns:
            values = features[column.name]
            if column.line:
                points[:, axis] = column.line.apply(values)
                axis += 1
            if flagged := flagged_bins(column):
                points[:, axis : axis + len(flagged)] = column.bins.assign(values)[:, None] == np.array(flagged)
                axis += len(flagged)
        return points

    def blocks(self, features: pd.DataFrame) -> Iterator[np.ndarray]:
        """The same points a block of rows at a time, for tables too large to hold as one matrix."""
        for start in range(0, len(features), BLOCK_ROWS):
            yield self.points(features.iloc[start : start + BLOCK_ROWS])


def flagged_bins(column: Column) -> range:
    """The bins that get a 0/1 axis: a category's commonest values, or a number's bin for missing values."""
    if column.line:
        return range(column.bins.ordered, column.bins.size)
    return range(min(column.bins.size, _MOST_CATEGORY_AXES))
