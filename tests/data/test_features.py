"""Numbers, dates and words in their usual spellings."""

import csv
import datetime as dt
import io
import random

import numpy as np
import pytest

from vfl.data.tables import Upload, load_rows, load_table
from vfl.errors import InputError

NAN = np.nan


def file(cells, separator=",", **others):
    output = io.StringIO()
    rows = zip(range(len(cells)), cells, *others.values(), strict=True)
    csv.writer(output, delimiter=separator).writerows([("id", "x", *others), *rows])
    return Upload("file.csv", output.getvalue().encode())


def load(cells, separator=",", **others):
    return load_table(file(cells, separator, **others), owner="bank", id_column="id")


def score(cells, table, separator=","):
    return load_rows(file(cells, separator), table.schema, needed=["x"]).features["x"]


def day(*parts):
    return (dt.datetime(*parts) - dt.datetime(1970, 1, 1)) / dt.timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "NA", " n/a ", "?", "NULL", "#DIV/0!", "-", "inf", "-Infinity"], [1] + [NAN] * 9),
        (["1,5", "1.234,5", "2.000"], [1.5, 1234.5, 2000]),
        (["1,234.5", "2,000", "12,34,567"], [1234.5, 2000, 1234567]),
        (["1 234,5", "1\u00a0000", "1'000"], [1234.5, 1000, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5)", "6 €", "USD 7", "£.5"], [1200.5, -3, -4, -5, 6, 7, 0.5]),
        (["12%", "7.5 %", "-100%"], [0.12, 0.075, -1]),
        (["−3", "4-", "+5", "１２", "1E3"], [-3, -4, 5, 12, 1000]),
        (["Yes", "no", "TRUE", "N", "1", ""], [1, 0, 1, 0, 1, NAN]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["20,000", "120,000"], [20000, 120000]),
    ],
)
def test_numbers(cells, expected):
    table = load(cells)
    np.testing.assert_array_equal(table.features["x"], expected)
    assert table.notes == []


def test_a_number_that_reads_two_ways_is_settled_by_its_file_or_refused():
    assert list(load(["1.234", "2.500"], ";", y=["0,5", "1"]).features["x"]) == [1234, 2500]
    assert list(load(["1,234", "2,500"], ";", y=["0,5", "1"]).features["x"]) == [1.234, 2.5]
    assert list(load(["1.234", "2.500"], ";", y=["0.5", "1"]).features["x"]) == [1.234, 2.5]
    assert list(load(["950", "2.500"], ";").features["x"]) == [950, 2500]
    with pytest.raises(InputError, match=r"“x” has “1,234”, which could mean 1.234 or 1234"):
        load(["1,234", "2,500"], ";")


def test_amounts_in_a_label_follow_their_file():
    source = file(["250.000", "310.500"], ";", y=["0,5", "1"])
    assert list(load_table(source, owner="bank", id_column="id", label_column="x").label) == ["250000", "310500"]


@pytest.mark.parametrize(("separator", "marks"), [(",", ",."), (";", ".,"), ("\t", " ,"), (";", "'.")])
def test_random_amounts_survive_each_country(separator, marks):
    draw = random.Random(0)
    amounts = [round(draw.choice([-1, 1]) * 10 ** draw.uniform(-2, 9), 2) for _ in range(300)]
    cells = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    assert list(load(cells, separator).features["x"]) == amounts


@pytest.mark.parametrize(
    "spelling",
    ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%m-%d-%Y"],
)
@pytest.mark.parametrize("time", ["", " %H:%M:%S", " %I:%M:%S %p"])
def test_random_dates_survive_each_spelling(spelling, time):
    draw = random.Random(0)
    offsets = [dt.timedelta(draw.randrange(25_000), draw.randrange(86_400) if time else 0) for _ in range(60)]
    moments = [dt.datetime(1960, 1, 1) + offset for offset in offsets]
    values = load([moment.strftime(spelling + time) for moment in moments]).features["x"]
    np.testing.assert_allclose(values, [day(*moment.timetuple()[:6]) for moment in moments], rtol=0, atol=1e-9)


def test_zones_months_and_ordinals():
    cells = ["2024-03-01T14:00:00+02:00", "2024-03-01T12:00:00.000Z", "2024-03", "Mar 2024", "1st March 2024"]
    assert list(load(cells).features["x"]) == [day(2024, 3, 1, 12)] * 2 + [day(2024, 3, 1)] * 3


def test_a_date_that_reads_two_ways_is_settled_by_its_file_or_refused():
    assert load(["01/02/2024"], y=["31/01/2024"]).features["x"][0] == day(2024, 2, 1)
    assert load(["01/02/2024"], y=["01/31/2024"]).features["x"][0] == day(2024, 1, 2)
    with pytest.raises(InputError, match=r"“01/02/2024”.*day or the month"):
        load(["01/02/2024", "03/04/2024"])


@pytest.mark.parametrize(
    "cells",
    [
        [*map(str, range(30)), "ask Bob"],
        ["0", "1"] * 50 + ["ask Bob"],
        [*map(str, range(30))] + ["ask Bob"] * 40,
        [f"2024-01-{number:02}" for number in range(1, 31)] + ["ask Bob"],
    ],
)
def test_stray_words_are_missing_and_noted(cells):
    table = load(cells)
    assert list(np.isnan(table.features["x"])) == [cell == "ask Bob" for cell in cells]
    assert "“ask Bob”" in table.notes[0]


def test_a_scale_with_words_is_categories_and_noted():
    table = load(["0", "1", "2"] * 100 + ["3+"] * 8)
    assert list(table.features["x"].cat.categories) == ["0", "1", "2", "3+"]
    assert "read as categories" in table.notes[0]


@pytest.mark.parametrize(
    "cells", [["18-24", "25-34", "10-12"], ["f"] * 999 + ["m"], ["1.2.3", "10.0.0.1"], ["may", "june"]]
)
def test_categories_that_resemble_something_else_stay_text(cells):
    assert list(load(cells).features["x"]) == cells


def test_text_ignores_case_spacing_and_the_form_of_accents():
    column = load([" New  York", "NEW YORK", "Straße", "STRASSE", "é", "e\u0301", "n/a"]).features["x"]
    assert list(column.cat.categories) == ["new york", "strasse", "é"]
    assert list(column.cat.codes) == [0, 0, 1, 1, 2, 2, -1]


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["1.234", "0,5", "1,234", "", "7"], ";"),
        (["01/02/2024", "31/01/2024", ""], ","),
        (["01/02/2024", "01/31/2024"], ","),
        ([*map(str, range(12)), "y", "refused"], ","),
        (["yes", "0", "1", "false"], ","),
        (["a", "b", "c", "d", "7", "2024-01-01"], ","),
    ],
)
def test_a_row_reads_the_same_alone_as_in_its_file(cells, separator):
    table = load(cells, separator)
    alone = [score([cell], table, separator)[0] for cell in cells]
    np.testing.assert_equal(alone, list(table.features["x"]))


def test_rows_to_score_may_be_saved_another_way():
    assert list(score(["1,5", "1,234"], load(["1.5", "2"]), ";")) == [1.5, 1.234]
    assert list(score(["1.234"], load(["1,5", "2"], ";"))) == [1.234]
    assert list(score(["Yes", "FALSE"], load(["1", "0"]))) == [1, 0]


@pytest.mark.parametrize(("first", "later"), [(["1", "2"], ["12 kg"]), (["2024-01-31"], ["45123"])])
def test_rows_to_score_of_another_kind_are_refused(first, later):
    with pytest.raises(InputError, match=f"should hold .* but has “{later[0]}”"):
        score(later, load(first))


def test_curled_quotes_make_no_new_category():
    table = load(["Kid's", "Kid’s", '"Gold"', "“Gold”"])
    assert table.features["x"].tolist() == ["kid's", "kid's", '"gold"', '"gold"']
