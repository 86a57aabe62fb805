"""The validation split."""

import hashlib

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_REGRESSION_STRATA = 10


def keyed_tags(digests: np.ndarray, key: bytes) -> np.ndarray:
    """A pseudo-random 128-bit tag for each id digest, as uint64 pairs."""
    cipher = Cipher(algorithms.AES(key), modes.ECB()).encryptor()  # noqa: S305 - one block each: a keyed permutation.
    return np.frombuffer(cipher.update(digests.tobytes()), np.uint64).reshape(-1, 2)


def training_mask(digests: np.ndarray, labels: np.ndarray, validation_share: float, *, classes: bool) -> np.ndarray:
    """A stratified split that depends only on the ids and labels. The rows must be in digest order.

    Guests know the ids and see the split. Were its order public, the place where each class is cut would show labels,
    so the order is keyed by all the labels together.
    """
    strata = labels if classes else np.digitize(labels, np.quantile(labels, np.linspace(0, 1, _REGRESSION_STRATA)))
    # Numbered by first appearance, so that the choice of the positive class does not move the split.
    _, first, inverse = np.unique(strata, return_index=True, return_inverse=True)
    groups = first[inverse].astype(np.int64)
    key = hashlib.sha256(digests.tobytes() + (groups if classes else labels).tobytes()).digest()
    order = np.lexsort((keyed_tags(digests, key)[:, 0], groups))
    # Evenly spaced picks along the sorted rows give every class the same share, to within one row.
    picks = np.diff(np.floor(np.arange(len(order) + 1) * validation_share + 0.5)) > 0
    training = np.ones(len(order), bool)
    training[order[picks]] = False
    return training
