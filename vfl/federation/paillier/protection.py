"""Aᵀ·B under Paillier.

1. The left party sends its rows, packed and encrypted (`sheets`).
2. The right party sums them, weighted by each of its columns. It adds a mask to every slot and a fresh random factor,
   and keeps the negated masks as its share.
3. The key holder decrypts for the left party, whose share is the masked result.
"""

from collections.abc import Sequence

import numpy as np

from vfl import workers
from vfl.crypto import packing, sums
from vfl.crypto.paillier import Ciphertexts, PublicKey
from vfl.federation.cross import Bins, Coupling, Operand, Pair, Share, check_operand
from vfl.federation.net import Net
from vfl.federation.paillier import sheets
from vfl.federation.paillier.coupling import EncryptedCoupling
from vfl.federation.paillier.keys import Keyring
from vfl.federation.paillier.sheets import Part, Sheet
from vfl.store.files import Vault

_ROWS_A_CALL = 12_000
_COLUMNS_A_CALL = 24


class PaillierProtection:
    def __init__(self, net: Net, vault: Vault) -> None:
        self._net = net
        self._vault = vault

    async def cross(
        self, pairs: Sequence[Pair], operands: dict[str, Operand], rows: np.ndarray, matrix: np.ndarray | Bins
    ) -> dict[Pair, Share]:
        net, vault, me = self._net, self._vault, self._net.me
        if not pairs:
            return {}
        keyring = await self._keyring()
        lefts = [left for left, right in pairs if right == me]
        rights = {right: operands[right] for left, right in pairs if left == me}
        if lefts or rights:
            check_operand(operands[me], matrix)
        for left in lefts:
            sheets.announce_holdings(net, vault, left)
        parts: list[Part] = []
        if rights:
            assert not isinstance(matrix, Bins)
            parts = await sheets.send_sheets(net, vault, keyring.key_of(me), operands[me], rights, rows, matrix)
        shares = {}
        for left in lefts:
            results, masks = [], []
            for part, ciphertexts in (received := await sheets.receive_sheets(net, vault, left)):
                encrypted = _multiply(keyring.key_of(left), part.sheet, ciphertexts, rows, matrix, operands[me].width)
                masked, used = _mask(keyring.key_of(left), part.sheet, encrypted)
                results.append(masked)
                masks += used
            keyring.send_to_be_read(left, Ciphertexts.join(results))
            shares[left, me] = Share(-_read_slots([part for part, _ in received], masks, operands[me].width))
        for right, plaintexts in (await keyring.read(list(rights))).items():
            shares[me, right] = Share(_read_slots(parts, plaintexts, operands[right].width))
        return shares

    async def couple(self, shares: dict[Pair, Share], widths: dict[str, int], hidden: int) -> Coupling:
        return await EncryptedCoupling.prepare(self._net, await self._keyring(), shares, widths, hidden)

    async def _keyring(self) -> Keyring:
        if "keyring" not in self._net.memory:
            self._net.memory["keyring"] = await Keyring.agree(self._net, self._vault)
        keyring: Keyring = self._net.memory["keyring"]
        return keyring


def _multiply(
    key: PublicKey, sheet: Sheet, ciphertexts: Ciphertexts, rows: np.ndarray, matrix: np.ndarray | Bins, width: int
) -> list[int]:
    """`depth` × `width` results. Result (d, j) sums the rows at depth d of their ciphertexts, weighted by column j."""
    lines, depths = np.divmod(np.searchsorted(sheet.rows, rows), sheet.depth)
    values, sizes = (matrix.codes, list(matrix.sizes)) if isinstance(matrix, Bins) else (matrix, None)
    n_columns = values.shape[1]
    step = min(_COLUMNS_A_CALL, -(-n_columns // workers.count()))
    offsets = np.cumsum([0, *(sizes or [1] * n_columns)])
    tasks = [
        (depth, members[start : start + _ROWS_A_CALL], slice(first, first + step))
        for depth in range(sheet.depth)
        for members in [np.flatnonzero(depths == depth)]
        for start in range(0, len(members), _ROWS_A_CALL)
        for first in range(0, n_columns, step)
    ]
    calls = (
        (key, ciphertexts[lines[block]], values[block, columns], sizes and sizes[columns])
        for _, block, columns in tasks
    )
    results, square = [1] * (sheet.depth * width), key.n**2
    for (depth, _, columns), partial in zip(tasks, workers.in_processes(sums.column_sums, calls), strict=True):
        for index, ciphertext in enumerate(partial, start=depth * width + offsets[columns.start]):
            results[index] = results[index] * ciphertext % square
    return results


def _mask(key: PublicKey, sheet: Sheet, results: list[int]) -> tuple[Ciphertexts, list[int]]:
    size = sheet.results_per_ciphertext
    groups = [results[start : start + size] for start in range(0, len(results), size)]
    masks = [packing.pack(packing.slot_masks(sheet.slot_bits), sheet.slot_bits) for _ in groups]
    calls = ((key, group, sheet.stride * sheet.slot_bits, mask) for group, mask in zip(groups, masks, strict=True))
    return Ciphertexts.join(workers.in_processes(sums.stack_and_mask, calls)), masks


def _read_slots(parts: list[Part], plaintexts: list[int], width: int) -> np.ndarray:
    """Pick the cross product out of packed results, or out of their masks. The other slots pair unrelated rows."""
    product = np.zeros((sum(len(part.columns) for part in parts), width), object)
    remaining = iter(plaintexts)
    for part in parts:
        sheet, count = part.sheet, part.sheet.depth * width
        size = sheet.results_per_ciphertext
        slots = [packing.unpack(next(remaining), sheet.slot_bits, size * sheet.stride) for _ in range(0, count, size)]
        grid = np.array(slots, object).reshape(-1, sheet.stride)[:count]
        grid = grid.reshape(sheet.depth, width, sheet.depth, sheet.width)
        product[part.columns] = np.trace(grid, axis1=0, axis2=2).T[part.places]
    return product
