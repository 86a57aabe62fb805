import numpy as np
import pytest

from tests.helpers import run_everywhere, wiretap
from vfl import PartyError, records
from vfl.errors import MessageError
from vfl.federation.alignment import align_guest, align_host
from vfl.federation.collaborator import Collaborator
from vfl.federation.endpoint import Endpoint, Reply, Step
from vfl.federation.totals import NeighbourSeed, PartOfTotal, total_at_host
from vfl.store.files import Vault
from vfl.version import VERSION


@pytest.mark.parametrize("seed", range(5))
def test_alignment_equals_set_intersection(tmp_path, seed):
    rng = np.random.default_rng(seed)
    everyone = rng.integers(0, 2**63, (300, 2)).astype(np.uint64)
    held = {
        party: rng.permutation(300)[: rng.choice([0, 1, 150, 300], p=[0.1, 0.1, 0.6, 0.2])]
        for party in ("host", "a", "b")
    }

    async def side(net, vault):
        digests = everyone[held[net.me]]
        return (await align_host(net, digests)).rows if net.is_host else await align_guest(net, digests)

    found = {party: held[party][rows].tolist() for party, rows in run_everywhere(tmp_path, ["a", "b"], side).items()}
    assert found["host"] == found["a"] == found["b"]
    assert sorted(found["host"]) == sorted(set.intersection(*map(set, held.values())))


def test_the_host_learns_a_total_but_no_guests_part(tmp_path):
    values = {"host": 1.5, "a": -2.25, "b": 0.0, "c": 10.0}

    async def side(net, vault):
        return await total_at_host(net, np.array([values[net.me]]))

    with wiretap() as heard:
        assert run_everywhere(tmp_path, ["a", "b", "c"], side)["host"] == [9.25]
    parts = [message.masked.view(np.int64)[0] / 2**44 for *_, message in heard if isinstance(message, PartOfTotal)]
    assert len(parts) == 3
    assert not set(parts) & set(values.values())


def test_a_party_that_waits_forever_is_named(tmp_path):
    async def side(net, vault):
        if net.me == "b":
            await net.receive("a", NeighbourSeed)

    with pytest.raises(PartyError, match="waiting for b"):
        run_everywhere(tmp_path, ["a", "b"], side)


def test_a_message_of_the_wrong_type_fails_the_job(tmp_path):
    async def side(net, vault):
        if net.is_host:
            net.send("a", NeighbourSeed(b""))
        else:
            await net.receive("host", PartOfTotal)

    with pytest.raises(PartyError, match=r"Guest 'a'.*Expected PartOfTotal"):
        run_everywhere(tmp_path, ["a"], side)


def test_another_version_is_refused_naming_both(tmp_path):
    endpoint = Endpoint(Collaborator(Vault(tmp_path)))
    for request in (Step("9.9.9", "job", 0), {"version": "9.9.9", "laid out": "differently"}):
        _, reason = records.decode(endpoint.call(records.encode(request)), Reply).error
        assert "9.9.9" in reason
        assert VERSION in reason


def test_a_record_holds_only_plain_arrays():
    for array in (np.arange(6.0).reshape(2, 3).T, np.empty((0, 2), np.uint64), np.array([True])):
        assert np.array_equal(records.decode(records.encode(array), np.ndarray), array)
    with pytest.raises(MessageError):
        records.decode(records.encode(("|O", [1], b"\0" * 8)), np.ndarray)


@pytest.mark.parametrize("name", ["../up", "/root", "", ".hidden", "a/b", "a\n"])
def test_a_name_from_another_party_cannot_leave_the_folder(tmp_path, name):
    with pytest.raises(MessageError):
        Vault(tmp_path).put(name, 1)
