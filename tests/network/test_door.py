"""Who gets in, and what a server does with requests that it cannot use."""

import http.client
import random
import secrets
import ssl
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import load_project
from vfl import InputError, PartyError, Server, records
from vfl.cli import main
from vfl.errors import MessageError
from vfl.federation.endpoint import Opening, Reply, Step
from vfl.federation.joining import Join
from vfl.federation.messages import Envelope, Message, Release, Roster
from vfl.network import wire
from vfl.network.invitations import Invitation, key_on
from vfl.network.link import RemoteLink
from vfl.version import VERSION


def opening_step(server, job=None, keys=None, you="a", mail=None):
    keys = keys or {"a": server.home.identity.public}
    roster = Roster(tuple(name for name in keys if name != "collaborator"), keys)
    task = Envelope("host", you, "Join", Release.SETTINGS, records.encode(Join("data")))
    return records.encode(Step(VERSION, job or secrets.token_hex(16), 0, mail or [task], Opening(you, roster)))


def reply_to(invitation, request):
    return records.decode(RemoteLink(Invitation.parse(invitation)).call(request), Reply)


def status_of(server, method, path, headers, body=None, highest=ssl.TLSVersion.TLSv1_3):
    context = ssl.create_default_context(cafile=server.home.tls_file)
    context.check_hostname, context.maximum_version = False, highest
    connection = http.client.HTTPSConnection("127.0.0.1", server.address.port, context=context, timeout=10)
    try:
        connection.request(method, path, body, headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_a_wrong_key_or_secret_is_refused(serve):
    guest, other = serve("a"), serve("b")
    invitation, others = Invitation.parse(guest.invite()), Invitation.parse(other.invite())
    with pytest.raises(PartyError, match="does not hold the key"):
        RemoteLink(replace(invitation, address=others.address)).check()
    with pytest.raises(PartyError, match="does not accept this invitation"):
        RemoteLink(replace(invitation, secret=others.secret)).call(opening_step(guest))
    assert RemoteLink(invitation).greet(5).key == key_on(guest.home.card)


def test_revoking_shuts_out_an_open_connection_and_a_new_invitation_restores_the_work(serve, tables, tmp_path):
    guest = serve("a")
    project = load_project(tmp_path / "project", tables[0], {"a": guest.invite()})
    assert main(["serve", "revoke", str(guest.home.folder), "host"]) == 0
    with pytest.raises(PartyError, match=r"Guest 'a' failed: .*revoked"):
        project.offers()
    assert "revoked" in project.connections()[0].problem
    with pytest.raises(InputError, match="another party"):
        project.reconnect("a", serve("b").invite())
    project.reconnect("a", guest.invite())
    assert len(project.offers()["a"]) == 5


def test_bad_requests_are_refused_and_the_server_stays_up(serve):
    guest = serve("a")
    invitation = guest.invite()
    known = {"Authorization": f"Bearer {Invitation.parse(invitation).secret.hex()}"}
    huge = {"Content-Length": str(wire.MOST_REQUEST_BYTES + 1)}
    assert status_of(guest, "GET", wire.HELLO, {}) == 401
    assert status_of(guest, "POST", wire.STEP, {"Authorization": "Bearer é"} | huge) == 401
    assert status_of(guest, "POST", wire.STEP, known | huge) == 413
    assert status_of(guest, "POST", wire.STEP, known | {"Transfer-Encoding": "chunked"}) == 411
    assert status_of(guest, "GET", "/policy.toml", known) == 404
    with pytest.raises((ssl.SSLError, ConnectionError)):
        status_of(guest, "GET", wire.HELLO, known, highest=ssl.TLSVersion.TLSv1_2)
    plain = http.client.HTTPConnection("127.0.0.1", guest.address.port, timeout=10)
    plain.request("GET", wire.HELLO)
    with pytest.raises((http.client.HTTPException, ConnectionError)):
        plain.getresponse()
    plain.close()
    assert reply_to(invitation, b"not a step").error[0] == "MessageError"
    assert reply_to(invitation, opening_step(guest)).error is None


def mutations(data, rng, count):
    for _ in range(count):
        changed = bytearray(data)
        for _ in range(rng.choice([1, 1, 2, 8])):
            at = rng.randrange(len(changed) + 1)
            changed[at : at + rng.choice([0, 1, 1, 1, 5, 500])] = rng.randbytes(rng.choice([0, 1, 1, 1, 4]))
        yield bytes(changed)


def test_the_decoder_decodes_or_raises_its_one_error():
    family = [Message]
    for member in family:
        family.extend(member.__subclasses__())
    fields = {name for member in family for name in member.__struct_fields__}
    values = [np.arange(6).reshape(2, 3), [np.ones(2)], b"bytes", "text", 7, {"a": ["b"]}]
    seeds = [records.encode(dict.fromkeys(sorted(fields), value)) for value in values]
    seeds.append(records.encode(Step(VERSION, "job", 1, [Envelope("a", "b", "c", Release.KEYS, b"d")])))
    rng, decoded, refused = random.Random(0), 0, 0
    for seed in [*seeds, b"\x91" * 5000, b"\xdd\xff\xff\xff\xff"]:
        for data in mutations(seed, rng, 60):
            for shape in [Step, Reply, *family]:
                try:
                    decoded += isinstance(records.decode(data, shape), shape)
                except MessageError:
                    refused += 1
    assert min(decoded, refused) > 100


def test_every_damaged_step_gets_a_reply(serve):
    guest, rng = serve("a"), random.Random(1)
    link = RemoteLink(Invitation.parse(guest.invite()))
    requests = [next(mutations(opening_step(guest, f"{rng.getrandbits(128):032x}"), rng, 1)) for _ in range(150)]
    assert sum(records.decode(link.call(request), Reply).error is not None for request in requests) > 100
    assert records.decode(link.call(opening_step(guest)), Reply).error is None


def test_an_unexpected_error_stays_in_the_guests_own_log(serve, monkeypatch, caplog):
    async def broken(self, net, guest):
        raise KeyError("salary of c0000017")

    monkeypatch.setattr(Join, "guest", broken)
    guest = serve("a")
    kind, reason = reply_to(guest.invite(), opening_step(guest)).error
    assert (kind, "salary" in reason, "salary" in caplog.text) == ("PartyError", False, True)


def test_a_guest_checks_its_place_in_the_roster(serve):
    guest, stranger = serve("a"), secrets.token_bytes(32)
    own, invitation = guest.home.identity.public, guest.invite()
    for keys, you, reason in [
        ({"a": stranger}, "a", "its own key"),
        ({"a": own, "b": own}, "a", "its own key, once"),
        ({"a": own, "host": stranger}, "a", "does not match"),
        ({"a": stranger, "collaborator": own}, "collaborator", "cannot be the collaborator"),
        ({"a": own, "collaborator": stranger}, "a", "not a collaborator that it trusts"),
    ]:
        reply = reply_to(invitation, opening_step(guest, keys=keys, you=you))
        assert (reason in reply.error[1], reply.mail) == (True, [])


def test_a_job_cannot_run_twice_even_after_a_restart(tmp_path, tables):
    for expected in (None, "seen this job before"):
        with Server.guest(tmp_path, tables[1]["a"], id="id", port=0) as guest:
            error = reply_to(guest.invite(), opening_step(guest, "ab" * 16)).error
        assert expected in error[1] if expected else error is None


def test_another_version_is_named_with_both_numbers(serve, tables, tmp_path, monkeypatch):
    monkeypatch.setattr("vfl.network.app.VERSION", "9.9.9")
    with pytest.raises(PartyError, match=rf"Guest 'a': It runs vfl 9\.9\.9 and the host runs {VERSION}"):
        load_project(tmp_path / "project", tables[0], {"a": serve("a").invite()})


def test_an_invitation_survives_mail_and_a_damaged_one_is_not_quoted(serve, tables, tmp_path):
    guest = serve("a")
    text = guest.invite()
    assert Invitation.parse(f" <{text[:50]}\r\n  {text[50:]}>.\n") == Invitation.parse(text)
    assert Invitation.parse(text).secret.hex() not in repr(Invitation.parse(text))
    flipped = text[:-10] + ("A" if text[-10] != "A" else "B") + text[-9:]
    for damaged, cause in [(text[:-3], "cut short"), (flipped, "wrong character"), (guest.home.card, "a party's card")]:
        with pytest.raises(InputError, match=f"Guest 'a': .*{cause}") as refusal:
            load_project(tmp_path / "project", tables[0], {"a": damaged})
        assert text[-30:-15] not in str(refusal.value)


def test_a_folder_serves_one_party_at_a_time(serve, tmp_path, tables):
    guest = serve("a")
    with pytest.raises(InputError, match="already running"):
        serve("a")
    with pytest.raises(InputError, match="belongs to a guest"):
        serve("collaborator", folder="a")
    with pytest.raises(InputError, match="Choose another --port"):
        Server.collaborator(tmp_path / "other", port=guest.address.port)
