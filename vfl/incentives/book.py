"""The book of settlements: what has been paid, what is still due, and each guest's statement."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Self

import pandas as pd

from vfl import records
from vfl.errors import InputError
from vfl.incentives import chain
from vfl.incentives.rounds import Round
from vfl.incentives.terms import CALLS_PER_FEE, RULE_TITLES
from vfl.records import Record
from vfl.store.database import Transaction

_COLUMNS = ["entry", "date", "run", "guest", "kind", "tokens", "balance", "details", "seal"]


class Fee(Record, frozen=True):
    calls: int
    rate: int  # Tokens for CALLS_PER_FEE calls; 0 for a guest that does not help the model.
    tokens: int


class Settlement(Record, frozen=True):
    """One entry. A run's first pays its round; any later one pays only for calls made since."""

    created: datetime
    run: int
    round: Round | None
    fees: dict[str, Fee]

    @property
    def payments(self) -> dict[str, int]:
        paid = Counter(self.round.rewards if self.round else {})
        paid.update({guest: fee.tokens for guest, fee in self.fees.items()})
        return dict(paid)


@dataclass(frozen=True)
class Book:
    entries: list[Settlement]  # Up to the first fault.
    seals: list[str]
    fault: str | None

    @classmethod
    def read(cls, transaction: Transaction) -> Self:
        found = chain.read(transaction)
        entries = [records.decode(link.body, Settlement) for link in found.links]
        return cls(entries, [link.seal for link in found.links], found.fault)

    @property
    def rounds(self) -> dict[int, Round]:
        """By run, in the order of settling."""
        return {entry.run: entry.round for entry in self.entries if entry.round}

    @property
    def balances(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for entry in self.entries:
            totals.update(entry.payments)
        return dict(totals)

    def unpaid_calls(self, run: int, calls: Mapping[str, int]) -> dict[str, int]:
        """`calls` counts all that each guest ever answered with this run's model."""
        unpaid = Counter(calls)
        for entry in self.entries:
            if entry.run == run:
                unpaid.subtract({guest: fee.calls for guest, fee in entry.fees.items()})
        return dict(+unpaid)

    def due(self, run: int, proposal: Round, calls: Mapping[str, int], when: datetime) -> Settlement | None:
        """What settling this run would add to the book."""
        fees = {
            guest: self._fee(guest, count, proposal.terms.fee if guest in proposal.helpers else 0)
            for guest, count in self.unpaid_calls(run, calls).items()
        }
        unpaid = None if run in self.rounds else proposal
        return Settlement(when, run, unpaid, fees) if unpaid or fees else None

    def check(self, seal: str | None = None) -> None:
        """A `seal` from an earlier statement also exposes a ledger that was rewritten from the start."""
        if self.fault:
            raise InputError(f"{self.fault} Nothing more is paid from it. Restore the project from a copy.")
        if seal is not None and seal.strip().lower() not in self.seals:
            raise InputError("No entry has this seal. Either it is mistyped, or the ledger was rewritten since.")

    def statement(self, guest: str | None = None) -> pd.DataFrame:
        """One line for each payment. A guest's own statement names no other guest."""
        lines, balances = [], Counter[str]()
        for number, (entry, seal) in enumerate(zip(self.entries, self.seals, strict=True), 1):
            date = f"{entry.created:%Y-%m-%d %H:%M} UTC"
            for payee, kind, tokens, details in _payments(entry):
                balances[payee] += tokens
                if guest in (None, payee):
                    lines.append((number, date, entry.run, payee, kind, tokens, balances[payee], details, seal))
        return pd.DataFrame(lines, columns=_COLUMNS)

    def _fee(self, guest: str, calls: int, rate: int) -> Fee:
        """Fractions of a token carry over, so that many small batches earn the same as one large one."""
        earlier = sum(entry.fees[guest].calls * entry.fees[guest].rate for entry in self.entries if guest in entry.fees)
        return Fee(calls, rate, (earlier % CALLS_PER_FEE + calls * rate) // CALLS_PER_FEE)


def settle(
    transaction: Transaction, run: int, proposal: Round, calls: Mapping[str, int], when: datetime
) -> Settlement | None:
    """Pay what is due, if anything. Reading and writing in one transaction is what makes each debt paid once."""
    book = Book.read(transaction)
    book.check()
    if settlement := book.due(run, proposal, calls, when):
        chain.append(transaction, records.encode(settlement))
    return settlement


def _payments(entry: Settlement) -> list[tuple[str, str, int, str]]:
    lines = []
    if paid := entry.round:
        for guest, award in paid.awards.items():
            contribution, rule = paid.valuation.guests[guest].contribution, RULE_TITLES[paid.terms.rule]
            details = f"{rule}, for a contribution of {contribution:.4f} and a score of {award.score:.3f}."
            lines.append((guest, "reward", award.reward, details))
    for guest, fee in entry.fees.items():
        rate = f"at {fee.rate:,} for each {CALLS_PER_FEE:,}" if fee.rate else "with no fee"
        lines.append((guest, "fee", fee.tokens, f"{fee.calls:,} calls {rate}."))
    return lines
