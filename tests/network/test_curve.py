"""Alignment without a collaborator."""

import numpy as np
import pytest

from tests.helpers import run_everywhere, wiretap
from vfl.crypto import curve
from vfl.errors import MessageError
from vfl.federation import curve_matching
from vfl.federation.alignment import align_guest, align_host
from vfl.federation.curve_matching import BlindedIds, TagList

PRIME = 2**255 - 19
EVERYONE = np.random.default_rng(0).integers(0, 2**63, (200, 2)).astype(np.uint64)


def align(folder, **held):
    async def side(net, vault):
        digests = EVERYONE[held[net.me]]
        return (await align_host(net, digests)).rows if net.is_host else await align_guest(net, digests)

    found = run_everywhere(folder, [party for party in held if party != "host"], side, collaborator=False)
    return {party: np.asarray(held[party])[rows].tolist() for party, rows in found.items()}


def test_unblinding_gives_the_tags_that_the_key_holder_would():
    digests = EVERYONE[:8].tobytes()
    for _ in range(25):
        key, blinding = curve.new_scalar(), curve.new_scalar()
        answer = curve.multiply(key, curve.blind(blinding, digests))
        assert curve.tags_of_points(curve.inverse(blinding), answer) == curve.tags_of_digests(key, digests)


def test_every_blinded_id_is_on_the_curve_and_never_its_twist():
    points = curve.blind(curve.new_scalar(), EVERYONE.tobytes())
    xs = [int.from_bytes(points[at : at + 32], "little") for at in range(0, len(points), 32)]
    assert {pow(x**3 + 486662 * x**2 + x, (PRIME - 1) // 2, PRIME) for x in xs} == {1}


@pytest.mark.parametrize("points", [bytes(32), b"\x01" + bytes(31), b"\x09" * 33])
def test_a_point_of_small_order_or_wrong_length_is_refused(points):
    with pytest.raises(MessageError):
        curve.multiply(curve.new_scalar(), points)


@pytest.mark.parametrize("seed", range(6))
def test_alignment_equals_set_intersection(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(curve_matching, "_IDS_A_CALL", 64)
    rng = np.random.default_rng(seed)
    sizes = rng.permutation([[0, 1, 120, 120, 200, 200][seed], 150, 200])
    held = {party: rng.permutation(200)[:size] for party, size in zip(("host", "a", "b"), sizes, strict=True)}
    found = align(tmp_path, **held)
    assert found["host"] == found["a"] == found["b"]
    assert sorted(found["host"]) == sorted(set.intersection(*map(set, held.values())))


def test_a_later_lookup_reuses_the_guests_list_and_cannot_be_linked_to_the_first(tmp_path, monkeypatch):
    with wiretap() as heard:
        first = align(tmp_path, host=np.arange(90, 110), a=np.arange(100))
        monkeypatch.setattr(curve, "tags_of_digests", None)
        assert align(tmp_path, host=np.arange(90, 110), a=np.arange(100)) == first
    assert sum(isinstance(message, TagList) for *_, message in heard) == 1
    asked = [np.frombuffer(message.points, np.uint64) for *_, message in heard if isinstance(message, BlindedIds)]
    assert not np.intersect1d(*asked).size


def test_a_changed_table_gets_a_new_key(tmp_path):
    with wiretap() as heard:
        for size in (100, 101):
            assert len(align(tmp_path, host=np.arange(200), a=np.arange(size))["a"]) == size
    assert not np.intersect1d(*[message.tags for *_, message in heard if isinstance(message, TagList)]).size
