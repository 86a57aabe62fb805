"""The label-free offer: a guest ranks its columns by their loadings on its own principal components.

It needs no label and no cryptography. Only the order of the anonymous ids crosses.
"""

from typing import ClassVar

import numpy as np

from vfl.features.spectra import principal_axes
from vfl.features.vectors import pattern, side_by_side
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net


class Ranking(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    ids: list[str]


class RankColumns(Task, frozen=True):
    async def host(self, net: Net) -> dict[str, list[str]]:
        return {guest: ranking.ids for guest, ranking in (await net.gather(Ranking)).items()}

    async def guest(self, net: Net, guest: Guest) -> None:
        cohort = guest.cohort(self.dataset)
        rows = cohort.survey_rows
        columns = guest.admit(cohort, rows, cohort.columns)
        blocks = [pattern(column, cohort.values(column, rows), guest.policy.min_group) for column in columns]
        net.send(HOST, Ranking([columns[place].id for place in rank_by_loadings(blocks, len(rows))]))


def rank_by_loadings(blocks: list[np.ndarray], n_rows: int) -> list[int]:
    """Each component in turn, largest first, picks the remaining column that loads most on it.

    Summing loadings over the components instead would fill the top with near copies of one column.
    """
    widths = np.array([block.shape[1] for block in blocks], np.intp)
    owners = np.repeat(np.arange(len(blocks)), widths)
    # A text column has several vectors, and should count for as much as a number.
    axes = principal_axes(side_by_side(blocks, n_rows) / np.sqrt(widths[owners]))
    ranked: list[int] = []
    for axis in axes.vectors.T[: np.count_nonzero(widths)]:
        loadings = np.bincount(owners, axis**2, len(blocks)).round(9)
        loadings[widths == 0] = loadings[ranked] = -1
        ranked.append(int(loadings.argmax()))
    return ranked + sorted(set(range(len(blocks))) - set(ranked))
