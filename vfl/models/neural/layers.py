"""The network's arithmetic, with no parties in it.

    embedding of guest g = X_g·W_g                                                    128 units, at the guest
    hidden = rectify(Σ_g rectify(embedding_g)·V_g + X_host·U + b)                     64 units, at the host
    scores = hidden·O + c

A guest's layer is linear, and the host applies its activation. The host therefore holds the whole derivative D_g of the
loss with respect to each embedding, and the guest's gradient is the cross product X_gᵀ·D_g.
"""

from dataclasses import dataclass

import numpy as np

from vfl.data.labels import LabelKind
from vfl.models.neural.inputs import OneHot
from vfl.records import Record

GUEST_UNITS, HOST_UNITS = 128, 64

# How much each of the host's arrays counts in a row's gradient norm. An array that counts less gets more noise and a
# smaller step, which leaves most of the privacy budget to the layers that read the data.
EMPHASIS = (1.0, 0.1, 0.5, 0.1, 0.5)

_START_SPREAD = 0.1


class Top(Record, frozen=True):
    """The host's layers."""

    inputs: np.ndarray  # U
    mixing: np.ndarray  # Every guest's V, one above the other.
    bias: np.ndarray
    output: np.ndarray
    intercept: np.ndarray
    # The activation is max(x, -margin): a ReLU with a shifted bias. A unit learns only from the rows on which it is
    # open, but takes its noise regardless, so the noisier the run, the wider units start open.
    margin: float

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.inputs, self.mixing, self.bias, self.output, self.intercept]

    def rectify(self, values: np.ndarray) -> np.ndarray:
        rectified: np.ndarray = np.maximum(values, -self.margin)
        return rectified

    def finish(self, own: OneHot, from_guests: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hidden layer and the scores, given the guests' rectified embeddings times `mixing`."""
        hidden = self.rectify(from_guests + own.apply(self.inputs) + self.bias)
        return hidden, hidden @ self.output + self.intercept


def start_weights(sizes: list[int], units: int, random: np.random.Generator) -> np.ndarray:
    spread = _START_SPREAD / np.sqrt(max(1, len(sizes)))
    return random.normal(0, spread, (sum(sizes), units)).astype(np.float32)


def start_top(sizes: list[int], n_guests: int, outputs: int, margin: float, random: np.random.Generator) -> Top:
    """Orthogonal layers pass a gradient down at its full length, so every party starts with an equal say."""
    mixing = [np.linalg.qr(random.normal(size=(GUEST_UNITS, HOST_UNITS))).Q for _ in range(n_guests)]
    signs = np.column_stack([random.permutation(np.resize([1.0, -1.0], HOST_UNITS)) for _ in range(outputs)])
    return Top(
        start_weights(sizes, HOST_UNITS, random),
        np.array(mixing, np.float32).reshape(-1, HOST_UNITS),
        np.zeros(HOST_UNITS, np.float32),
        (signs / np.sqrt(HOST_UNITS)).astype(np.float32),
        np.zeros(outputs, np.float32),
        margin,
    )


def losses_and_errors(kind: LabelKind, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's log loss or half squared error, and its derivative with respect to the scores."""
    if kind == "regression":
        errors = scores - labels[:, None].astype(scores.dtype)
        return errors[:, 0] ** 2 / 2, errors
    logits = np.column_stack([np.zeros_like(scores), scores]) if kind == "binary" else scores
    logits = logits - logits.max(axis=1, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
    truth = np.arange(len(labels)), labels.astype(np.intp)
    errors = np.exp(logits)
    errors[truth] -= 1
    return -logits[truth], errors[:, -scores.shape[1] :]


@dataclass(frozen=True)
class Gradient:
    loss: float  # Summed over the rows, as are the arrays of `top`.
    top: list[np.ndarray]
    embeddings: np.ndarray  # Every guest's D, side by side.


@dataclass(frozen=True)
class Objective:
    kind: LabelKind
    guest_columns: list[int]  # The squared length of each guest's input.
    clip: float | None  # The longest that one row's gradient may be, over all parties' weights together.

    def gradient(
        self, top: Top, own: OneHot, embeddings: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> Gradient:
        active = top.rectify(embeddings)
        hidden, scores = top.finish(own, active @ top.mixing)
        losses, at_scores = losses_and_errors(self.kind, scores, labels)
        at_scores = at_scores * weights[:, None]
        at_hidden = (at_scores @ top.output.T) * (hidden > -top.margin)
        at_embeddings = at_hidden @ top.mixing.T
        at_embeddings *= active > -top.margin
        if self.clip is not None:
            # A row's gradient at a layer is the outer product of input and derivative, so their lengths multiply.
            inputs, mixing, bias, output, intercept = (emphasis**2 for emphasis in EMPHASIS)
            by_guest = _squares(at_embeddings.reshape(len(own), len(self.guest_columns), GUEST_UNITS))
            squares = by_guest @ np.array(self.guest_columns, by_guest.dtype)
            squares += _squares(at_hidden) * (inputs * len(own.sizes) + mixing * _squares(active) + bias)
            squares += _squares(at_scores) * (output * _squares(hidden) + intercept)
            shrink = self.clip / np.maximum(np.sqrt(squares), self.clip)[:, None]
            at_scores *= shrink
            at_hidden *= shrink
            at_embeddings *= shrink
        sums = [own.sums(at_hidden), active.T @ at_hidden, at_hidden.sum(0), hidden.T @ at_scores, at_scores.sum(0)]
        return Gradient(float(losses @ weights), sums, at_embeddings)


def _squares(values: np.ndarray) -> np.ndarray:
    squares: np.ndarray = np.einsum("...k,...k->...", values, values)
    return squares
