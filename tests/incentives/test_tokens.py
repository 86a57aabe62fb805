import multiprocessing
import os
import random
import signal
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fractions import Fraction

import pytest

from vfl import InputError, records
from vfl.incentives import book, chain
from vfl.incentives.book import Book
from vfl.incentives.profiler import Valuation, Worth
from vfl.incentives.rounds import Effort, divide
from vfl.incentives.rules import by_rank, in_proportion, ranks, whole_tokens
from vfl.incentives.terms import Terms, checked_terms
from vfl.project.state import now
from vfl.store.database import Database, Transaction


def make_round(values, epsilons=None, copies=(), **terms):
    worths = {
        guest: Worth(
            value, 0.0, value, value > 0.001, [other for other in copies if guest in copies and other != guest]
        )
        for guest, value in values.items()
    }
    valuation = Valuation(worths, "log loss", 1.0, 1 - sum(values.values()), 0.001, 4500, 8, True, "")
    efforts = {guest: Effort((epsilons or {}).get(guest), 3.0, 500_000_000) for guest in values}
    return divide(valuation, efforts, Terms(**terms))


def settle(database, run, proposal, calls=None):
    with database.writing() as transaction:
        return book.settle(transaction, run, proposal, calls or {}, now())


def read(database):
    with database.reading() as transaction:
        return Book.read(transaction)


def test_the_rank_rule_on_a_worked_example():
    # β = 6. A quarter of 1,200 goes by rank (150, 100, 50), and the other 900 equally.
    assert by_rank({"a": 0.9, "b": 0.5, "c": 0.0}, 1200, 0.25) == {"a": 450, "b": 400, "c": 350}
    # Ranks 2 and 3 are shared: 2.5/6 of 300 each.
    assert by_rank({"a": 0.9, "b": 0.9, "c": 0.1}, 1200, 0.25) == {"a": 425, "b": 425, "c": 350}
    assert ranks({"a": 1, "b": 1, "c": 1, "d": 2}) == {"a": 2, "b": 2, "c": 2, "d": 4}


def test_score_reward_cost_and_utility_on_a_worked_example():
    paid = make_round({"a": 0.2, "b": 0.1, "c": 0.0005}, {"a": 4.0, "b": 0.25, "c": 0.1}, budget=1400)
    scores = {guest: award.score for guest, award in paid.awards.items()}
    assert scores == pytest.approx({"a": 0.8 + 0.2 * 0.2, "b": 0.4 + 0.2 * 0.8, "c": 0})
    assert paid.rewards == {"a": 840, "b": 560, "c": 0}
    assert paid.awards["a"].utility == pytest.approx(840 - 100 * 0.5 * 3)
    assert paid.awards["c"].offers["rank"] > 0


@pytest.mark.parametrize("rule", ["proportional", "rank"])
def test_the_budget_is_kept_where_no_guest_helps(rule):
    paid = make_round({"a": 0.0004, "b": -0.02}, {"a": 0.1}, rule=rule)
    assert paid.rewards == {"a": 0, "b": 0}
    assert paid.kept_tokens == 1000


def test_each_dropped_guest_has_its_reason():
    values = {"a": 0.2, "twin": 0.2, "b": 0.1, "c": 0.05, "noise": 0.0, "bad": -0.01}
    paid = make_round(values, copies=("a", "twin"), max_guests=2)
    verdicts = [award.verdict for award in paid.awards.values()]
    assert verdicts == ["keep", "copy", "keep", "outranked", "useless", "harmful"]
    assert paid.next_guests == ["a", "b"]


@pytest.mark.parametrize("budget", [*range(1, 30), 1001, 10**12 - 1])
def test_rounding_never_parts_equal_guests_or_pays_an_idle_one(budget):
    paid = in_proportion({"a": 0.31, "twin": 0.31, "b": 0.57, "idle": 0.0}, budget)
    assert sum(paid.values()) == budget
    assert paid["a"] == paid["twin"]
    assert paid["idle"] == 0
    assert abs(paid["b"] - budget * 0.57 / 1.19) <= 1


def test_an_exact_sum_outranks_equality_where_both_cannot_hold():
    assert whole_tokens(dict.fromkeys("abc", Fraction(1000, 3))) == {"a": 334, "b": 333, "c": 333}


@pytest.mark.parametrize("seed", range(8))
def test_tokens_are_conserved_over_a_random_history(tmp_path, seed):
    rng, database = random.Random(seed), Database(tmp_path)
    values = {run: {guest: rng.choice([0, 0.1, rng.random() / 5]) for guest in "abcd"} for run in range(5)}
    calls, billed = {run: Counter() for run in values}, {run: Counter() for run in values}
    budgets, thousandths = {}, Counter()
    for _ in range(25):
        run = rng.randrange(5)
        calls[run].update({guest: rng.choice([0, rng.randrange(700)]) for guest in "abcd"})
        budget, fee = rng.randrange(1, 5000), rng.randrange(20)
        proposal = make_round(values[run], budget=budget, fee=fee, rule=rng.choice(["rank", "proportional"]))
        settle(database, run, proposal, calls[run])
        budgets.setdefault(run, budget * any(value > 0.001 for value in values[run].values()))
        thousandths.update({guest: fee * (calls[run] - billed[run])[guest] for guest in proposal.helpers})
        billed[run] = calls[run].copy()
    found = read(database)
    assert found.fault is None
    assert sum(found.balances.values()) == sum(budgets.values()) + sum(due // 1000 for due in thousandths.values())
    assert found.statement().groupby("guest")["tokens"].sum().to_dict() == found.balances
    assert (found.statement()["tokens"] >= 0).all()


def test_settling_at_the_same_time_pays_once(tmp_path):
    database, proposal = Database(tmp_path), make_round({"a": 0.1})
    with ThreadPoolExecutor(6) as threads:
        results = list(threads.map(lambda _: settle(database, 1, proposal, {"a": 1000}), range(6)))
    assert sum(result is not None for result in results) == 1
    assert read(database).balances == {"a": 1010}


def settle_and_die(folder, after):
    """The process dies right after the named step of the settlement."""
    step = getattr(Transaction, after, None)

    def fatal(*arguments):
        step(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    if step:
        setattr(Transaction, after, fatal)
    settle(Database(folder), 2, make_round({"a": 0.1, "b": 0.1}), {"a": 5000})
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("after", "entries"), [("append", 1), ("put", 1), ("commit", 2)])
def test_a_process_killed_during_settlement_leaves_all_of_it_or_none(tmp_path, after, entries):
    database = Database(tmp_path)
    settle(database, 1, make_round({"a": 0.1}))
    process = multiprocessing.get_context("fork").Process(target=settle_and_die, args=(tmp_path, after))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert (len(read(database).entries), read(database).fault) == (entries, None)
    settle(database, 2, make_round({"a": 0.1, "b": 0.1}), {"a": 5000})
    assert read(database).balances == {"a": 1550, "b": 500}


@pytest.fixture
def three_rounds(tmp_path):
    database = Database(tmp_path)
    for run in (1, 2, 3):
        settle(database, run, make_round({"a": 0.1, "b": 0.0}))
    return database


def edit(database, statement, *values):
    with closing(sqlite3.connect(database.path)) as connection, connection:
        connection.execute(statement, values)


@pytest.mark.parametrize("number", [1, 2, 3])
@pytest.mark.parametrize("how", ["edit", "reseal", "remove"])
def test_the_check_finds_a_changed_entry_and_payments_stop(three_rounds, number, how):
    links = three_rounds.entries("ledger", chain.Link)
    body = links[number - 1].body.replace(records.encode(1000), records.encode(9000))
    assert body != links[number - 1].body
    seal = (
        chain._seal(links[number - 2].seal if number > 1 else "", body) if how == "reseal" else links[number - 1].seal
    )
    if how == "remove":
        edit(three_rounds, "DELETE FROM logs WHERE number = ?", number)
    else:
        edit(three_rounds, "UPDATE logs SET body = ? WHERE number = ?", records.encode(chain.Link(body, seal)), number)
    # A resealed entry is consistent in itself, and shows where the next one no longer follows from it.
    blamed = min(number + 1, 3) if how == "reseal" else number
    with pytest.raises(InputError, match=f"Entry {blamed} "):
        settle(three_rounds, 4, make_round({"a": 0.1}))


def test_a_statements_seal_exposes_a_ledger_rewritten_from_the_start(three_rounds):
    statement = read(three_rounds).statement("a")
    assert statement["balance"].tolist() == [1000, 2000, 3000]
    read(three_rounds).check(statement["seal"].iloc[0])
    edit(three_rounds, "DELETE FROM logs")
    edit(three_rounds, "DELETE FROM named")
    settle(three_rounds, 1, make_round({"a": 0.1}, budget=5))
    with pytest.raises(InputError, match="rewritten"):
        read(three_rounds).check(statement["seal"].iloc[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 0}, "budget"),
        ({"budget": 10.5}, "whole number"),
        ({"budget": 10**400}, "budget"),
        ({"budget": "many"}, "budget"),
        ({"rule": "equal"}, "no rule"),
        ({"fee": -1}, "fee"),
        ({"privacy_weight": float("nan")}, "privacy weight"),
        ({"privacy_weight": 0, "performance_weight": 0}, "Both weights"),
        ({"max_guests": 0}, "guests to keep"),
    ],
)
def test_bad_terms_are_refused_by_name(options, cause):
    with pytest.raises(InputError, match=cause):
        checked_terms(options)
