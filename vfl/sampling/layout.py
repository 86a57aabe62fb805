"""Where each cluster's glyph goes: t-SNE on the centres and a few hundred rows, then glyphs are pushed apart.

Exact t-SNE on so few points takes a fraction of the time that importing scikit-learn does.
"""

from dataclasses import dataclass

import numpy as np

from vfl.sampling.atlas import Atlas
from vfl.workers import one_thread_a_product

WIDTH, HEIGHT = 1.3, 1.0

_DOTS = 420
_PERPLEXITY = 30.0
_EARLY_ROUNDS, _ROUNDS = 60, 220
_EXAGGERATION = 8.0
_GAP = 0.04  # Between glyphs.
_COVERAGE = 0.38  # Of the map, by glyphs.
_LARGEST_RADIUS = 0.2
_SMALLEST = 0.35  # Of the largest radius, so that a tiny cluster can still be read and clicked.


@dataclass(frozen=True)
class Layout:
    """Places are within `WIDTH` × `HEIGHT`."""

    centres: np.ndarray
    radii: np.ndarray
    dots: np.ndarray  # The first training rows, which are a random sample.


def lay_out(atlas: Atlas) -> Layout:
    k, sizes = len(atlas.clusters), atlas.sizes.sum(axis=1)
    rows = atlas.space.points(atlas.head.iloc[:_DOTS])
    with one_thread_a_product():
        places = tsne(np.vstack([atlas.clusters.centres, rows]))
    places = 0.03 + (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(min=1e-9) * [
        WIDTH - 0.06,
        HEIGHT - 0.06,
    ]
    radii = _SMALLEST + (1 - _SMALLEST) * np.sqrt(sizes / sizes.max())
    radii *= min(_LARGEST_RADIUS, np.sqrt(_COVERAGE * WIDTH * HEIGHT / np.pi / np.square(radii).sum()))
    return Layout(*separate(places[:k], radii), places[k:])


def tsne(points: np.ndarray) -> np.ndarray:
    """Van der Maaten and Hinton's gradient descent, from the first two principal components."""
    affinities = _affinities(points.astype(np.float64)).astype(np.float32)
    places = np.random.default_rng(0).normal(scale=1e-5, size=(len(points), 2)).astype(np.float32)
    principal = _principal(points)
    places[:, : principal.shape[1]] += 1e-3 * principal / (principal.std() or 1.0)
    velocity, gains = np.zeros_like(places), np.ones_like(places)
    for number in range(_ROUNDS):
        early = number < _EARLY_ROUNDS
        closeness = np.reciprocal(1 + _squared_distances(places))
        np.fill_diagonal(closeness, 0)
        forces = (affinities * (_EXAGGERATION if early else 1.0) - closeness / closeness.sum()) * closeness
        gradient = 4 * (forces.sum(axis=1, keepdims=True) * places - forces @ places)
        gains = np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8).clip(min=0.01)
        velocity = (0.5 if early else 0.8) * velocity - len(points) / _EXAGGERATION * gains * gradient
        places += velocity
    return _principal(places)


def separate(centres: np.ndarray, radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Circles near `centres` that are inside the map and do not overlap. They shrink if they must."""
    turns = np.arange(len(centres))
    centres = centres + 1e-4 * np.column_stack([np.cos(turns), np.sin(turns)])  # Equal places have no way apart.
    while True:
        margin = radii[:, None] + _GAP
        for _ in range(200):
            centres = centres.clip(margin, np.array([WIDTH, HEIGHT]) - margin)
            offsets = centres[:, None] - centres
            apart = np.linalg.norm(offsets, axis=2)
            overlaps = (radii[:, None] + radii + _GAP - apart).clip(min=0)
            np.fill_diagonal(overlaps, 0)
            if overlaps.max() < _GAP / 4:
                return centres, radii
            centres = centres + 0.5 * (offsets * (overlaps / apart.clip(min=1e-9))[..., None]).sum(axis=1)
        radii = radii * 0.93
        centres = centres + 0.01 * np.column_stack([np.cos(turns), np.sin(turns)])


def _affinities(points: np.ndarray) -> np.ndarray:
    """Each point's bandwidth is found by bisection, so that it has `_PERPLEXITY` effective neighbours."""
    others = ~np.eye(len(points), dtype=bool)
    distances = _squared_distances(points)[others].reshape(len(points), -1)
    distances -= distances.min(axis=1, keepdims=True)
    wanted, precision = np.log(min(_PERPLEXITY, len(points) / 3)), np.zeros((len(points), 1))
    for step in 8 / 2 ** np.arange(14):
        shares = np.exp(-(distances * np.exp(precision)).clip(max=60))
        shares /= shares.sum(axis=1, keepdims=True)
        entropy = -(shares * np.log(shares)).sum(axis=1, keepdims=True)
        precision += np.where(entropy > wanted, step, -step)
    joint = np.zeros(others.shape)
    joint[others] = shares.ravel()
    symmetric: np.ndarray = ((joint + joint.T) / (2 * len(points))).clip(min=1e-12)
    return symmetric


def _squared_distances(points: np.ndarray) -> np.ndarray:
    norms = np.square(points).sum(axis=1, keepdims=True)
    ones = np.ones_like(norms)
    distances: np.ndarray = np.hstack([-2 * points, norms, ones]) @ np.hstack([points, ones, norms]).T
    np.maximum(distances, 0, out=distances)
    return distances


def _principal(points: np.ndarray) -> np.ndarray:
    vectors, values, _ = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    components: np.ndarray = vectors[:, :2] * values[:2]
    return components
