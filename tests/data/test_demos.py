import pytest

from vfl.data.demos import DEMOS, load_demo
from vfl.data.labels import encode_labels
from vfl.data.tables import guess_columns, load_table
from vfl.errors import InputError


@pytest.mark.parametrize(
    ("name", "modelled", "pool", "positives", "widths"),
    [
        ("credit", 15_000, 15_000, 6_636, {"bank": 20, "bureau": 18, "payments": 15}),
        ("census", 32_561, 16_281, 11_687, {"lender": 4, "employment": 5, "tax": 4, "survey": 4}),
    ],
)
def test_a_demo_has_the_published_counts_and_loads_cleanly(name, modelled, pool, positives, widths):
    demo = load_demo(name)
    host = load_table(demo.host, owner=demo.host_name, id_column=demo.id_column, label_column=demo.label_column)
    guests = {guest: load_table(frame, owner=guest, id_column=demo.id_column) for guest, frame in demo.guests.items()}
    tables = {demo.host_name: host, **guests}
    assert {party: table.features.shape[1] for party, table in tables.items()} == widths
    assert not any(table.notes for table in tables.values())
    assert (len(host), len(demo.pool)) == (modelled, pool)
    assert demo.label_column not in demo.pool
    everyone = {*demo.host[demo.id_column], *demo.pool[demo.id_column]}
    assert len(everyone) == modelled + pool
    assert all(set(frame[demo.id_column]) == everyone for frame in demo.guests.values())
    spec, labels = encode_labels(host.label)
    assert spec.classes[1] == demo.positive
    assert labels.sum() + (demo.pool_labels == demo.positive).sum() == positives
    guess = guess_columns([demo.host, *demo.guests.values()])
    assert (guess.id_column, guess.label_column) == (demo.id_column, demo.label_column)


def test_derived_columns_of_the_first_published_customer():
    # Two months late in September and August, with one payment, of 689, in August.
    guests = load_demo("credit").guests
    bureau, payments = (frame.set_index("customer_id").loc[1] for frame in guests.values())
    assert (bureau["status_sep"], bureau["months_late_in_a_row"], bureau["months_since_late"]) == (
        "2 months late",
        2,
        0,
    )
    assert (payments["paid_aug"], payments["months_without_payment"], payments["months_since_payment"]) == (689, 5, 1)


def test_an_unknown_demo_lists_the_others():
    with pytest.raises(InputError, match=" or ".join(DEMOS)):
        load_demo("iris")
