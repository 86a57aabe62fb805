"""A served guest's policy, its audit log, and whom each party agrees to work with."""

import json

import pandas as pd
import pytest

from tests.helpers import load_project, run_everywhere
from vfl import InputError, PartyError, PolicyError, Project, VflError, records
from vfl.cli import main
from vfl.federation.endpoint import Opening
from vfl.federation.messages import Roster
from vfl.federation.policy import GuestPolicy
from vfl.federation.totals import NeighbourSeed
from vfl.network.contacts import LIST_SETTING, Listed
from vfl.network.home import Home
from vfl.network.policy_file import read_policy, write_policy


@pytest.fixture
def pair(serve, tables, tmp_path):
    """A guest, and a project with it and a collaborator."""
    helper = serve("collaborator")
    guest = serve("a", collaborator=helper.home.card)
    return guest, load_project(tmp_path / "project", tables[0], {"a": guest.invite()}, collaborator=helper.invite())


def train(project, columns=range(1, 6), **options):
    project.select({"a": [f"a-{number:02d}" for number in columns]})
    return project.train(protection="shares", iterations=2, **options)


@pytest.mark.parametrize(
    ("rules", "options", "reason"),
    [
        ({"columns": '["a0", "A1", "a2"]'}, {}, "no longer offers"),
        ({"min_group": 50}, {}, "raised its minimum group size"),
        ({"min_columns": 6}, {}, "fewer than 6 of its columns"),
        ({"rows_per_column": 100}, {}, "columns need at least"),
        ({"max_scored_ids": 79}, {}, "at most 79 ids"),
        ({"min_group": '"ten"'}, {}, "policy file has a mistake"),
        ({"columns": '["private name"]'}, {}, "has a mistake, so it releases nothing. Its own log has it.$"),
    ],
)
def test_each_rule_is_applied_by_the_guest_as_soon_as_it_is_saved(pair, edit_policy, rules, options, reason):
    guest, project = pair
    edit_policy(guest, **rules)
    with pytest.raises(PolicyError, match=f"Guest 'a' refused: .*{reason}"):
        train(project, **options)
    assert project.runs() == []


def test_releases_and_epsilon_are_the_guests_to_allow(serve, tables, tmp_path, edit_policy):
    helper = serve("collaborator")
    guest = serve("a", collaborator=helper.home.card)
    edit_policy(guest, allow='["embeddings"]')
    project = load_project(tmp_path / "project", tables[0], {"a": guest.invite()}, collaborator=helper.invite())
    edit_policy(guest, epsilon=0.5)
    with pytest.raises(PolicyError, match=r"Guest 'a' refused: .*at most ε = 0\.5"):
        train(project, model="neural", epsilon=4)
    edit_policy(guest, allow="[]")
    with pytest.raises(PolicyError, match=r"Guest 'a' refused: .*'embeddings' permission"):
        train(project, model="neural", epsilon=0.5)


def test_near_identical_requests_run_out(pair, edit_policy):
    guest, project = pair
    edit_policy(guest, max_similar_requests=1)
    train(project)
    train(project, [1, 2, 3, 4])
    with pytest.raises(PolicyError, match="used up"):
        train(project, [1, 2, 3, 5])


def test_the_policy_file_round_trips_and_refuses_a_misspelt_rule(tmp_path):
    path, columns = tmp_path / "policy.toml", ['a "quoted"\\name', "né\n😀", "# x"]
    policy = GuestPolicy(tuple(columns), ("components",), max_scored_ids=5, epsilon=2.0)
    write_policy(path, policy)
    assert records.encode(read_policy(path, columns)) == records.encode(policy)
    path.write_bytes("\ufeffMin_Group = 30\r\nepsilon = 1\r\n".encode())
    assert read_policy(path, columns).min_group == 30
    path.write_text("min_grup = 30")
    with pytest.raises(InputError, match="min_grup"):
        read_policy(path, columns)


def test_the_audit_log_agrees_with_the_hosts_transcript(pair, capsys):
    guest, project = pair
    train(project)
    assert main(["serve", "audit", str(guest.home.folder), "--json"]) == 0
    entries = json.loads(capsys.readouterr().out)["hosts"]["host"]
    logged = [(one["message"], one["bytes"]) for entry in entries for one in entry.get("released", [])]
    crossings = [one for step in project.transcript() for one in step.traffic.crossings if one.sender == "a"]
    totals = pd.DataFrame(logged).groupby(0)[1].sum().to_dict()
    assert totals == pd.DataFrame([(one.message, one.bytes) for one in crossings]).groupby(0)[1].sum().to_dict()
    assert main(["serve", "audit", str(guest.home.folder)]) == 0
    assert "scores to host" in capsys.readouterr().out


def test_two_hosts_cannot_see_each_others_work(serve, tables, tmp_path, edit_policy):
    helper = serve("collaborator")
    guest, deal = serve("a", collaborator=helper.home.card), helper.invite()
    edit_policy(guest, max_scored_ids=100)
    first, second = (
        load_project(tmp_path / host, tables[0], {"a": guest.invite(host)}, collaborator=deal)
        for host in ("one", "two")
    )
    train(first)
    with pytest.raises(PolicyError, match="80 are used"):
        train(first)
    train(second)
    first.reconnect("a", guest.invite("two"))
    with pytest.raises(InputError, match="no record of this data"):
        first.offers()
    with pytest.raises(InputError, match="no longer has its half"):
        first.predict(tables[0].head())


def test_without_a_collaborator_paillier_agrees_and_shares_say_what_they_need(serve, tables, tmp_path):
    host, guests = tables
    remote = load_project(tmp_path / "remote", host, {"a": serve("a").invite(), "b": guests["b"]})
    local = load_project(tmp_path / "local", host, guests)
    assert not remote.dataset.has_collaborator
    assert [one.iv for one in remote.features().guests] == pytest.approx([one.iv for one in local.features().guests])
    assert remote.train().federated == pytest.approx(local.train().federated)
    for options in ({"protection": "shares"}, {"model": "boosting"}):
        with pytest.raises(InputError, match="needs a collaborator"):
            remote.train(**options)


def test_a_guest_accepts_only_the_collaborator_that_it_pinned(serve, tables, tmp_path):
    guest, helper = serve("a", collaborator=Home(tmp_path / "trusted").card), serve("collaborator")
    with pytest.raises(PolicyError, match="Guest 'a' refused: This is not a collaborator that it trusts"):
        load_project(tmp_path / "project", tables[0], {"a": guest.invite()}, collaborator=helper.invite())
    with pytest.raises(InputError, match="comes from a collaborator"):
        load_project(tmp_path / "project", tables[0], {"a": helper.invite()})
    assert not list((tmp_path / "project").rglob("invitations/*"))


def test_the_host_cannot_hold_a_guests_shares_by_posing_as_another_guest(serve, tables, tmp_path):
    helper = serve("collaborator", guests=[Home(tmp_path / "a").card])
    guests = {"puppet": tables[1]["b"], "a": serve("a", collaborator=helper.home.card).invite()}
    project = load_project(tmp_path / "project", tables[0], guests, collaborator=helper.invite())
    with pytest.raises(PolicyError, match="cannot vouch for 'puppet'"):
        project.train(protection="shares")
    assert "cannot vouch for 'puppet'" in project.dataset.notes[0]
    assert project.guest_worth()


def test_parties_shown_different_rosters_cannot_exchange_sealed_mail(tmp_path, monkeypatch):
    def two_faced(you, roster):
        return Opening(you, Roster(roster.guests[::-1] if you == "b" else roster.guests, roster.keys))

    async def side(net, vault):
        if net.me == "a":
            net.send("b", NeighbourSeed(b"seed"))
        elif net.me == "b":
            await net.receive("a", NeighbourSeed)

    monkeypatch.setattr("vfl.federation.relay.Opening", two_faced)
    with pytest.raises(PartyError, match="not sealed by the expected party"):
        run_everywhere(tmp_path, ["a", "b"], side)


def test_a_visitors_project_contacts_only_listed_parties(serve, tables, tmp_path, monkeypatch):
    listed, unlisted = serve("a"), serve("b")
    load_project(tmp_path / "brought", tables[0], {"b": (invitation := unlisted.invite())})
    monkeypatch.setenv(LIST_SETTING, str(listed.home.invitation_file("host").parent))
    visitor = Project(tmp_path / "brought", only_listed=True)
    with monkeypatch.context() as patch:
        patch.setattr("vfl.network.link.RemoteLink._exchange", lambda *_: pytest.fail("It connected."))
        assert "operator has listed" in visitor.connections()[0].problem
        for attempt in (
            visitor.offers,
            lambda: visitor.greet(invitation),
            lambda: visitor.greet(Listed("../../b/invitations/host")),
            lambda: visitor.load(tables[0], {"b": invitation}, id="id", label="y"),
        ):
            with pytest.raises(VflError, match="operator has listed"):
                attempt()
    visitor.load(tables[0], {"a": Listed("host")}, id="id", label="y")
    assert visitor.offers()
    assert (visitor.folder / "invitations" / visitor.dataset.id / "0").read_bytes().endswith(b"listed:host")
