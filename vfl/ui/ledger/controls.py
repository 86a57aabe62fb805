"""The terms of a round. They start from the latest settled ones."""

from __future__ import annotations

from typing import Any

import streamlit as st

from vfl.incentives.terms import CALLS_PER_FEE, MOST_FEE, MOST_TOKENS, RULE_TITLES, TermOptions, Terms

_KEPT: dict[str, Any] = {"persist_state": "session"}


def basic(start: Terms) -> TermOptions:
    budget = st.number_input(
        "Budget in tokens",
        1,
        MOST_TOKENS,
        start.budget,
        100,
        key="budget",
        help="Tokens are the unit of account that you agree with your partners.",
        width=180,
        **_KEPT,
    )
    rule = st.segmented_control(
        "Divide it",
        list(RULE_TITLES),
        default=start.rule,
        required=True,
        format_func=RULE_TITLES.__getitem__,
        key="rule",
        size="large",
        **_KEPT,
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
            **_KEPT,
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
        **_KEPT,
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
        **_KEPT,
    )
    places = st.number_input(
        "Most partners to keep", 1, 1000, start.max_guests, key="max_guests", placeholder="All that help", **_KEPT
    )
    return {
        "performance_weight": (100 - share) / 100,
        "privacy_weight": share / 100,
        "unit_cost": unit_cost,
        "max_guests": places,
    }
