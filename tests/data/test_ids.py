import hashlib

import msgspec
import numpy as np
import pytest

from vfl.data.ids import digest_ids, explain_mismatch, id_shape


def test_the_digest_is_the_start_of_sha256():
    assert digest_ids(["abc"]).astype("<u8").tobytes() == hashlib.sha256(b"abc").digest()[:16]
    assert digest_ids([]).shape == (0, 2)


SAME = [
    [7, 7.0, "7", "7 ", "7.0", "7,00", "\u00a07", np.int64(7)],
    ["007", "'007", '="007"'],
    ["7.000"],
    [7000, "7,000"],
    [123456789012345678, "123456789012345678"],
    [123456789012345679],
    ["cust-1", "CUST-1", "Cust-1"],
    ["Ann.Lee@Example.org", "ann.lee@example.org"],
    ["José", "Jose\u0301"],
    ["aB3x"],
    ["Ab3X"],
    ["1.1"],
    ["1.10"],
    ["", None, np.nan, "NA"],
]


def test_spellings_of_one_id_agree_and_different_ids_do_not():
    for spellings in SAME:
        alone = np.vstack([digest_ids([spelling]) for spelling in spellings])
        np.testing.assert_array_equal(digest_ids(spellings), alone)
        assert (alone == alone[0]).all(), spellings
    assert len(np.unique(digest_ids([spellings[0] for spellings in SAME]), axis=0)) == len(SAME)


def test_the_type_of_the_column_makes_no_difference():
    numbers = np.random.default_rng(0).integers(-(10**14), 10**14, 1_000)
    for column in (numbers.astype(float), numbers.astype(str), list(numbers)):
        np.testing.assert_array_equal(digest_ids(column), digest_ids(numbers))


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ("{}", "{:06}", "bureau have leading zeros"),
        ("C{}", "{}", "bank are codes with letters"),
        ("C-{}", "C{}", "bank contain dashes"),
        ("aB{}", "AB{}", "bank mix capital and small"),
        ("{}", "99{}", "have 3 characters, and those of bureau have 5"),
        ("1{}", "2{}", "look alike"),
    ],
)
def test_a_mismatch_is_diagnosed_without_showing_an_id(ours, theirs, cause):
    shapes = [id_shape([pattern.format(number) for number in range(100, 999)]) for pattern in (ours, theirs)]
    assert cause in explain_mismatch("bank", shapes[0], "bureau", shapes[1])
    assert sum(byte in b"0123456789" for byte in msgspec.json.encode(shapes[1])) == 1
