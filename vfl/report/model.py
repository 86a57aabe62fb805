"""The sections on the model: its lift, its features and its sample."""

from markupsafe import Markup

from vfl.display import findings, palette, text
from vfl.federation.messages import HOST
from vfl.models.curves import gains
from vfl.models.metrics import HEADLINE
from vfl.models.settings import MODEL_TITLES
from vfl.report import charts
from vfl.report.charts import Bar, Curve
from vfl.report.facts import Facts
from vfl.report.markup import explained, figure, not_taken, notes, paragraph, section, side_by_side, table

_ALONE, _TOGETHER = "Your data alone", "With partners"
_MOST_FEATURES = 8
_MOST_RUNS = 8


def lift(facts: Facts) -> Markup:
    run = facts.run
    if run is None:
        return not_taken("Lift", "No model has been trained on this data yet.")
    basis = f"Checked on {facts.dataset.validation_rows:,} customers that the model did not learn from."
    header, rows = ["Measure", _ALONE, *([_TOGETHER, "Change"] if run.federated else [])], []
    for name in (name for name in text.METRIC_TITLES if name in run.local):
        values = [text.metric(name, run.local[name])]
        if joint := run.federated:
            values += [text.metric(name, joint[name]), text.metric(name, joint[name] - run.local[name], signed=True)]
        rows.append([explained(text.METRIC_TITLES[name], text.METRIC_MEANINGS[name]), *values])
    figures = _gains(facts)
    if run.lift:
        low, high = (text.metric(run.lift.metric, end, signed=True) for end in (run.lift.low, run.lift.high))
        basis += f" With 95% confidence, the true change is between {low} and {high}."
        shares = sorted(run.importance.items(), key=lambda item: -item[1])
        bars = [Bar(facts.name(party), share, text.percent(share), facts.colour(party)) for party, share in shares]
        figures.append(figure("Whose features the joint model leans on", charts.bars(bars)))
    return section(
        "Lift",
        findings.lift(run, HEADLINE[facts.dataset.label.kind])[0] + ".",
        paragraph(basis),
        table(header, rows, "lrrr"[: len(header)]),
        side_by_side(*figures),
        notes([*map(text.partners, run.notes)]),
        _other_runs(facts),
    )


def features(facts: Facts) -> Markup:
    dataset, chosen = facts.dataset, facts.selection
    usable = sum(len(party.columns) for party in dataset.parties)
    counts = [
        [
            facts.chip(party.name),
            *(f"{len(ids):,}" for ids in (chosen.columns.get(party.name, []), party.ids, party.set_aside)),
        ]
        for party in dataset.parties
    ]
    amount = f"All {usable:,}" if chosen.size == usable else f"{chosen.size:,} of {usable:,}"
    reduced = f", reduced to {text.count(chosen.components, 'joint component')}" if chosen.components else ""
    return section(
        "Features",
        f"{amount} usable features were selected{reduced}.",
        table(["Party", "Selected", "Usable", "Set aside"], counts, "lrrr"),
        *_ratings(facts),
    )


def sample(facts: Facts) -> Markup:
    total = facts.dataset.training_rows
    if facts.rows == total:
        return not_taken("Sample", f"No sample was drawn: all {total:,} training customers are used.")
    finding = f"The sample has {facts.rows:,} of the {total:,} training customers ({text.percent(facts.rows / total)})."
    if not facts.samples:
        return section("Sample", finding, paragraph("The step that drew it has since been undone."))
    rows = [
        [
            step.action,
            f"{step.rows:,}",
            *("–" if one is None else f"{one:.2f}" for one in (step.homogeneity, step.diversity)),
        ]
        for step in (facts.samples[0], facts.samples[-1])
    ]
    meaning = (
        "Homogeneity is 2 when every outcome is equally common. Diversity grows from 0 as the customers differ more."
    )
    return section(
        "Sample", finding, table(["Rows", "Customers", "Homogeneity", "Diversity"], rows, "lrrr"), notes([meaning])
    )


def _gains(facts: Facts) -> list[Markup]:
    label, scores = facts.dataset.label, facts.validation
    if label.kind != "binary" or scores is None:
        return []
    outcomes, curves = (scores["label"] == label.classes[1]).to_numpy(float), []
    for column, name, colour in (("local", _ALONE, palette.LOCAL), ("federated", _TOGETHER, palette.FEDERATED)):
        if column in scores:
            points = gains(outcomes, scores[column].to_numpy())
            curves.append(Curve(name, points["x"].to_numpy(), points["y"].to_numpy(), colour))
    chart = charts.shares(curves, "Customers taken, highest score first", "Cases found")
    return [figure(f"How fast the “{text.shorten(label.classes[1])}” cases are found", chart)]


def _other_runs(facts: Facts) -> Markup:
    if len(facts.runs) < 2:
        return Markup()
    metric = HEADLINE[facts.dataset.label.kind]
    rows = [
        [
            f"{run.number}. {MODEL_TITLES[run.settings.model]}",
            f"{run.selection.size:,}",
            f"{run.rows:,}",
            text.metric(metric, run.local[metric]),
            text.metric(metric, run.federated[metric]) if run.federated else "–",
            text.duration(run.seconds),
        ]
        for run in facts.runs[-_MOST_RUNS:]
    ]
    which = "every run" if len(rows) == len(facts.runs) else f"the latest {len(rows)} of {len(facts.runs)} runs"
    header = ["Run", "Features", "Customers", _ALONE, _TOGETHER, "Time"]
    return figure(f"{text.METRIC_TITLES[metric]} in {which}", table(header, rows, "lrrrrr"))


def _ratings(facts: Facts) -> list[Markup]:
    if not (facts.host_features or facts.guest_features):
        return [notes(["The features have not been rated."])]
    chosen = facts.selection.columns
    own = [one for one in facts.host_features if one.name in chosen.get(HOST, [])]
    theirs = sorted(
        (one for one in facts.guest_features if one.id in chosen.get(one.guest, [])), key=lambda one: -one.iv
    )
    measure = "information value" if facts.dataset.label.kind == "binary" else "share of the outcome explained"
    groups = {
        "Your best, by importance from 0 to 1": [
            Bar(one.name, one.average, f"{one.average:.2f}", palette.HOST) for one in own
        ],
        f"The partners' best, by {measure}": [
            Bar(one.id, one.iv, f"{one.iv:.2f}", facts.colour(one.guest)) for one in theirs
        ],
    }
    lines = ["Partners' features have anonymous ids: their names and values stay with their owners."]
    if leaks := [one.name for one in own if one.leak] + [one.id for one in theirs if one.leak]:
        lines.append(f"These all but give away the outcome, and may be recorded after it: {', '.join(leaks)}.")
    figures = [figure(caption, charts.bars(bars[:_MOST_FEATURES])) for caption, bars in groups.items() if bars]
    return [side_by_side(*figures), notes(lines)]
