"""Counts and label sums for every bin of every column: the one cross product behind information value and encodings.

The host learns them under anonymous ids, for bins of at least the guest's minimum size. Guests learn nothing here.
"""

from typing import ClassVar

import numpy as np

from vfl.data.labels import LabelSpec
from vfl.federation.cohort import Cohort
from vfl.federation.cross import Bins, Operand, Protection, ProtectionName, open_at_host
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.protections import protection_for
from vfl.records import Record

_NUMBER_BITS = 10
_NUMBER_UNIT = 128  # Of a standard deviation, so the target reaches eight of them.


class BinCounts(Record, frozen=True):
    counts: np.ndarray
    ordered: int  # The first bins that follow a number's order; the rest are categories or missing values.


class Counts(Message, frozen=True):
    release: ClassVar[Release] = Release.GROUP_SUMS
    columns: dict[str, BinCounts]


class Shapes(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    operands: dict[str, Operand]


class Tally(BinCounts, frozen=True):
    """`sums` has a row for each bin: its positives, its count of each class, or the sum of the standardised label."""

    sums: np.ndarray


Tallies = dict[str, dict[str, Tally]]  # By party, then by column id.


class Survey(Task, frozen=True):
    protection: ProtectionName

    async def host(self, net: Net, cohort: Cohort, label: LabelSpec, labels: np.ndarray) -> Tallies:
        """`labels` has one entry for each aligned row."""
        protection = protection_for(self.protection, net, cohort.vault)
        return await tally_host(net, protection, cohort.survey_rows, label, labels[cohort.survey_rows])

    async def guest(self, net: Net, guest: Guest) -> None:
        cohort = guest.cohort(self.dataset)
        rows = cohort.survey_rows
        binned = {
            column.id: (column.bins.assign(cohort.values(column, rows)), column.bins.size, column.bins.ordered)
            for column in guest.admit(cohort, rows, cohort.columns)
        }
        await tally_guest(net, protection_for(self.protection, net, cohort.vault), rows, binned)


async def tally_host(
    net: Net, protection: Protection, rows: np.ndarray, label: LabelSpec, labels: np.ndarray
) -> Tallies:
    targets, bits, unit = _targets(label, labels)
    counts = {guest: message.columns for guest, message in (await net.gather(Counts)).items()}
    operands = {HOST: Operand(targets.shape[1], bits)}
    operands |= {guest: Operand(sum(len(c.counts) for c in columns.values()), 1) for guest, columns in counts.items()}
    net.broadcast(Shapes(operands))
    pairs = _pairs(operands)
    opened = await open_at_host(net, pairs, await protection.cross(pairs, operands, rows, targets))
    tallies: Tallies = {guest: {} for guest in counts}
    for (_, guest), sums in opened.items():
        start = 0
        for id, column in counts[guest].items():
            tallies[guest][id] = Tally(column.counts, column.ordered, sums.T[start : start + len(column.counts)] / unit)
            start += len(column.counts)
    return tallies


async def tally_guest(
    net: Net, protection: Protection, rows: np.ndarray, binned: dict[str, tuple[np.ndarray, int, int]]
) -> None:
    """`binned` gives each column's codes, number of bins and number of ordered bins."""
    counts = {id: BinCounts(np.bincount(codes, minlength=size), order) for id, (codes, size, order) in binned.items()}
    net.send(HOST, Counts(counts))
    operands = (await net.receive(HOST, Shapes)).operands
    codes = np.array([codes for codes, _, _ in binned.values()], np.int16).reshape(len(binned), len(rows)).T
    pairs = _pairs(operands)
    shares = await protection.cross(pairs, operands, rows, Bins(codes, [size for _, size, _ in binned.values()]))
    await open_at_host(net, pairs, shares)


def tally_own(cohort: Cohort, label: LabelSpec, labels: np.ndarray) -> dict[str, Tally]:
    """The same figures for the host's own columns, which need no protection."""
    rows = cohort.survey_rows
    targets, _, unit = _targets(label, labels[rows])
    tallies = {}
    for id, column in cohort.columns.items():
        codes, size = column.bins.assign(cohort.values(column, rows)), column.bins.size
        sums = np.column_stack([np.bincount(codes, target, size) for target in targets.T])
        tallies[id] = Tally(np.bincount(codes, minlength=size), column.bins.ordered, sums / unit)
    return tallies


def _pairs(operands: dict[str, Operand]) -> list[tuple[str, str]]:
    return [(HOST, party) for party, operand in operands.items() if party != HOST and operand.width]


def _targets(label: LabelSpec, labels: np.ndarray) -> tuple[np.ndarray, int, int]:
    """The labels as an integer matrix, with its bound in bits and its unit."""
    if label.kind == "binary":
        return labels[:, None].astype(np.int16), 1, 1
    if label.kind == "multiclass":
        return (labels[:, None] == np.arange(len(label.classes))).astype(np.int16), 1, 1
    limit = 2**_NUMBER_BITS - 1
    scaled = np.rint((labels - labels.mean()) / (labels.std() or 1.0) * _NUMBER_UNIT).clip(-limit, limit)
    return scaled[:, None].astype(np.int16), _NUMBER_BITS, _NUMBER_UNIT
