"""The report: gather what the project has saved. Nothing here contacts a guest."""

from pathlib import Path

from vfl.data.export import write_file
from vfl.errors import InputError
from vfl.incentives.book import Book
from vfl.incentives.rounds import Round
from vfl.project.ledger import LedgerStep
from vfl.project.privacy import PrivacyStep
from vfl.project.runs import RunName
from vfl.project.sampling import Sample, SamplingStep
from vfl.project.state import Run, TrainingRows, now
from vfl.project.training import TrainingStep
from vfl.report.document import render
from vfl.report.facts import Facts


class Reporting(PrivacyStep, SamplingStep, TrainingStep, LedgerStep):
    def report(self, out: str | Path | None = None, *, run: RunName = None) -> str:
        """One self-contained HTML page on the current data and a run (by default the current one), saved to `out`."""
        if out is not None and (suffix := Path(out).suffix.lower()) not in ("", ".html", ".htm"):
            raise InputError(
                f"The report is a web page, not a {suffix} file. End its name in .html; a browser prints it to PDF."
            )
        page = render(self._facts(run))
        if out is not None:
            write_file(page.encode(), out)
        return page

    def _facts(self, number: RunName) -> Facts:
        dataset, runs, book = self.dataset, self.runs(), self.book()
        run = self.run(number) if runs or number is not None else None
        if run and run.dataset != dataset.id:
            raise InputError(f"Run {run.number} is on data loaded earlier. Choose a run on the current data.")
        sample = self.training_rows
        rows, digest = (run.rows, run.rows_digest) if run else (len(sample.rows), sample.digest)
        return Facts(
            project=self.folder.name,
            written=now(),
            dataset=dataset,
            runs=runs,
            run=run,
            validation=self.validation_scores(run.number) if run else None,
            selection=run.selection if run else self.selection,
            host_features=self.host_importance() if self.has_features else [],
            guest_features=self.guest_worth() if self.has_features else [],
            rows=rows,
            samples=self._steps_to(digest) if rows < dataset.training_rows else [],
            scorings=self.scorings(),
            book=book,
            round=self._known_round(run, book) if run and run.guests else None,
            exchanges=[exchange for exchange in self.transcript() if exchange.dataset == dataset.id],
            privacy=self.privacy(number),
        )

    def _steps_to(self, digest: str) -> list[Sample]:
        steps, training = self.samples(), self._data().cohort.training_rows
        for step in reversed(steps):
            if TrainingRows(training[self.sampled(step)]).digest == digest:
                return steps[: step.step + 1]
        return []

    def _known_round(self, run: Run, book: Book) -> Round | None:
        if run.number in book.rounds:
            return book.rounds[run.number]
        is_known = self.saved_valuation(run) or not self.valuing_needs_guests(run)
        return self.ledger(run=run.number).round if is_known else None
