"""Each party's part of a trained network, and scoring with them."""

from collections.abc import AsyncIterator
from typing import ClassVar

import numpy as np
import pandas as pd

from vfl.errors import MessageError
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy
from vfl.federation.shares.messages import NextBlock
from vfl.models.calibration import calibrate
from vfl.models.fitting import Half, Scores
from vfl.models.neural.inputs import Encoder, OneHot, row_blocks
from vfl.models.neural.layers import GUEST_UNITS, HOST_UNITS, Top
from vfl.progress import checkpoint
from vfl.workers import one_thread_a_product

_STEP = 2.0**-10
_MESSAGE_ROWS = 20_000
_CALIBRATION_ROWS = 10_000


class Embeddings(Message, frozen=True):
    """A guest's layer before its activation, rows × units, in multiples of a fixed step."""

    release: ClassVar[Release] = Release.EMBEDDINGS
    steps: np.ndarray


def send_embeddings(net: Net, inputs: OneHot, weights: np.ndarray) -> None:
    steps, scaled = np.empty((len(inputs), GUEST_UNITS), np.int16), weights / _STEP
    for rows in row_blocks(len(inputs)):
        steps[rows] = np.rint(inputs[rows].apply(scaled)).clip(-32767, 32767)
    net.send(HOST, Embeddings(steps))


class Received:
    """Some guests' embeddings of the same rows."""

    def __init__(self, steps: list[np.ndarray]) -> None:
        self._steps = steps

    @classmethod
    async def of(cls, net: Net, guests: list[str], n_rows: int) -> "Received":
        steps = [(await net.receive(guest, Embeddings)).steps for guest in guests]
        if any(sent.shape != (n_rows, GUEST_UNITS) or sent.dtype != np.int16 for sent in steps):
            raise MessageError("A guest sent embeddings of the wrong shape.")
        return cls(steps)

    def __getitem__(self, rows: slice) -> np.ndarray:
        """Side by side, as numbers."""
        values = np.empty((rows.stop - rows.start, len(self._steps), GUEST_UNITS), np.float32)
        for place, steps in enumerate(self._steps):
            np.multiply(steps[rows], np.float32(_STEP), out=values[:, place])
        return values.reshape(len(values), -1)


class GuestLayer(Half, frozen=True):
    encoder: Encoder
    weights: np.ndarray

    def names(self) -> list[str]:
        return self.encoder.names

    async def score(self, net: Net, features: pd.DataFrame, policy: GuestPolicy | None) -> None:
        inputs = self.encoder.encode(features)
        for rows in row_blocks(len(inputs), _MESSAGE_ROWS):
            if rows.start:
                await net.receive(HOST, NextBlock)
            send_embeddings(net, inputs[rows], self.weights)

    async def coalition_losses(
        self, net: Net, features: pd.DataFrame, labels: np.ndarray | None, coalitions: list[frozenset[str]]
    ) -> None:
        await self.score(net, features, None)


class HostLayers(Half, frozen=True):
    # Clipping and hidden weights both move the scores away from log-odds.
    needs_calibration: ClassVar[bool] = True
    encoder: Encoder
    top: Top
    guests: list[str]
    has_classes: bool
    spent: float | None
    shares: dict[str, float]

    def names(self) -> list[str]:
        return self.encoder.names

    def epsilon(self) -> float | None:
        return self.spent

    def importance(self) -> dict[str, float]:
        return self.shares

    async def score(self, net: Net, features: pd.DataFrame, policy: GuestPolicy | None) -> Scores:
        own, scores = self.encoder.encode(features), np.empty((len(features), len(self.top.intercept)), np.float32)
        # Working in double precision and keeping single hides the order of sums, which varies with the batch.
        mixing = self.top.mixing.astype(np.float64)
        async for rows, embeddings in self._blocks(net, len(own)):
            scores[rows] = self.top.finish(own[rows], self.top.rectify(embeddings) @ mixing)[1]
        return Scores(scores.astype(np.float64))

    async def coalition_losses(
        self, net: Net, features: pd.DataFrame, labels: np.ndarray | None, coalitions: list[frozenset[str]]
    ) -> np.ndarray:
        """An absent guest adds its mean over these rows to the hidden layer. Each coalition is recalibrated."""
        assert labels is not None
        own = self.encoder.encode(features)
        parts = np.empty((len(self.guests), len(own), HOST_UNITS), np.float32)
        async for rows, embeddings in self._blocks(net, len(own)):
            parts[:, rows] = guest_parts(self.top, embeddings)
        means, losses = parts.mean(axis=1, dtype=np.float64).astype(np.float32), []
        for coalition in coalitions:
            checkpoint()
            total = np.zeros(parts.shape[1:], np.float32)
            for guest, part, mean in zip(self.guests, parts, means, strict=True):
                total += part if guest in coalition else mean
            losses.append(self._loss(self.top.finish(own, total)[1].astype(np.float64), labels))
        return np.array(losses)

    async def _blocks(self, net: Net, n_rows: int) -> AsyncIterator[tuple[slice, np.ndarray]]:
        for message in row_blocks(n_rows, _MESSAGE_ROWS):
            if message.start:
                net.broadcast(NextBlock())
            received = await Received.of(net, self.guests, message.stop - message.start)
            with one_thread_a_product():
                for rows in row_blocks(message.stop - message.start):
                    yield slice(message.start + rows.start, message.start + rows.stop), received[rows]

    def _loss(self, scores: np.ndarray, labels: np.ndarray) -> float:
        if not self.has_classes:
            return float(np.mean((scores[:, 0] - labels) ** 2))
        probabilities = calibrate(scores[:_CALIBRATION_ROWS], labels[:_CALIBRATION_ROWS]).probabilities(scores)
        return float(-np.log(probabilities[np.arange(len(labels)), labels.astype(np.intp)]).mean())


def guest_parts(top: Top, embeddings: np.ndarray) -> np.ndarray:
    """What each guest adds to the hidden layer: guests × rows × units."""
    mixing = top.mixing.reshape(-1, GUEST_UNITS, HOST_UNITS)
    active = top.rectify(embeddings).reshape(len(embeddings), len(mixing), GUEST_UNITS)
    parts: np.ndarray = active.transpose(1, 0, 2) @ mixing
    return parts


def party_shares(top: Top, own: OneHot, embeddings: np.ndarray, guests: list[str]) -> dict[str, float]:
    """Each party's share of the variance of the scores, from how they move when its input is replaced by its mean."""
    parts = [own.apply(top.inputs), *guest_parts(top, embeddings)]
    total = sum(parts[1:], parts[0]) + top.bias
    scores = top.rectify(total) @ top.output
    centred = scores - scores.mean(axis=0)
    moves = [scores - top.rectify(total - part + part.mean(axis=0)) @ top.output for part in parts]
    effects = [max(0.0, float(np.vdot(move, centred))) for move in moves]
    return {party: effect / (sum(effects) or 1.0) for party, effect in zip([HOST, *guests], effects, strict=True)}
