"""What parties that compute on shares send each other. Only an `Opened` discloses anything."""

from typing import ClassVar

import numpy as np

from vfl.errors import MessageError
from vfl.federation.messages import Message, Release
from vfl.federation.net import Net


class UnderMask(Message, frozen=True):
    release: ClassVar[Release] = Release.MASKED
    arrays: list[np.ndarray]


class NextBlock(Message, frozen=True):
    """The host's call for more rows, which keeps a party that only sends from running ahead."""

    release: ClassVar[Release] = Release.SETTINGS


class Decision(Message, frozen=True):
    release: ClassVar[Release] = Release.SETTINGS
    value: int | None


class Opened(Message, frozen=True):
    """A share, sent to the one party that may learn the value."""

    values: np.ndarray


class OpenedTotals(Opened, frozen=True):
    release: ClassVar[Release] = Release.LOSS


class OpenedGradient(Opened, frozen=True):
    release: ClassVar[Release] = Release.GRADIENTS


class OpenedSplit(Opened, frozen=True):
    release: ClassVar[Release] = Release.SPLITS


class OpenedScores(Opened, frozen=True):
    release: ClassVar[Release] = Release.SCORES


async def receive_masked(net: Net, sender: str, *shapes: tuple[int, ...]) -> list[np.ndarray]:
    """NumPy would broadcast an array of the wrong shape into a wrong result, so shapes are checked."""
    arrays = (await net.receive(sender, UnderMask)).arrays
    if tuple(array.shape for array in arrays) != shapes:
        raise MessageError(f"'{sender}' sent masked numbers of the wrong shape.")
    return arrays
