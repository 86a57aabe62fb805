"""The whole report: a summary, then a section for each step."""

from pathlib import Path

from markupsafe import Markup

from vfl.data.demos import DEMOS
from vfl.display import text
from vfl.models.metrics import HEADLINE
from vfl.report import disclosure, model, money, repeat
from vfl.report.facts import Facts
from vfl.report.markup import cards, joined, paragraph

_SECTIONS = (
    model.lift,
    model.features,
    model.sample,
    money.savings,
    money.payouts,
    disclosure.disclosed,
    disclosure.privacy,
    repeat.settings,
)
# The policy stops any script or request, should an escape ever be missed.
_PAGE = Markup("""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body><main>
<p class="dateline">{dateline}</p>
<h1>{title}</h1>
<div>{parties}</div>
{body}
<footer>{credit}</footer>
</main></body>
</html>
""")


def render(facts: Facts) -> str:
    dataset, demo = facts.dataset, DEMOS.get(facts.dataset.demo or "")
    story = (
        demo.description
        if demo
        else "Each party keeps its own table. Together they train one model on the customers that they have in common."
    )
    page = _PAGE.format(
        title=demo.title if demo else f"Predicting “{text.shorten(dataset.label.column, 80)}” with partners",
        style=Markup(Path(__file__).with_name("style.css").read_text("utf-8")),  # noqa: S704 - our own file.
        dateline=f"Federated learning report · {facts.project} · {facts.written.day} {facts.written:%B %Y}",
        parties=joined(facts.chip(party.name) for party in dataset.parties),
        body=joined([paragraph(story), cards(_summary(facts)), *(write(facts) for write in _SECTIONS)]),
        credit=f"Data: {demo.credit}" if demo else "",
    )
    return str(page)


def _summary(facts: Facts) -> list[tuple[str, str, str]]:
    dataset, run, metric = facts.dataset, facts.run, HEADLINE[facts.dataset.label.kind]
    items = [("Customers in common", f"{dataset.aligned_rows:,}", f"with {text.count(len(dataset.guests), 'partner')}")]
    if run:
        title, alone = text.METRIC_TITLES[metric], text.metric(metric, run.local[metric])
        joint = run.federated and (
            f"{title} with partners",
            text.metric(metric, run.federated[metric]),
            f"{alone} alone",
        )
        items.append(joint or (title, alone, "on your data alone"))
    if skipped := sum(batch.skipped for batch in facts.scorings):
        customers = sum(batch.customers for batch in facts.scorings)
        items.append(("Calls saved", text.percent(skipped / customers), f"{skipped:,} of {customers:,}"))
    if facts.book.entries:
        total, rounds = sum(facts.book.balances.values()), text.count(len(facts.book.rounds), "round")
        items.append(("Tokens paid", f"{total:,}", f"in {rounds}"))
    return items
