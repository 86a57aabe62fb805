"""The ledger step: value the guests of a run, and pay them."""

from collections import Counter
from dataclasses import dataclass
from typing import Unpack

import pandas as pd
from msgspec.structs import replace

from vfl.errors import InputError
from vfl.incentives import additive, appraisal, book
from vfl.incentives.book import Book, Settlement
from vfl.incentives.profiler import Valuation, value_guests
from vfl.incentives.rounds import Effort, Round, divide
from vfl.incentives.shapley import Game
from vfl.incentives.terms import TermOptions, checked_terms
from vfl.models.fitting import Half
from vfl.models.metrics import mean_loss
from vfl.progress import report
from vfl.project.batches import Batches
from vfl.project.runs import RunName
from vfl.project.state import Run, Selection, now


@dataclass(frozen=True)
class Ledger:
    """One run's account."""

    run: Run
    round: Round  # As it was settled; until then, as it would be.
    book: Book
    due: Settlement | None  # What settling would pay now.
    settlement: Settlement | None  # What this very call paid.

    @property
    def is_settled(self) -> bool:
        return self.run.number in self.book.rounds

    @property
    def budget(self) -> int:
        return self.round.terms.budget

    @property
    def paid(self) -> dict[str, int]:
        """The rewards of this run's round or, until that is settled, of the latest one. Fees come on top."""
        latest = self.round if self.is_settled else next(reversed(self.book.rounds.values()), None)
        return latest.rewards if latest else {}

    @property
    def contribution(self) -> dict[str, float]:
        """Shapley values in validation loss. One that cannot be told from zero is zero."""
        return {guest: self.round.valuation.guests[guest].contribution for guest in self.round.awards}

    @property
    def fees(self) -> dict[str, int]:
        """Paid so far for calls to this run's model."""
        entries = [entry for entry in self.book.entries if entry.run == self.run.number]
        return {
            guest: sum(entry.fees[guest].tokens for entry in entries if guest in entry.fees)
            for guest in self.round.awards
        }

    @property
    def fees_due(self) -> dict[str, int]:
        return {guest: fee.tokens for guest, fee in self.due.fees.items()} if self.due else {}


class LedgerStep(Batches):
    def ledger(self, *, settle: bool = False, run: RunName = None, **options: Unpack[TermOptions]) -> Ledger:
        """Preview a run's payments or, with `settle`, make them. A run's budget and each call's fee are paid once."""
        terms, chosen = checked_terms(options), self.joint_run(run)
        proposal = divide(self.valuation(chosen.number), self._efforts(chosen), terms)
        calls, settlement = self._calls(chosen.number), None
        if settle:
            with self._database.writing() as transaction:
                settlement = book.settle(transaction, chosen.number, proposal, calls, now())
        found = self.book()
        due = found.due(chosen.number, proposal, calls, now())
        return Ledger(chosen, found.rounds.get(chosen.number, proposal), found, due, settlement)

    def book(self) -> Book:
        """All settlements, checked against their seals."""
        with self._database.reading() as transaction:
            return Book.read(transaction)

    def statement(self, guest: str) -> pd.DataFrame:
        found = self.book()
        found.check()
        if guest not in found.balances:
            known = f"It has entries for {', '.join(found.balances)}." if found.balances else "Settle a run first."
            raise InputError(f"The ledger has no entry for {guest[:60]!r}. {known}")
        return found.statement(guest)

    def unpaid_runs(self) -> list[int]:
        """The runs whose models answered calls that have not been settled."""
        found, used = self.book(), {scoring.run for scoring in self.scorings(everything=True)}
        return [number for number in sorted(used) if found.unpaid_calls(number, self._calls(number))]

    def joint_run(self, number: RunName = None) -> Run:
        """That run; by default the current one or, if that used no guest, the latest that did."""
        run = self.run(number)
        if number is None and not run.guests:
            run = next((earlier for earlier in reversed(self.runs()) if earlier.guests), run)
        if not run.guests:
            raise InputError(f"Run {run.number} used no guest, so there is nobody to pay. Train with the guests first.")
        return run

    def valuation(self, run: RunName = None) -> Valuation:
        """What each guest adds to a run's model. It is measured once, and saved."""
        chosen = self.joint_run(run)
        if saved := self.saved_valuation(chosen):
            return saved
        valuation = self._value(chosen)
        self._database.put(f"valuation/{chosen.token}", valuation)
        return valuation

    def saved_valuation(self, run: Run) -> Valuation | None:
        return self._database.get(f"valuation/{run.token}", Valuation)

    def valuing_needs_guests(self, run: Run) -> bool:
        joint = self._models(run).federated
        return joint is not None and type(joint.predictor.half).coalition_losses is not Half.coalition_losses

    def next_selection(self, ledger: Ledger) -> Selection:
        """The saved selection, without the guests that this round drops."""
        dropped = ledger.round.awards.keys() - set(ledger.round.next_guests)
        saved = self.selection
        return replace(saved, columns={party: [] if party in dropped else ids for party, ids in saved.columns.items()})

    def drop_guests(self, ledger: Ledger) -> Selection:
        """Save `next_selection`, so that the next run trains only with the guests worth keeping."""
        if ledger.run.dataset != self.dataset.id:
            raise InputError(f"Run {ledger.run.number} is on data loaded earlier. Choose a run on the current data.")
        selection = self.next_selection(ledger)
        if not selection.guests:
            raise InputError("No guest would be left. Try other features or guests, or train the local model only.")
        self._database.put(f"selection/{self.dataset.id}", selection)
        return selection

    def _value(self, run: Run) -> Valuation:
        data, models = self._data(run.dataset), self._models(run)
        assert models.federated is not None
        game, targets = Game(tuple(run.guests)), data.targets[data.cohort.validation_rows]
        coalitions, is_regression = game.coalitions(), not data.dataset.label.classes
        if self.valuing_needs_guests(run):
            report("Trying the model with and without each guest", 0.1)
            task, half = appraisal.Appraise(run.dataset, run.token, coalitions), models.federated.predictor.half
            with self._federation("ledger", data) as federation:
                losses, same = federation.run(task, lambda net: task.host(net, half, data.cohort, targets), run.guests)
            absence = appraisal.ABSENCE
        else:
            losses = additive.coalition_losses(models.local, models.federated, targets, coalitions)
            same, absence = additive.originals(models.federated, run.guests), additive.ABSENCE
        return value_guests(
            game,
            dict(zip(coalitions, losses, strict=True)),
            same,
            local_loss=mean_loss(models.local.scores if is_regression else models.local.outputs, targets),
            rows=len(targets),
            is_regression=is_regression,
            absence=absence,
        )

    def _efforts(self, run: Run) -> dict[str, Effort]:
        guests = self._data(run.dataset).dataset.guests
        stated = {guest.name: guest.policy.epsilon for guest in guests if guest.policy}
        return {
            guest: Effort(
                None if run.epsilon is None else stated.get(guest) or run.epsilon,
                run.traffic.cpu_seconds.get(guest, 0.0),
                run.traffic.memory_bytes.get(guest, 0),
            )
            for guest in run.guests
        }

    def _calls(self, run: int) -> Counter[str]:
        calls: Counter[str] = Counter()
        for scoring in self.scorings(everything=True):
            if scoring.run == run:
                calls.update(scoring.calls)
        return calls
