import numpy as np
import pytest

from tests.helpers import run_everywhere, wiretap
from vfl.federation.cross import Bins, Operand, all_pairs, check_operand, open_at_host
from vfl.federation.paillier import sheets
from vfl.federation.protections import protection_for


def cross(folder, matrices, bits, rows=None, collaborator=True):
    order = list(matrices)
    dense = {party: m.dense() if isinstance(m, Bins) else m for party, m in matrices.items()}
    operands = {party: Operand(matrix.shape[1], bits) for party, matrix in dense.items()}
    rows = np.arange(len(dense["host"])) if rows is None else rows

    async def side(net, vault):
        shares = await protection_for("paillier", net, vault).cross(all_pairs(order), operands, rows, matrices[net.me])
        return await open_at_host(net, all_pairs(order), shares)

    opened = run_everywhere(folder, [party for party in order if party != "host"], side, collaborator)["host"]
    assert list(opened) == all_pairs(order)
    for (left, right), product in opened.items():
        assert np.array_equal(product, dense[left].T.astype(np.int64) @ dense[right])


@pytest.mark.parametrize("seed", range(6))
def test_cross_products_are_exact_at_their_bounds(tmp_path, seed):
    rng = np.random.default_rng(seed)
    bits, rows = int(rng.integers(1, 24)), int(rng.choice([1, 63, 511]))
    limit = 2**bits - 1
    matrices = {
        str(p): rng.choice([-limit, limit, 1], (rows, rng.integers(1, 5))) for p in rng.permutation(["host", "a", "b"])
    }
    for matrix in matrices.values():
        matrix[:, 0] = rng.choice([-limit, limit])
    cross(tmp_path, matrices, bits, collaborator=seed % 2 == 0)


def test_more_columns_and_rows_than_one_ciphertext_or_message_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "_CIPHERTEXTS_A_MESSAGE", 16)
    rng = np.random.default_rng(0)
    cross(tmp_path, {"a": rng.integers(-127, 128, (70, 40)), "host": rng.integers(-127, 128, (70, 2))}, 7)


def test_bins(tmp_path):
    rng = np.random.default_rng(0)
    bins = Bins(rng.integers(0, 3, (900, 4)), [3, 5, 3, 4])
    cross(tmp_path, {"host": rng.integers(0, 2, (900, 1)), "a": bins}, 1)


def test_only_new_columns_are_encrypted_again(tmp_path):
    rng = np.random.default_rng(0)
    guest, host = rng.integers(-99, 99, (80, 6)), rng.integers(-99, 99, (80, 2))

    def widths_sent(matrix, rows):
        with wiretap() as heard:
            cross(tmp_path, {"a": matrix[rows], "host": host[rows]}, 7, rows)
        (layout,) = [message for _, _, message in heard if isinstance(message, sheets.Layout)]
        return [len(part.columns) for part in layout.parts], sum(isinstance(m, sheets.EncryptedRows) for *_, m in heard)

    assert widths_sent(guest[:, :5], np.arange(80)) == ([5], 1)
    assert widths_sent(guest[:, [3, 1]], np.arange(0, 80, 3)) == ([2], 0)
    assert widths_sent(guest, np.arange(80)) == ([5, 1], 1)


@pytest.mark.parametrize("collaborator", [True, False])
def test_a_round_gives_each_party_the_others_terms(tmp_path, collaborator):
    rng = np.random.default_rng(1)
    widths = {"a": 2, "b": 34, "host": 3}
    matrices = {party: rng.integers(-127, 128, (20, width)) for party, width in widths.items()}
    vectors = {party: rng.integers(-(2**36), 2**36, (width, 2)) for party, width in widths.items()}

    async def side(net, vault):
        protection = protection_for("paillier", net, vault)
        operands = {party: Operand(width, 7) for party, width in widths.items()}
        shares = await protection.cross(all_pairs(list(widths)), operands, np.arange(20), matrices[net.me])
        return await (await protection.couple(shares, widths, 1)).times(vectors[net.me])

    for party, result in run_everywhere(tmp_path, ["a", "b"], side, collaborator).items():
        expected = sum(matrices[party].T @ matrices[other] @ vectors[other] for other in widths if other != party)
        assert np.array_equal(result, expected[:2] if party == "host" else expected)


def test_a_value_past_its_bound_is_stopped():
    check_operand(Operand(1, 7), np.array([[-127]]))
    with pytest.raises(ValueError, match="does not fit"):
        check_operand(Operand(1, 7), np.array([[-128]]))
