"""The sections on money: the calls that routing saved, and what the partners were paid."""

from markupsafe import Markup

from vfl.display import findings, text
from vfl.incentives import wording
from vfl.incentives.terms import RULE_TITLES
from vfl.report import charts
from vfl.report.charts import Bar
from vfl.report.facts import Facts
from vfl.report.markup import explained, figure, not_taken, notes, paragraph, section, side_by_side, table

_MOST_BATCHES = 10
_ROUTES = {"all": "Everyone", "local": "Nobody", "nearest": "By similar customers", "gate": "Where it may matter"}


def savings(facts: Facts) -> Markup:
    batches = [batch for batch in facts.scorings if batch.finished]
    if not batches:
        return not_taken("Savings", "No customers have been scored yet.")
    skipped, customers = sum(batch.skipped for batch in batches), sum(batch.customers for batch in batches)
    if skipped:
        finding = f"{skipped:,} of {customers:,} calls to the partners were saved ({text.percent(skipped / customers)})"
        saved = sum(batch.saved for batch in batches)
        finding += f", worth {saved:,.2f} at your price." if saved else "."
    else:
        finding = f"{text.count(sum(batch.rows for batch in batches), 'row')} scored, and no call was saved."
    rows = [
        [
            explained(f"{batch.number}. {batch.pool}", f"Run {batch.run}, {batch.created:%d %b %Y}"),
            _ROUTES.get(batch.route, batch.route),
            *(f"{count:,}" for count in (batch.rows, batch.paid_calls, batch.skipped)),
            *(text.percent(rate.value, 1) if rate else "–" for rate in (batch.hit_rate, batch.spot_check)),
        ]
        for batch in batches[-_MOST_BATCHES:]
    ]
    meaning = (
        "A call is one customer scored by the partners. The hit rate is how often they would have given the same "
        "answer for a skipped customer: expected from held-back customers, and observed in a spot check."
    )
    earlier = [f"Only the latest {len(rows)} of {len(batches)} batches are listed."] * (len(rows) < len(batches))
    header = ["Batch", "Asked about", "Rows", "Calls", "Skipped", "Expected hit rate", "Observed hit rate"]
    cautions = [findings.caution(warning, facts.dataset.label) for warning in batches[-1].warnings]
    return section("Savings", finding, table(header, rows, "llrrrrr"), notes([meaning, *earlier, *cautions]))


def payouts(facts: Facts) -> Markup:
    book, paid = facts.book, facts.round
    if paid is None or facts.run is None:
        if not (book.entries or book.fault):
            return not_taken("Payouts", "Nothing has been settled yet.")
        return section("Payouts", "Nothing has been settled for this run.", *_balances(facts))
    is_settled, valuation = facts.run.number in book.rounds, paid.valuation
    terms = f"a budget of {text.count(paid.terms.budget, 'token')}, divided {RULE_TITLES[paid.terms.rule].lower()}"
    state = (
        f"This run was settled with {terms}."
        if is_settled
        else f"This run is not settled. Below is a preview with {terms}."
    )
    rows = [
        [
            facts.chip(guest),
            f"{valuation.guests[guest].shapley:z.4f}",
            f"{award.score:.3f}",
            f"{award.reward:,}",
            explained("Keep" if award.verdict == "keep" else "Drop", award.reason),
        ]
        for guest, award in paid.awards.items()
    ]
    shares = [
        Bar(facts.name(one), valuation.share(one), text.percent(valuation.share(one)), facts.colour(one))
        for one in paid.awards
    ]
    tokens = [
        Bar(facts.name(guest), reward, f"{reward:,}", facts.colour(guest)) for guest, reward in paid.rewards.items()
    ]
    return section(
        "Payouts",
        wording.finding(paid, facts.name, "partner"),
        paragraph(state),
        side_by_side(
            figure("Share of the improvement", charts.bars(shares)),
            figure("Tokens paid" if is_settled else "Tokens that would be paid", charts.bars(tokens)),
        ),
        table(["Partner", "Shapley value", "Score", "Reward", "Next round"], rows, "lrrrl"),
        notes(wording.method(paid, "partner")[:-1]),
        *_balances(facts),
    )


def _balances(facts: Facts) -> list[Markup]:
    book = facts.book
    parts = [paragraph(f"Warning: {book.fault} Only the entries before it are counted.")] if book.fault else []
    if not book.entries:
        return parts
    rows = []
    for guest, balance in book.balances.items():
        rewards = sum(paid.rewards.get(guest, 0) for paid in book.rounds.values())
        rows.append([facts.chip(guest), f"{rewards:,}", f"{balance - rewards:,}", f"{balance:,}"])
    totals = table(["Partner", "Rewards", "Call fees", "Total"], rows, "lrrr")
    caption = f"All tokens paid, in {text.count(len(book.rounds), 'round')}"
    seal = f"An edit to any entry would change this seal, of entry {len(book.entries)}: {book.seals[-1]}"
    return [*parts, figure(caption, totals), notes([seal])]
