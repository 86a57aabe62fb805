"""Arithmetic between the two holders of shares.

Every operation has one form: open the input under a fresh uniform mask, then combine that public value with the
dealer's shares of something derived from the mask. Nothing else is ever opened here.
"""

from collections.abc import Callable
from functools import cache
from typing import cast

import numpy as np

from vfl.crypto import recipes, waves
from vfl.crypto.recipes import DIGIT_BITS, AnyRecipe, Masks, Width
from vfl.crypto.ring import Shared, SharedBits, fixed, ring_for, width_of
from vfl.crypto.waves import FRACTION, REACH
from vfl.federation.messages import HOST
from vfl.federation.net import Net
from vfl.federation.shares.arithmetic import Arithmetic
from vfl.federation.shares.dealer import Dealings
from vfl.federation.shares.federated import FederatedArithmetic
from vfl.federation.shares.messages import UnderMask, receive_masked

_EQUAL = 0b01  # How a mask's digit compares with an opened one: bit 0 is "at least", and bit 1 is "greater".
_SCORE_BITS = 18


async def arithmetic_for(net: Net) -> Arithmetic:
    """This party's arithmetic for the job: on shares or, with no guests, in plain."""
    if not net.roster.guests:
        return Arithmetic(net)
    if "arithmetic" not in net.memory:
        role = HolderArithmetic if net.me in net.roster.parties[:2] else FederatedArithmetic
        net.memory["arithmetic"] = role(net, await Dealings.of(net))
        await net.memory["arithmetic"].agree_streams()
    arithmetic: Arithmetic = net.memory["arithmetic"]
    return arithmetic


class HolderArithmetic(FederatedArithmetic):
    async def multiply(self, left: Shared, right: Shared) -> Shared:
        recipe = recipes.Triple(left.shape, right.shape)
        (_, b), (d, e), ab = await self._open(recipe, (left.values, np.add), (right.values, np.add))
        # With d = x + a and e = y + b: x·y = x·e − d·b + a·b.
        return Shared(left.values * e - d * b + ab)

    async def both(self, left: SharedBits, right: SharedBits) -> SharedBits:
        recipe = recipes.BitTriple(left.shape)
        (_, b), (d, e), ab = await self._open(recipe, (left.values, np.bitwise_xor), (right.values, np.bitwise_xor))
        return SharedBits((left.values & e) ^ (d & b) ^ ab)

    async def truncate(self, x: Shared, bits: int) -> Shared:
        width = width_of(x.values.dtype)
        # The offset clears the top bit of x. Then x + r wrapped exactly when r has that bit and the sum does not.
        offset = (1 << width - 2) * self.net.is_host
        recipe = recipes.Truncation(x.shape, cast(Width, width), bits)
        _, [opened], (high, top) = await self._open(recipe, (x.values + offset, np.add))
        result = top * ((~opened >> width - 1).astype(np.uint64) << width - bits) - high
        if self.net.is_host:
            result += (opened >> bits).astype(np.uint64) - (offset >> bits)
        return Shared(result)

    async def bit(self, x: Shared, position: int) -> SharedBits:
        digits = max(1, -(-position // DIGIT_BITS))
        top = DIGIT_BITS * digits
        ring = ring_for(top + 1)
        recipe = recipes.Comparison(x.values.size, digits, cast(Width, width_of(ring)))
        _, [opened], words = await self._open(recipe, (x.values.ravel().astype(ring) << top - position, np.add))
        # x = opened − r, so its bit is theirs, flipped if the digits below it borrow: if r's exceed the opened ones.
        places = recipes.digits_of(opened.astype(np.uint64, copy=False), digits)
        orders = (((words << 1) | int(self.net.is_host)) >> places).astype(np.uint8) & 3
        while len(orders) > 1:
            padding = np.full((-len(orders) % 3, orders.shape[1]), _EQUAL * self.net.is_host, np.uint8)
            orders = np.concatenate([orders, padding])
            orders = await self._look_up(orders[0::3] | orders[1::3] << 2 | orders[2::3] << 4, _first_difference)
        bits = (orders[0] >> 1) ^ (words[0] >> 63).astype(np.uint8)
        if self.net.is_host:
            bits ^= (opened >> top).astype(np.uint8) & 1
        return SharedBits(bits.reshape(x.shape))

    async def every(self, bits: SharedBits) -> SharedBits:
        if len(bits) == 1:
            return bits[0]
        index = np.full(bits.shape[1:], (64 - (1 << len(bits))) * self.net.is_host, np.uint8)
        for place, row in enumerate(bits.values):
            index |= (row & 1) << place
        return SharedBits(await self._look_up(index, _all_set))

    async def select(self, bits: SharedBits, layers: Shared) -> Shared:
        values = layers.values
        recipe = recipes.Selection(bits.shape, len(values), values.shape[1:], cast(Width, width_of(values.dtype)))
        _, (packed, masked), dealt = await self._open(
            recipe, (np.packbits(bits.values & 1), np.bitwise_xor), (values, np.add)
        )
        # The bit is ρ, or 1 − ρ where the opened bit is set; and ρ·v = ρ·(v + m) − ρ·m.
        result = dealt[0] * masked
        result -= dealt[1:]
        change = values - result
        change -= result
        change *= np.unpackbits(packed, count=bits.values.size).reshape(bits.shape)
        result += change
        return Shared(result)

    async def logistic(self, x: Shared) -> tuple[Shared, Shared]:
        reach = self.from_host([REACH << FRACTION])
        excess = Shared.stack([x - reach, -x - reach]).reshape(2, -1)
        # Dropping the fraction of each share may lose a carry, so the clamp leaves |x| ≤ REACH + 1.
        within = await self.bit(Shared(excess.values >> FRACTION), _SCORE_BITS)
        above, below = (await self.select(self.negate(within), excess[None])).values[0]
        clamped = x.values.ravel() - above + below
        phases = (clamped * waves.PHASE_PER_UNIT >> 32).astype(np.uint32)
        _, [opened], dealt = await self._open(recipes.Waves(len(phases)), (phases, np.add))
        sums = waves.series(opened, dealt)
        sums[1] += clamped << waves.SERIES_BITS - FRACTION - 1
        offsets = self.from_host(fixed([[0.5], [waves.softplus_offset()]], waves.SERIES_BITS))
        result = await self.truncate(Shared(sums) + offsets, waves.SERIES_BITS - FRACTION)
        return result[0].reshape(*x.shape), (result[1] + Shared(above)).reshape(*x.shape)

    async def _look_up(self, index: np.ndarray, function: Callable[[int], int]) -> np.ndarray:
        """Parts of function(index), for a six-bit index that is the exclusive or of the parties' parts."""
        _, [opened], words = await self._open(recipes.Lookup(index.shape), (index, np.bitwise_xor))
        result = np.zeros(index.shape, np.uint8)
        for place, table in enumerate(_tables(function)):
            result |= (np.bitwise_count(words & table.take(opened)) & 1) << place
        return result

    async def _open(
        self, recipe: AnyRecipe, *inputs: tuple[np.ndarray, np.ufunc]
    ) -> tuple[Masks, list[np.ndarray], np.ndarray]:
        """Mask and open each input. Return this party's masks, the opened values and its share of the deal."""
        peer = self.second if self.net.is_host else HOST
        masks = self.dealings.order(self.second, recipe)
        mine = [combine(values, mask) for (values, combine), mask in zip(inputs, masks, strict=True)]
        self.net.send(peer, UnderMask(mine))
        theirs = await receive_masked(self.net, peer, *[part.shape for part in mine])
        opened = [combine(a, b, out=a) for (_, combine), a, b in zip(inputs, mine, theirs, strict=True)]
        return masks, opened, await self.dealings.collect(recipe)


def _first_difference(orders: int) -> int:
    """The order of three digits together is that of the highest unequal one."""
    return next((order for order in (orders >> 4, orders >> 2 & 3) if order != _EQUAL), orders & 3)


def _all_set(bits: int) -> int:
    return int(bits == 63)


@cache
def _tables(function: Callable[[int], int]) -> list[np.ndarray]:
    """For each bit of the result and each opened byte, a word whose bit r is the answer if the mask is r."""
    masks = np.arange(64, dtype=np.uint64)
    answers = np.array([function(index) for index in range(64)], np.uint64)
    grid = answers[(np.arange(256, dtype=np.uint64)[:, None] ^ masks) & 63]
    return [((grid >> place & 1) << masks).sum(axis=1) for place in range(int(answers.max()).bit_length())]
