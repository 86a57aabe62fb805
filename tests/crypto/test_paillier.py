import math
import random

import numpy as np
import phe
import pytest

from vfl.crypto import packing, paillier, sums
from vfl.crypto.identity import Identity
from vfl.crypto.paillier import Ciphertexts
from vfl.crypto.randomness import Stream
from vfl.errors import MessageError


@pytest.fixture(scope="module")
def key():
    return paillier.generate_key()


def by_phe(key, ciphertexts):
    """Decrypt with a `phe` key built from the primes alone."""
    n, p = int(key.public.n), int.from_bytes(key.p)
    private = phe.PaillierPrivateKey(phe.PaillierPublicKey(n), p, n // p)
    return [private.raw_decrypt(int(ciphertext)) for ciphertext in ciphertexts]


def signed(key, values):
    n = int(key.public.n)
    return [value - n if value > n // 2 else value for value in values]


def test_primes_meet_the_conditions_of_fixed_base_encryption():
    for _ in range(3):
        key = paillier.generate_key()
        p, q = key.as_phe().p, key.as_phe().q
        assert (p % 4, q % 4, math.gcd(p - 1, q - 1), (p * q).bit_length()) == (3, 3, 2, 2048)


def test_phe_decrypts_the_fast_path(key):
    n = int(key.public.n)
    values = [0, 1, -1, n - 1, 2**2046, *(random.Random(seed).randrange(n) for seed in range(10))]
    assert by_phe(key, paillier.encrypt(key.public, values).whole(key.public)) == [value % n for value in values]


def test_the_fast_path_decrypts_and_refreshes_phe(key):
    theirs = [key.as_phe().public_key.raw_encrypt(value) for value in (0, 5, 10**300)]
    assert Ciphertexts.of(key.public, theirs).whole(key.public) == theirs
    fresh = paillier.refresh(key.public, theirs)
    assert paillier.decrypt(key, fresh) == [0, 5, 10**300]
    assert not set(fresh.whole(key.public)) & set(theirs)


def test_the_random_factor_is_the_base_to_a_fresh_1024_bit_exponent(key, monkeypatch):
    digits = random.Random(0).randbytes(128)
    monkeypatch.setattr(paillier.secrets, "token_bytes", lambda count: digits[:count])
    n = int(key.public.n)
    expected = (1 + 7 * n) * pow(int.from_bytes(key.public.base), int.from_bytes(digits, "little"), n * n) % (n * n)
    assert paillier.encrypt(key.public, [7]).whole(key.public) == [expected]


def test_equal_values_never_share_a_ciphertext(key):
    assert len(set(paillier.encrypt(key.public, [1] * 200).whole(key.public))) == 200


def test_a_short_key_is_refused():
    with pytest.raises(ValueError, match="2048 bits"):
        paillier.PublicKey((2**1023 + 1).to_bytes(256), b"\1")


@pytest.mark.parametrize("seed", range(40))
def test_packing_at_its_bounds(seed):
    rng, n = random.Random(seed), 2**2047 + 1
    value_bits = rng.randint(1, 62)
    slot_bits = value_bits + packing.MASK_BITS
    count, limit = packing.slots_per_plaintext(slot_bits), 2**value_bits - 1
    values = [rng.choice([limit, -limit, 0, rng.randint(-limit, limit)]) for _ in range(count)]
    masks = packing.slot_masks(slot_bits)
    masked = (packing.pack(values, slot_bits) + packing.pack(masks, slot_bits)) % n
    assert [a - b for a, b in zip(packing.unpack(masked, slot_bits, count), masks, strict=True)] == values
    tight = value_bits + 1
    assert packing.unpack_signed(packing.pack(values, tight) % n, tight, count, n) == values


@pytest.mark.parametrize("extreme", [min, max])
def test_the_smallest_and_largest_masks_leave_room_for_any_value(extreme, monkeypatch):
    monkeypatch.setattr(packing.secrets, "randbelow", lambda top: extreme(0, top - 1))
    mask = packing.slot_masks(20 + packing.MASK_BITS)[0]
    assert mask - (2**20 - 1) >= 0
    assert mask + 2**20 - 1 < 2 ** (20 + packing.MASK_BITS)


@pytest.mark.parametrize("seed", range(12))
def test_weighted_sums_of_numpy_integers_are_exact(key, seed):
    rng = np.random.default_rng(seed)
    rows, bits = int(rng.integers(1, 150)), int(rng.integers(1, 62))
    values = rng.integers(-(2**62), 2**62, (rows, 1))
    weights = rng.integers(-(2**bits), 2**bits, (rows, 3))
    weights[rng.random(rows) < 0.8, 1] = 3
    weights[:, 2] = 0
    results = sums.column_sums(key.public, packing.encrypt_rows(key.public, values, 64), weights, None)
    assert signed(key, by_phe(key, results)) == (values.T.astype(object) @ weights.astype(object))[0].tolist()


def test_many_successive_scalings_are_exact(key):
    (ciphertext,) = paillier.encrypt(key.public, [-3]).whole(key.public)
    for _ in range(60):
        ciphertext = sums.weighted_sum([ciphertext], [-(2**30) + 1], key.public.n**2)
    assert signed(key, by_phe(key, [ciphertext])) == [-3 * (1 - 2**30) ** 60]


def test_sums_by_bin_include_empty_bins(key):
    codes = np.array([[0]] * 50 + [[2]] * 3)
    results = sums.column_sums(key.public, paillier.encrypt(key.public, range(53)), codes, [4])
    assert by_phe(key, results) == [sum(range(50)), 0, 50 + 51 + 52, 0]


def test_a_stream_is_repeatable_only_from_its_seed():
    first = Stream(b"k" * 16)
    pieces = np.concatenate([first.draw(5), first.draw(20_000)])
    assert np.array_equal(pieces, Stream(b"k" * 16).draw(20_005))
    assert not np.intersect1d(Stream().draw(100), Stream().draw(100)).size


def test_only_the_addressee_opens_a_sealed_message():
    a, b, host = Identity(), Identity(), Identity()
    sealed = a.channel(b.public, b"job").seal(b"secret", b"first")
    assert b.channel(a.public, b"job").open(sealed, b"first") == b"secret"
    for channel, label in [
        (host.channel(a.public, b"job"), b"first"),
        (b.channel(a.public, b"other job"), b"first"),
        (b.channel(a.public, b"job"), b"second"),
    ]:
        with pytest.raises(MessageError):
            channel.open(sealed, label)
