"""Reads everything that crossed in a real run: load, train and predict under Paillier."""

import math
import struct
from collections import Counter

import msgspec
import numpy as np
import pytest

from tests.helpers import load_project, make_tables, wiretap
from vfl import records
from vfl.crypto import paillier
from vfl.data.ids import digest_ids
from vfl.federation.alignment import GuestTags, HostTags
from vfl.federation.messages import Release
from vfl.federation.paillier.keys import Decrypt, Decrypted
from vfl.federation.transcript import Transcript
from vfl.models.scorecard import Curves
from vfl.models.terms import RoundedScores

ROWS = 1500


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    host, guests = make_tables(ROWS, widths=(3, 3, 3))
    host["y"] = host["y"].map({"yes": "defaulted", "no": "repaid-ok"})
    guests = {name: table.rename(columns=lambda c: c if c == "id" else f"secret_{c}") for name, table in guests.items()}
    guests["a"]["secret_region"] = np.random.default_rng(0).choice(["northshire", "southshire"], ROWS)
    relayed, enter = [], Transcript.enter
    with wiretap() as heard, pytest.MonkeyPatch.context() as patch:
        patch.setattr(Transcript, "enter", lambda self, envelope: (relayed.append(envelope), enter(self, envelope)))
        project = load_project(tmp_path_factory.mktemp("project"), host, guests)
        project.train()
        project.predict(host.head(50))
    return project, host, guests, heard, relayed


def leaves(value):
    """Every record, array and plain value inside a message."""
    yield value
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.astuple(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item)


def test_the_transcript_accounts_for_every_message(run):
    project, _, _, heard, relayed = run
    crossings = [crossing for exchange in project.transcript() for crossing in exchange.traffic.crossings]
    assert sum(crossing.count for crossing in crossings) == len(heard) == len(relayed)
    assert sum(crossing.bytes for crossing in crossings) == sum(len(envelope.body) for envelope in relayed)


def test_no_id_value_label_or_column_name_crosses(run):
    _, host, guests, heard, _ = run
    wire = b"".join(records.encode(message) for *_, message in heard)
    assert b"a-01" in wire
    numbers = [
        value for table in (host, *guests.values()) for value in table.select_dtypes(float).head(15).to_numpy().flat
    ]
    secrets = [b"secret_", b"shire", b"defaulted", b"repaid-ok", *(id.encode() for id in host["id"].head(100))]
    secrets += [digest.tobytes() for digest in digest_ids(host["id"].head(100))]
    secrets += [struct.pack(order, value) for value in numbers for order in ("<d", ">d")]
    assert [secret for secret in secrets if secret in wire] == []


def test_no_array_that_a_guest_receives_follows_the_labels(run):
    project, _, _, heard, _ = run
    data = project._data()
    by_length = {len(rows): data.labels[rows] for rows in (np.arange(ROWS), data.cohort.training_rows)}
    checked = 0
    for _, receiver, message in heard:
        for array in leaves(message):
            if receiver != "host" and isinstance(array, np.ndarray) and array.ndim and len(array) in by_length:
                for column in array.reshape(len(array), -1).T[:4]:
                    checked += 1
                    assert abs(np.corrcoef(column.astype(float), by_length[len(array)])[0, 1]) < 0.16
    assert checked > 10


def test_no_ciphertext_is_sent_to_a_party_twice(run):
    *_, heard, _ = run
    units = Counter(
        (receiver, row[:256].tobytes())
        for _, receiver, message in heard
        for part in leaves(message)
        if isinstance(part, paillier.Ciphertexts)
        for row in part.data
    )
    assert len(units) > 500
    assert max(units.values()) == 1


def test_the_collaborator_sees_only_tags_and_masked_numbers(run):
    *_, heard, _ = run
    received = {type(message).__name__ for _, receiver, message in heard if receiver == "collaborator"}
    assert received == {kind.__name__ for kind in (GuestTags, HostTags, Decrypt)} | {"KeyRequest"}
    plaintexts = [value for *_, message in heard if isinstance(message, Decrypted) for value in message.plaintexts]
    # An unmasked slot would hold a small number, and show as a long run of equal bits.
    for plaintext in plaintexts:
        bits = f"{int.from_bytes(plaintext):b}"
        assert len(bits) > 1900
        assert "0" * 38 not in bits
        assert "1" * 38 not in bits


def test_tags_cannot_be_linked_between_lookups(run):
    *_, heard, _ = run
    tags = np.concatenate([message.tags[:, 0] for *_, message in heard if isinstance(message, GuestTags)])
    assert len(np.unique(tags)) == len(tags) == 6 * ROWS


def test_the_host_cannot_read_what_it_relays(run):
    *_, heard, relayed = run
    sealed = b"".join(envelope.body for envelope in relayed if "host" not in (envelope.sender, envelope.receiver))
    private = [records.encode(message) for sender, receiver, message in heard if "host" not in (sender, receiver)]
    assert len(private) > 20
    assert not any(body[-24:] in sealed for body in private if len(body) > 24)


def test_the_host_gets_one_rounded_score_for_each_validation_or_scored_row(run):
    project, _, _, heard, _ = run
    scores = [message for sender, _, message in heard if sender == "a" and message.release == Release.SCORES]
    assert [message.steps.shape for message in scores] == [(project.dataset.validation_rows, 1), (50, 1)]
    assert all(isinstance(message, RoundedScores) and message.steps.dtype.kind == "i" for message in scores)


def test_a_guest_hears_far_fewer_numbers_than_rows(run):
    project, _, _, heard, _ = run
    (curves,) = [message for _, receiver, message in heard if receiver == "a" and isinstance(message, Curves)]
    gradients = sum(receiver == "a" and isinstance(message, Decrypted) for _, receiver, message in heard)
    told = sum(len(curve.weights) for curve in curves.columns.values() if curve) + gradients * len(curves.columns)
    assert 0 < told <= math.floor(project.dataset.training_rows / 3)
