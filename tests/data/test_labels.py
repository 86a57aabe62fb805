import numpy as np
import pandas as pd
import pytest

from vfl.data.labels import LabelSpec, encode_labels
from vfl.errors import InputError

NAN = np.nan


def encode(cells, **options):
    return encode_labels(pd.Series(cells, name="y"), **options)


@pytest.mark.parametrize(
    ("cells", "classes", "expected"),
    [
        (["1", "1", "1.0", "0", "", "?", "None"], ("0", "1"), [1, 1, 1, 0, NAN, NAN, NAN]),
        (["Yes", "Yes", "yes ", "Y", "No"], ("No", "Yes"), [1, 1, 1, 1, 0]),
        ([True, True, False], ("False", "True"), [1, 1, 0]),
        (["-1", "+1", "+1"], ("-1", "+1"), [0, 1, 1]),
        (["stays", "stays", "STAYS", "leaves"], ("stays", "leaves"), [0, 0, 0, 1]),
        (["bad", "bad", "good"], ("good", "bad"), [1, 1, 0]),
        (["no", "claim", "claim"], ("no", "claim"), [0, 1, 1]),
        (["+", "+", "-"], ("-", "+"), [1, 1, 0]),
        (["M", "F", "F"], ("F", "M"), [1, 0, 0]),
    ],
)
def test_two_classes(cells, classes, expected):
    spec, values = encode(cells)
    assert spec == LabelSpec("y", "binary", classes)
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize("positive", ["No", "no ", "0", "false"])
def test_the_positive_class_can_be_named(positive):
    spec, values = encode(["Yes", "No", "No"], positive=positive)
    assert (spec.classes, list(values)) == (("Yes", "No"), [0, 1, 1])


@pytest.mark.parametrize(
    "classes", [("2", "9", "10"), ("had", "hId", "hid"), ("mild", "none", "severe"), ("maybe", "no", "yes")]
)
def test_several_classes_in_any_row_order(classes):
    indices = np.random.default_rng(0).permutation(np.arange(60) % 3)
    spec, values = encode([classes[index] for index in indices])
    assert spec == LabelSpec("y", "multiclass", classes)
    np.testing.assert_array_equal(values, indices)


def test_amounts():
    spec, values = encode(["$1,200.50", "3", "", "-7.25", "inf"])
    assert spec == LabelSpec("y", "regression", ())
    np.testing.assert_array_equal(values, [1200.5, 3, NAN, -7.25, NAN])
    assert encode(range(100))[0].kind == "regression"
    assert encode([1, 2, 3], kind="regression")[0].kind == "regression"
    assert encode(range(30), kind="multiclass")[0].kind == "multiclass"


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["", None], {}, "is empty"),
        (["yes", "Yes", ""], {}, "only one value"),
        ([5, 5], {"kind": "regression"}, "only one value"),
        (["a", "b"], {"positive": "c"}, "no value “c”. Choose the positive class from “a”, “b”"),
        (["a", "b", "c"], {"positive": "a"}, "has 3 classes"),
        (["a", "b", "c"], {"kind": "binary"}, "has 3 classes"),
        (["a", "b"], {"kind": "regression"}, "must hold numbers"),
        ([*range(100), "tbc"], {}, "must hold numbers.*“tbc”"),
        (["0", "1"] * 20 + ["tbc"], {}, "stray words: “tbc”"),
        (["yes", "no"] * 20 + ["yse"], {}, "stray words: “yse”"),
        ([f"name {number}" for number in range(60)], {}, "limit is 50 classes"),
    ],
)
def test_refusals_name_the_cause(cells, options, cause):
    with pytest.raises(InputError, match=cause):
        encode(cells, **options)
