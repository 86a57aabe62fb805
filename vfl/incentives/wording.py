"""A round in plain words, the same on the page, on the command line and in the report."""

from collections.abc import Callable, Iterable

from vfl.incentives.rounds import Round

Quote = Callable[[str], str]  # A guest's name as the reader sees it.


def finding(paid: Round, quote: Quote, noun: str) -> str:
    """`noun` is what the reader calls a guest."""
    valuation, helpers = paid.valuation, paid.helpers
    if not helpers:
        return f"No {noun} improves the model by more than chance, so you keep all {paid.terms.budget:,} tokens."
    fall = valuation.improvement
    sentence = f"The {noun}s cut the model's error by {fall:.{0 if fall >= 0.1 else 1}%}"
    leaders = [guest for guest in helpers if valuation.share(guest) == valuation.share(helpers[0])]
    if len(helpers) == 1:
        sentence += f", thanks to {quote(helpers[0])}."
    elif len(leaders) == len(helpers):
        sentence += f", in equal parts from {listed(map(quote, leaders))}."
    else:
        verb = "brings" if len(leaders) == 1 else "each bring"
        sentence += f". {listed(map(quote, leaders))} {verb} {valuation.share(helpers[0]):.0%} of that."
    if idle := [guest for guest in paid.awards if guest not in helpers]:
        sentence += f" {listed(map(quote, idle))} {'shows' if len(idle) == 1 else 'show'} no gain."
    return sentence


def method(paid: Round, noun: str) -> list[str]:
    """How the round was worked out, a paragraph for each step."""
    valuation, terms = paid.valuation, paid.terms
    losses = (
        f"The {valuation.loss_name} on {valuation.rows:,} held-back customers is {valuation.loss_alone:.4f} with no "
        f"{noun} and {valuation.loss_together:.4f} with all. {valuation.absence.replace('guest', noun)}"
    )
    shapley = (
        f"A Shapley value is the fall in that error when a {noun} joins, averaged over "
        f"{'every order' if valuation.is_exact else 'a sample of the orders'} of joining. "
        f"Below {valuation.noise_floor:.4f} it could be luck, and counts as zero."
    )
    score = (
        f"Score = {terms.performance_weight:g} × performance + {terms.privacy_weight:g} × privacy. Performance is the "
        f"Shapley value over the best {noun}'s. Privacy is 1/(1+ε), where ε is the {noun}'s privacy budget in a "
        "model trained with noise: the smaller, the more private."
    )
    cost = f"Cost = {terms.unit_cost:g} tokens × gigabytes × CPU seconds in training. Utility is reward less cost."
    return [losses, shapley, score, cost]


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
