"""The network's arithmetic, against finite differences and row-by-row gradients."""

import numpy as np
import pytest

from vfl.models.neural.inputs import OneHot
from vfl.models.neural.layers import EMPHASIS, GUEST_UNITS, Objective, Top, start_top

KINDS = {"binary": 1, "multiclass": 3, "regression": 1}
SIZES = [[3, 4], [2, 5, 3], [4, 4, 2, 3]]  # The host's, then two guests'.


class Pooled:
    """A random network in double precision, with all parties' weights in one place."""

    def __init__(self, kind, seed, rows=12, scale=0.4):
        self.random = random = np.random.default_rng(seed)
        self.kind = kind
        self.inputs = [OneHot(random.integers(0, sizes, (rows, len(sizes))), sizes) for sizes in SIZES]
        shapes = [array.shape for array in start_top(SIZES[0], 2, KINDS[kind], 0, random).arrays]
        self.top = Top(*(random.normal(0, scale / 2, shape) for shape in shapes), margin=0.3)
        self.layers = [random.normal(0, scale, (sum(sizes), GUEST_UNITS)) for sizes in SIZES[1:]]
        self.labels = (
            random.normal(0, 3, rows) if kind == "regression" else random.integers(0, max(2, KINDS[kind]), rows)
        )
        self.weights = random.uniform(0.2, 5, rows)

    def gradient(self, rows=slice(None), clip=None):
        """The summed loss, and its gradient for the host's arrays and then each guest's."""
        own, *guests = (inputs[rows] for inputs in self.inputs)
        embeddings = np.hstack([inputs.dense() @ layer for inputs, layer in zip(guests, self.layers, strict=True)])
        objective = Objective(self.kind, [3, 4], clip)
        found = objective.gradient(self.top, own, embeddings, self.labels[rows], self.weights[rows])
        parts = np.hsplit(found.embeddings, 2)
        return found.loss, found.top + [inputs.dense().T @ part for inputs, part in zip(guests, parts, strict=True)]

    def released(self, rows, clip):
        arrays = self.gradient(rows, clip)[1]
        return np.concatenate([one.ravel() * weight for one, weight in zip(arrays, [*EMPHASIS, 1, 1], strict=True)])


@pytest.mark.parametrize("kind", KINDS)
def test_gradients_match_finite_differences(kind):
    network, step = Pooled(kind, seed=1), 1e-7
    for array, gradient in zip(network.top.arrays + network.layers, network.gradient()[1], strict=True):
        for _ in range(4):
            direction, losses = network.random.normal(size=array.shape), []
            for move in (step, -2 * step):
                np.add(array, move * direction, out=array)
                losses.append(network.gradient()[0])
            np.add(array, step * direction, out=array)
            assert (losses[0] - losses[1]) / (2 * step) == pytest.approx(np.vdot(gradient, direction), 1e-4, 1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_clipping_shortens_each_rows_whole_gradient_to_the_bound(kind, seed):
    network = Pooled(kind, seed, scale=0.2 * (seed + 1))
    rows = np.array([network.released(slice(row, row + 1), None) for row in range(12)])
    lengths = np.linalg.norm(rows, axis=1)
    clip = float(np.median(lengths))
    expected = (rows * (clip / np.maximum(lengths, clip))[:, None]).sum(axis=0)
    np.testing.assert_allclose(network.released(slice(None), clip), expected, atol=1e-9)


def test_one_hot_products_wrap_like_dense_ones():
    random = np.random.default_rng(0)
    inputs = OneHot(random.integers(0, [3, 7], (2500, 2)).astype(np.int16), [3, 7])
    vectors = random.integers(0, 2**32, (5, 2500), np.uint32)
    assert np.array_equal(inputs.times(None, vectors, over_rows=True), vectors @ inputs.dense().astype(np.uint32))
