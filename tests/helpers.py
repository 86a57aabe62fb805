"""Small tables, projects and federations for tests."""

from contextlib import contextmanager
from typing import ClassVar
from unittest import mock

import numpy as np
import pandas as pd

from vfl import Project
from vfl.federation.collaborator import Collaborator
from vfl.federation.cross import Bins, Share
from vfl.federation.endpoint import Endpoint
from vfl.federation.guest import Guest, Task
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.relay import Federation
from vfl.store.files import Vault


def make_tables(rows=600, widths=(3, 3), seed=0, kind="binary"):
    """A host (id, y, h0...) and guests ("a", "b"...: id, a0...). Every column carries signal, guests' the most."""
    rng = np.random.default_rng(seed)
    ids = [f"c{number:07d}" for number in rng.permutation(rows)]
    tables, signal = {}, np.zeros(rows)
    for name, width in zip("habcdefg", widths, strict=False):
        values = rng.normal(size=(rows, width)).round(4)
        signal += values.sum(axis=1) * (0.4 if name == "h" else 0.8)
        tables[name] = pd.DataFrame({"id": ids} | {f"{name}{index}": values[:, index] for index in range(width)})
    noisy = signal + rng.logistic(size=rows)
    labels = {
        "binary": np.where(noisy > 0.8, "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(noisy, [-1, 1])],
        "regression": (100 + 10 * noisy).round(3),
    }
    host = tables.pop("h").assign(y=labels[kind])
    return host, {name: table.sample(frac=1, random_state=seed) for name, table in tables.items()}


def load_project(folder, host, guests, **options):
    project = Project(folder)
    project.load(host, guests, id="id", label="y", **options)
    return project


@contextmanager
def wiretap():
    """Collects (sender, receiver, message) for everything that any party in this process sends, before sealing."""
    heard, send = [], Net.send

    def tapped(net, receiver, message):
        send(net, receiver, message)
        heard.append((net.me, receiver, message))

    with mock.patch.object(Net, "send", tapped):
        yield heard


class _Everyone(Task, frozen=True):
    sides: ClassVar[dict] = {}

    async def guest(self, net, guest):
        await self.sides[self.dataset](net, guest.vault)


def run_everywhere(folder, guests, side, collaborator=True):
    """Run `await side(net, vault)` at the host and each guest, over real bytes. Returns each party's result."""
    results = {}

    async def keep(net, vault):
        results[net.me] = await side(net, vault)

    def endpoint(name):
        guest = Guest(lambda: None, Vault(folder / name), GuestPolicy())
        guest.held_bytes = lambda: 0
        return Endpoint(guest)

    helper = Endpoint(Collaborator(Vault(folder / "collaborator"))) if collaborator else None
    with mock.patch.dict(_Everyone.sides, {str(folder): keep}):
        federation = Federation({name: endpoint(name) for name in guests}, helper)
        federation.run(_Everyone(str(folder)), lambda net: keep(net, Vault(folder / HOST)))
    return results


class _InClear(Message, frozen=True):
    release: ClassVar[Release] = Release.GROUP_SUMS
    values: np.ndarray


class PlainProtection:
    """The reference for both protections: the same calls, with every matrix sent in clear."""

    def __init__(self, net):
        self.net = net

    async def cross(self, pairs, operands, rows, matrix):
        matrix = (matrix.dense() if isinstance(matrix, Bins) else matrix).astype(np.int64)
        self.matrix = matrix
        self.net.broadcast(_InClear(matrix))
        self.theirs = {party: sent.values for party, sent in (await self.net.gather(_InClear)).items()}
        shares = {(a, b): Share((matrix.T @ self.theirs[b]).view(np.uint64)) for a, b in pairs if a == self.net.me}
        zeros = {(a, b): np.zeros((operands[a].width, operands[b].width), np.uint64) for a, b in pairs}
        return shares | {pair: Share(zero) for pair, zero in zeros.items() if pair[1] == self.net.me}

    async def couple(self, shares, widths, hidden):
        self.height = widths[self.net.me] - hidden * self.net.is_host
        self.blocks = {party: self.matrix.T @ theirs for party, theirs in self.theirs.items()}
        return self

    async def times(self, vectors):
        self.net.broadcast(_InClear(vectors))
        total = np.zeros((self.matrix.shape[1], vectors.shape[1]), np.int64)
        for party, sent in (await self.net.gather(_InClear)).items():
            total += self.blocks[party] @ sent.values
        return total[: self.height]


def in_plain_text():
    """Inside this block, "paillier" jobs run the same algorithm unprotected."""
    return mock.patch("vfl.federation.protections.PaillierProtection", lambda net, vault: PlainProtection(net))
