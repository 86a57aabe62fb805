import numpy as np
import pandas as pd
import pytest

from vfl.data.ids import digest_ids
from vfl.data.tables import Table, Upload, guess_columns, load_rows, load_table
from vfl.errors import InputError


def load(columns, **options):
    return load_table(pd.DataFrame(columns), **({"owner": "bank", "id_column": "id"} | options))


@pytest.fixture
def table():
    columns = {
        "Customer ID": ["007", "123456789012345678", "c "],
        "label": [1.0, None, 0.0],
        "id": [1.5, np.inf, 3],
        "__id__": ["A", None, "b"],
        "![x](y)": pd.to_datetime(["2024-01-01", None, "1970-01-02"]),
        "digest_0": [None, None, None],
    }
    return load(columns, id_column="customer_id", label_column="LABEL")


def test_a_table_has_its_parts(table):
    assert list(table.ids) == ["007", "123456789012345678", "c "]
    np.testing.assert_array_equal(table.digests, digest_ids(["007", 123456789012345678, "C"]))
    assert [feature.kind for feature in table.schema.features] == ["number", "text", "date", "number"]
    np.testing.assert_array_equal(table.features["id"], [1.5, np.nan, 3])
    np.testing.assert_array_equal(table.features["![x](y)"], [19723, np.nan, 1])
    assert list(table.label.fillna("")) == ["1", "", "0"]


@pytest.mark.parametrize("positions", [[0, 1, 2], [2, 0, 0], [1], []])
def test_taken_rows_survive_saving(table, tmp_path, positions):
    taken = table.take(positions)
    assert list(taken.ids) == [table.ids[position] for position in positions]
    taken.save(tmp_path / "table.parquet")
    opened = Table.open(tmp_path / "table.parquet")
    assert (opened.schema, opened.notes, len(opened)) == (table.schema, table.notes, len(positions))
    np.testing.assert_array_equal(opened.digests, table.digests[positions])
    pd.testing.assert_series_equal(opened.ids, taken.ids)
    pd.testing.assert_series_equal(opened.label, taken.label)
    pd.testing.assert_frame_equal(opened.features, taken.features, check_categorical=False)


def test_a_damaged_table_is_explained(tmp_path):
    (tmp_path / "table.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="damaged"):
        Table.open(tmp_path / "table.parquet")


def test_a_host_may_have_no_features(tmp_path):
    load({"id": [1, 2], "y": [0, 1]}, label_column="y").save(tmp_path / "table.parquet")
    table = Table.open(tmp_path / "table.parquet")
    assert table.features.shape == (2, 0)
    assert load_rows(Upload("ids.csv", b"id\n2\n9\n2\n"), table.schema, needed=[]).features.shape == (3, 0)


def test_exact_duplicates_collapse_and_blank_ids_go():
    table = load({"id": ["a", "a ", "A", "b", " ", None, "NULL"], "x": [None, None, None, 2, 3, 4, 5]})
    assert list(table.ids) == ["a", "b"]
    assert table.notes == ["bank: 3 rows without an id left out.", "bank: 2 exact duplicate rows left out."]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"id": ["a", "a", "b"], "x": [1, 2, 3], "y": [0, 0, 1]}, "for 1 id such as “a”"),
        ({"id": ["a", "a", "b"], "x": [1, 1, 3], "y": [0, 1, 1]}, "for 1 id such as “a”"),
        ({"id": ["ab", "AB"], "y": [0, 1]}, "“ab”, “AB” count as one id"),
        ({"id": [None, ""], "y": [0, 1]}, "“id” is blank"),
        ({"id": ["1.23457E+17", "7"], "y": [0, 1]}, "lost digits"),
        ({"id": [123456789012345678, None], "y": [0, 1]}, "lost digits"),
        ({"id": np.array([20_000_001, 7], np.float32), "y": [0, 1]}, "lost digits"),
        ({"id": [1, 2], "outcome": [0, 1]}, "no label column “y”. The columns are “id”, “outcome”"),
        ({"customer_id": [1, 2], "y": [0, 1]}, "no id column “id”"),
    ],
)
def test_refusals_name_the_cause(columns, cause):
    with pytest.raises(InputError, match=cause):
        load(columns, label_column="y")


def test_a_guest_may_call_its_id_something_else():
    table = load({"branch_id": [1, 1, 1], "paid": [4, 5, 6], "ClientID": [7, 8, 9]}, id_column="customer_id")
    assert table.schema.id_column == "ClientID"
    with pytest.raises(InputError, match="The columns are “loan_id”, “client_id”"):
        load({"loan_id": [1, 2], "client_id": [3, 4]}, id_column="customer_id")


def test_rows_to_score_keep_their_number_and_order():
    schema = load({"id": [1, 2], "Bill Amount": [1, 2], "town": ["a", "b"], "unused": [1, 2]}).schema
    source = Upload("pool.csv", b"TOWN,extra,bill_amount,ID\nNew,x,5,9\n,x,,\nNew,x,5,9\n")
    rows = load_rows(source, schema, needed=["Bill Amount", "town"])
    assert list(rows.ids) == ["9", "", "9"]
    assert list(rows.features) == ["Bill Amount", "town"]
    np.testing.assert_equal(rows.features.to_numpy().tolist(), [[5, "new"], [np.nan, np.nan], [5, "new"]])
    with pytest.raises(InputError, match="lack 1 column that the model needs: “unused”"):
        load_rows(source, schema, needed=["town", "unused"])


def test_an_empty_pool_gives_no_rows(table):
    source = Upload("pool.csv", b"Customer ID,id,__id__,![x](y),digest_0\n")
    rows = load_rows(source, table.schema, needed=list(table.features))
    assert (rows.features.shape, rows.digests.shape) == ((0, 4), (0, 2))


def test_names_that_differ_only_in_case_stay_apart():
    schema = load({"id": [1], "Skew.Maxis": [1], "Skew.maxis": [2]}).schema
    pool = pd.DataFrame({"Skew maxis": [2], "Skew Maxis": [1], "id": [1]})
    rows = load_rows(pool, schema, needed=["Skew.Maxis", "Skew.maxis"])
    assert rows.features.to_dict("list") == {"Skew.Maxis": [1], "Skew.maxis": [2]}
    with pytest.raises(InputError, match="lack 1 column"):
        load_rows(pd.DataFrame({"id": [1], "Skew.Maxis": [1]}), schema, needed=["Skew.maxis"])


def test_typed_columns_keep_their_values():
    columns = {
        "id": pd.array([123456789012345678, None, 5], "Int64"),
        "flag": pd.array([True, False, None], "boolean"),
        "grade": pd.Categorical(["B", "A", None]),
        "mixed": [1, 2.5, "3"],
        "seen": pd.to_datetime(["1970-01-02 02:00+02:00"] * 3),
    }
    table = load_table(
        Upload("a.parquet", pd.DataFrame(columns).drop(columns="mixed").to_parquet()), owner="a", id_column="id"
    )
    assert list(table.ids) == ["123456789012345678", "5"]
    expected = {"flag": [1, np.nan], "grade": ["b", np.nan], "seen": [1, 1]}
    np.testing.assert_equal(table.features.to_dict("list"), expected)
    np.testing.assert_equal(load(columns).features.to_dict("list"), expected | {"mixed": [1, 3]})


def test_the_form_preselects_the_id_and_label():
    host = pd.DataFrame({"income": [1, 2, 3], "Churned": [0, 1, 0], "Ref": [7, 8, 9], "owns_car": [1, 0, 0]})
    guess = guess_columns([host, pd.DataFrame({"ref": [7], "calls": [1]})])
    assert (guess.id_column, guess.label_column) == ("Ref", "Churned")
