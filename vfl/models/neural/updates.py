"""From the host's derivatives to each party's update: fixed point, the secure cross product, and the noise.

The cross product leaves a guest's gradient as two random shares. The host adds the noise to its own share before
sending it, so the only number that the guest can ever open is the noised sum.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from vfl.crypto.ring import signed
from vfl.errors import InputError, MessageError
from vfl.federation.messages import HOST, Message, Release
from vfl.federation.net import Net
from vfl.federation.shares.masked import MaskedMatrix, mask_once
from vfl.models.neural.accounting import MOST_DEVIATIONS, gaussian
from vfl.models.neural.inputs import OneHot
from vfl.models.neural.layers import EMPHASIS, GUEST_UNITS

_RING = np.uint32
_LARGEST_SUM = 2**31 - 1
_FLOAT_ALLOWANCE = 0.005  # For single-precision error in rows' lengths and in the host's own sums.


class Update(Message, frozen=True):
    """The host's share of a guest's summed gradient, and the value of 1 in that sum."""

    share: np.ndarray
    unit: float


class NoisedUpdate(Update, frozen=True):
    release: ClassVar[Release] = Release.NOISED


class ExactUpdate(Update, frozen=True):
    release: ClassVar[Release] = Release.GRADIENTS


@dataclass(frozen=True)
class Mechanism:
    """The Gaussian mechanism on a grid of integers. It depends on sizes alone."""

    unit: float
    deviation: float  # In units.

    @classmethod
    def make(cls, clip: float, multiplier: float, batch_rows: int, host_weights: int) -> "Mechanism":
        # One row moves the rounded sums by at most `reach` units, so replacing it moves them by twice that.
        reach = _LARGEST_SUM / (batch_rows + 2 * multiplier * MOST_DEVIATIONS)
        # Guests' rows are rounded toward zero, which only shortens them. The host rounds each of its sums once.
        clip_in_units = reach * (1 - _FLOAT_ALLOWANCE) - math.sqrt(host_weights) / 2
        assert clip_in_units > 0
        return cls(clip / clip_in_units, 2 * multiplier * reach)

    def noised(self, sums: list[np.ndarray]) -> list[np.ndarray]:
        """The host's own gradients. They need noise too, since they shape later updates and every prediction."""
        return [
            (np.rint(total * emphasis / self.unit) + gaussian(total.shape, self.deviation)) * self.unit / emphasis
            for total, emphasis in zip(sums, EMPHASIS, strict=True)
        ]


async def mask_inputs(net: Net, widths: dict[str, int], inputs: OneHot) -> dict[str, MaskedMatrix]:
    """Every party passes its own rows of a batch. The host keeps each guest's, under a mask."""
    return {
        guest: await mask_once(net, guest, HOST, (widths[guest], len(inputs)), inputs, _RING)
        for guest in net.roster.guests
    }


async def send_updates(
    net: Net, matrices: dict[str, MaskedMatrix], derivatives: np.ndarray, mechanism: Mechanism | None
) -> None:
    """`derivatives` is guests × units × rows, and is overwritten. Guests take turns, which bounds the host's memory."""
    for (guest, matrix), own in zip(matrices.items(), derivatives, strict=True):
        unit = mechanism.unit if mechanism else _finest_unit(own)
        own[...] *= 1 / unit
        integers = (own if mechanism else np.rint(own, out=own)).astype(np.int32)
        share = (await matrix.times(integers.view(_RING))).values
        if mechanism:
            net.send(guest, NoisedUpdate(share + gaussian(share.shape, mechanism.deviation).astype(_RING), unit))
        else:
            net.send(guest, ExactUpdate(share, unit))


async def receive_update(net: Net, matrix: MaskedMatrix, *, noisy: bool) -> np.ndarray:
    """The guest's gradient, bins × units, summed over the batch."""
    share = (await matrix.times(GUEST_UNITS)).values
    update: Update = await net.receive(HOST, NoisedUpdate if noisy else ExactUpdate)
    if (update.share.shape, update.share.dtype) != (share.shape, share.dtype):
        raise MessageError("The host sent an update of the wrong shape.")
    gradient: np.ndarray = signed(share + update.share).T * update.unit
    return gradient


def _finest_unit(derivatives: np.ndarray) -> float:
    """Without clipping, the unit follows the data: a power of two at which no sum over rows can wrap."""
    largest = float(np.abs(derivatives).sum(axis=1).max())
    if not math.isfinite(largest):
        raise InputError("Training diverged. Lower the learning rate, or leave it unset.")
    return math.ldexp(1.0, math.frexp(max(largest, 1e-9))[1] - 30)
