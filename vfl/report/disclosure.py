"""The sections on what crossed between the parties, and on the privacy budget."""

import math
from collections import Counter

from markupsafe import Markup

from vfl.display import text
from vfl.federation.messages import COLLABORATOR, HOST, MEANINGS, UNREADABLE, Release
from vfl.report.facts import Facts
from vfl.report.markup import cards, not_taken, notes, paragraph, section, table

_RECEIVERS = {HOST: "To you", "": "To partners", COLLABORATOR: "To the collaborator"}


def disclosed(facts: Facts) -> Markup:
    sizes: Counter[tuple[Release, str]] = Counter()
    for exchange in facts.exchanges:
        for crossing in exchange.traffic.crossings:
            sizes[crossing.release, _RECEIVERS.get(crossing.receiver, _RECEIVERS[""])] += crossing.bytes
    if not sizes.total():
        return not_taken("What was disclosed", "Nothing has crossed between the parties.")
    receivers = [title for title in _RECEIVERS.values() if any(title == to for _, to in sizes)]

    def listing(caption: str, *, readable: bool) -> Markup:
        rows = [
            [meaning, *(text.size(sizes[release, to]) if sizes[release, to] else "–" for to in receivers)]
            for release, meaning in MEANINGS.items()
            if (release not in UNREADABLE) == readable and any(sizes[release, to] for to in receivers)
        ]
        return table([caption, *receivers], rows, "l" + "r" * len(receivers))

    hidden = sum(size for (release, _), size in sizes.items() if release in UNREADABLE) / sizes.total()
    helper = " The collaborator is a helper that holds no data." * facts.dataset.has_collaborator
    trust = "The protection assumes that every party follows the protocol, and that no two pool what they see."
    return section(
        "What was disclosed",
        f"{text.size(sizes.total())} crossed between the parties, {text.percent(hidden)} of it unreadable.",
        paragraph(f"This counts every message since the data was loaded, in all runs, finished or not.{helper}"),
        listing("Readable by its receiver", readable=True),
        listing("Unreadable to its receiver", readable=False),
        notes([trust]),
    )


def privacy(facts: Facts) -> Markup:
    spent = facts.privacy
    if not (spent.trainings or spent.unbounded_by):
        return not_taken("Privacy spent", "None: nothing that depends on an outcome has been sent to a partner.")
    meaning = (
        "Differential privacy limits what the partners, and anyone who uses the model, can learn about one customer "
        "from training. Its budget is ε: the smaller, the more private. It does not protect customers from you."
    )
    if not spent.trainings:
        detail = "Only the neural network adds noise. The partners were sent exact sums over groups of customers."
        finding = "No noise was added, so the privacy budget ε is unbounded."
        return section("Privacy spent", finding, paragraph(f"{detail} {meaning}"))
    amounts = [
        ("This run", spent.run, "on its own"),
        ("Trainings with noise", spent.noised, f"{spent.trainings} in all"),
        ("The whole project", spent.project, "over all data loaded in it"),
    ]
    exact = [f"Partners were sent sums without noise in {', '.join(spent.unbounded_by)}."] * bool(spent.unbounded_by)
    return section(
        "Privacy spent",
        "The project's ε is unbounded." if exact else f"The project has spent ε = {text.number(spent.project)}.",
        paragraph(meaning),
        cards(
            (title, "Unbounded" if math.isinf(epsilon) else f"ε = {text.number(epsilon)}", note)
            for title, epsilon, note in amounts
            if epsilon is not None
        ),
        notes([*exact, f"Each ε holds at δ = {spent.delta:g}, the chance allowed for it to be exceeded."]),
    )
