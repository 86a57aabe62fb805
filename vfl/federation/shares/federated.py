"""Getting values into and out of shares. The host and the first guest hold them; other guests give and receive.

Those other guests run the same model code on zeros, which keeps their calls in step and tells them nothing.
"""

from collections.abc import Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from vfl.crypto.randomness import Stream, new_seed
from vfl.crypto.ring import Ring, Shared, SharedBits, signed
from vfl.errors import MessageError
from vfl.federation.messages import HOST
from vfl.federation.net import Net
from vfl.federation.shares.arithmetic import Arithmetic, JointMatrix
from vfl.federation.shares.dealer import Dealings, MaskSeed
from vfl.federation.shares.masked import MaskedMatrix, OwnMatrix, mask_once
from vfl.federation.shares.messages import Decision, NextBlock, Opened, UnderMask, receive_masked


class FederatedArithmetic(Arithmetic):
    def __init__(self, net: Net, dealings: Dealings) -> None:
        super().__init__(net)
        self.dealings = dealings
        self.second, *self.onlookers = net.roster.guests
        self.holds = net.me in (HOST, self.second)
        self._common: dict[str, Stream] = {}  # Streams that the second holder has in common with each other party.

    async def agree_streams(self) -> None:
        if not self.onlookers:
            return
        if self.net.me == self.second:
            for party in self.net.others:
                seed = new_seed()
                self.net.send(party, MaskSeed(seed))
                self._common[party] = Stream(seed)
        else:
            self._common[self.net.me] = Stream((await self.net.receive(self.second, MaskSeed)).seed)

    async def pool(self, own: np.ndarray) -> Shared:
        return Shared(await self._gather(own, np.add, np.subtract))

    async def pool_bits(self, own: np.ndarray) -> SharedBits:
        return SharedBits(await self._gather(own, np.bitwise_xor, np.bitwise_xor))

    async def reveal(self, values: Mapping[str, Shared], kind: type[Opened]) -> np.ndarray | None:
        me = self.net.me
        for party, share in values.items():
            if self.holds and party != me:
                self.net.send(party, kind(share.values))
        if me not in values:
            return None
        total = values[me].values if self.holds else np.zeros_like(values[me].values)
        for holder in (HOST, self.second):
            if holder != me:
                part = (await self.net.receive(holder, kind)).values
                if (part.shape, part.dtype) != (total.shape, total.dtype):
                    raise MessageError(f"'{holder}' opened a share of the wrong shape.")
                total = total + part
        return signed(total)

    async def announce(self, decision: int | None) -> int | None:
        if not self.net.is_host:
            return (await self.net.receive(HOST, Decision)).value
        self.net.broadcast(Decision(decision))
        return decision

    async def matrix(self, columns: Mapping[str, int], n_rows: int, own: OwnMatrix, ring: Ring) -> JointMatrix:
        parts = [
            await mask_once(self.net, owner, self.second if owner == HOST else HOST, (count, n_rows), own, ring)
            for owner, count in columns.items()
        ]
        return _MaskedMatrices(self, parts)

    def routine(self, name: Hashable) -> AbstractContextManager[None]:
        return self.dealings.routine(name)

    async def keep_pace(self) -> None:
        if self.net.is_host:
            for guest in self.onlookers:
                self.net.send(guest, NextBlock())
        elif not self.holds:
            await self.net.receive(HOST, NextBlock)

    async def hand_over(self, x: Shared, guest: str) -> Shared:
        """The same value, shared afresh between the host and a guest that holds no shares."""
        if self.net.me == guest:
            return Shared((await receive_masked(self.net, self.second, x.shape))[0])
        if self.holds:
            mask = self._common[HOST].draw(x.shape, x.values.dtype.type)
            if self.net.is_host:
                return Shared(x.values + mask)
            self.net.send(guest, UnderMask([x.values - mask]))
        return x

    async def _gather(self, own: np.ndarray, add: np.ufunc, subtract: np.ufunc) -> np.ndarray:
        if not self.holds:
            mask = self._common[self.net.me].draw(own.shape, own.dtype.type)
            self.net.send(HOST, UnderMask([subtract(own, mask)]))
            return np.zeros_like(own)
        for guest in self.onlookers:
            if self.net.is_host:
                own = add(own, (await receive_masked(self.net, guest, own.shape))[0])
            else:
                own = add(own, self._common[guest].draw(own.shape, own.dtype.type))
        return own


@dataclass(frozen=True)
class _MaskedMatrices:
    arithmetic: FederatedArithmetic
    parts: list[MaskedMatrix]

    async def times(self, vectors: Shared, *, over_rows: bool) -> Shared:
        arithmetic, begun, end = self.arithmetic, [], 0
        for part in self.parts:
            columns = slice(end, end := end + part.layout.columns)
            share = vectors if over_rows else vectors[:, columns]
            if part.owner in arithmetic.onlookers:
                share = await arithmetic.hand_over(share, part.owner)
            if arithmetic.net.me in (part.owner, part.keeper):
                begun.append((columns if over_rows else slice(None), part.start(share, over_rows)))
        total = np.zeros((len(vectors), end if over_rows else self.parts[0].layout.rows), vectors.values.dtype)
        for place, product in begun:
            total[:, place] += (await product.finish()).values
        return await arithmetic.pool(total)
