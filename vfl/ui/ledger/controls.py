"""The terms of a round. They start from the latest settled ones."""

from __future__ import annotations

import streamlit as st

from vfl.incentives.terms import CALLS_PER_FEE, MOST_FEE, MOST_TOKENS, RULE_TITLES, TermOptions, Terms
from vfl.ui.session import LASTING


def basic(start: Terms) -> TermOptions:
    budget = st.number_input(
        "Budget in tokens",
        1,
        MOST_TOKENS,
        start.budget,
        100,
        key="budget",
        width=180,
        **LASTING,
    )
    rule = st.segmented_control(
        "Divide it",
        list(RULE_TITLES),
        default=start.rule,
        required=True,
        format_func=RULE_TITLES.__getitem__,
        key="rule",
        size="large",
        **LASTING,
    )
    return {"budget": budget, "rule": rule}


def expert(start: Terms, *, is_settled: bool) -> TermOptions:
    """Once a round is settled, only the fee for later calls can change."""
    with st.popover("More terms", icon=":material/tune:", key="more_terms"):
        options: TermOptions = {} if is_settled else _for_the_round(start)
        options["fee"] = st.number_input(
            f"Fee for {CALLS_PER_FEE:,} customers scored",
            0,
            MOST_FEE,
            start.fee,
            key="fee",
            help="Tokens on top of the budget, to each partner that helps the model.",
            **LASTING,
        )
    return options


def _for_the_round(start: Terms) -> TermOptions:
    share = st.slider(
        "Weight of privacy in the score",
        0,
        100,
        round(100 * start.privacy_weight / (start.privacy_weight + start.performance_weight)),
        format="%d%%",
        key="privacy_weight",
        help="The rest goes to performance. Privacy earns only in a network trained with noise.",
        **LASTING,
    )
    unit_cost = st.number_input(
        "Tokens that a partner's computing costs",
        0.0,
        float(MOST_TOKENS),
        start.unit_cost,
        10.0,
        format="%g",
        key="unit_cost",
        help="For one gigabyte held during one CPU second. It changes the utility shown, not the payments.",
        **LASTING,
    )
    places = st.number_input(
        "Most partners to keep", 1, 1000, start.max_guests, key="max_guests", placeholder="All that help", **LASTING
    )
    return {
        "performance_weight": (100 - share) / 100,
        "privacy_weight": share / 100,
        "unit_cost": unit_cost,
        "max_guests": places,
    }
