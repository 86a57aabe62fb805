"""How alike every two columns are, within and across parties, so that nobody pays for a copy.

It uses no label, and a bounded sample of the training rows. The host learns rounded correlations under anonymous ids.
"""

from typing import ClassVar

import numpy as np

from vfl.data.encoding import Column
from vfl.features.products import Precision, assemble, exposed_rows, leave_out, products_at_host
from vfl.features.vectors import pattern, side_by_side
from vfl.federation.cohort import Cohort
from vfl.federation.cross import Pair, ProtectionName
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.protections import protection_for
from vfl.records import Record

COPY = 0.95  # Columns this alike are copies of each other, for all that a model can tell.
_SAMPLE_ROWS = 4000
_ROWS_PER_COLUMN = 10


class Redundancy(Record, frozen=True):
    """`correlation` is Spearman's for two numbers, and Cramér's V for two texts."""

    columns: list[tuple[str, str]]  # Party and id. A column that could not be compared safely is not among them.
    widths: np.ndarray  # Each column's number of vectors.
    correlation: np.ndarray
    rows: int
    protection: ProtectionName

    @property
    def likeness(self) -> np.ndarray:
        return np.asarray(np.abs(self.correlation))

    def covered(self) -> np.ndarray:
        """Entry (i, j) is the share of column i that column j tells. A text can tell all of a flag, not the reverse."""
        return np.asarray(self.likeness**2 * np.minimum.outer(self.widths, self.widths) / self.widths[:, None])

    def closest_elsewhere(self) -> dict[tuple[str, str], tuple[str, str, float]]:
        """For each column: the party, id and likeness of the most alike column that another party holds."""
        parties = np.array([party for party, _ in self.columns])
        across = np.where(parties[:, None] != parties, self.likeness, -1.0)
        closest = {}
        for column, row in zip(self.columns, across, strict=True):
            if row.max() >= 0:
                party, id = self.columns[row.argmax()]
                closest[column] = party, id, float(row.max())
        return closest


class OwnCorrelation(Message, frozen=True):
    release: ClassVar[Release] = Release.GROUP_SUMS
    widths: dict[str, int]
    correlation: np.ndarray


def sample_size(training_rows: int, widest: int) -> int:
    """A sample of nearly all the rows would single out the rest, so it is then all of them."""
    wanted = max(_SAMPLE_ROWS, _ROWS_PER_COLUMN * widest)
    return wanted if training_rows > 1.25 * wanted else training_rows


class Correlate(Task, frozen=True):
    protection: ProtectionName
    rows: int  # The first training rows, which are a random sample.

    async def host(self, net: Net, cohort: Cohort, ids: list[str], policy: GuestPolicy) -> Redundancy:
        """`ids` are the host's columns, best first, since there may be too few rows for all of them."""
        own, products = await self._multiply(net, cohort, cohort.select(ids), policy)
        parties = {HOST: own} | await net.gather(OwnCorrelation)
        widths = {party: np.array(list(sent.widths.values()), np.intp) for party, sent in parties.items()}
        across = {pair: _correlation(product, widths[pair[0]], widths[pair[1]]) for pair, product in products.items()}
        return Redundancy(
            [(party, id) for party, sent in parties.items() for id in sent.widths],
            np.concatenate(list(widths.values())),
            assemble({party: sent.correlation for party, sent in parties.items()}, across),
            self.rows,
            self.protection,
        )

    async def guest(self, net: Net, guest: Guest) -> None:
        cohort = guest.cohort(self.dataset)
        columns = guest.admit(cohort, cohort.training_rows[: self.rows], cohort.columns)
        own, _ = await self._multiply(net, cohort, columns, guest.policy)
        net.send(HOST, own)

    async def _multiply(
        self, net: Net, cohort: Cohort, columns: list[Column], policy: GuestPolicy
    ) -> tuple[OwnCorrelation, dict[Pair, np.ndarray]]:
        rows = cohort.training_rows[: self.rows]
        blocks, room = {}, len(rows) // policy.rows_per_column
        for column in columns:
            block = pattern(column, cohort.values(column, rows), policy.min_group)
            if 0 < block.shape[1] <= room:
                blocks[column.id], room = block, room - block.shape[1]
        vectors = side_by_side(list(blocks.values()), len(rows))
        widths = np.array([block.shape[1] for block in blocks.values()], np.intp)
        own = OwnCorrelation(
            dict(zip(blocks, widths.tolist(), strict=True)), _correlation(vectors.T @ vectors, widths, widths)
        )
        absent = np.zeros(len(rows), bool)
        while len(exposed := exposed_rows(vectors)):
            absent[exposed] = True
            leave_out(vectors, absent)
        # The step is coarser than what an ordinary row adds to a product.
        precision = Precision(value_bits=4, result_bits=min(7, len(rows).bit_length() - 2))
        protection = protection_for(self.protection, net, cohort.vault)
        return own, await products_at_host(net, protection, rows, vectors, precision)


def _correlation(products: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The root mean square of the canonical correlations of each two columns, to two places.

    Two single vectors keep their sign.
    """
    if not products.size:
        return np.zeros((len(left), len(right)))
    squares = np.add.reduceat(np.add.reduceat(products**2, left.cumsum() - left), right.cumsum() - right, axis=1)
    signs = np.where(np.outer(left, right) == 1, np.sign(products[np.ix_(left.cumsum() - 1, right.cumsum() - 1)]), 1)
    return np.asarray(signs * np.sqrt(squares / np.minimum.outer(left, right)).clip(max=1.0).round(2))
