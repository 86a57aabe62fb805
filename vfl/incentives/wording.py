"""A round in plain words, the same on the page, on the command line and in the report."""

from collections.abc import Callable, Iterable

from vfl.incentives.rounds import Round

Quote = Callable[[str], str]  # Makes a guest's name safe where the sentence is shown.


def finding(paid: Round, quote: Quote) -> str:
    valuation, helpers = paid.valuation, paid.helpers
    if not helpers:
        return f"No guest improves the model by more than chance, so you keep all {paid.terms.budget:,} tokens."
    fall = valuation.improvement
    sentence = f"The guests cut the model's error by {fall:.{0 if fall >= 0.1 else 1}%}"
    leaders = [guest for guest in helpers if valuation.share(guest) == valuation.share(helpers[0])]
    if len(helpers) == 1:
        sentence += f", thanks to {quote(helpers[0])}."
    elif len(leaders) == len(helpers):
        sentence += f", in equal parts from {listed(map(quote, leaders))}."
    else:
        verb = "brings" if len(leaders) == 1 else "each bring"
        sentence += f", and {listed(map(quote, leaders))} {verb} {valuation.share(helpers[0]):.0%} of that."
    if idle := [guest for guest in paid.awards if guest not in helpers]:
        sentence += f" Nothing measurable comes from {listed(map(quote, idle))}."
    return sentence


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
