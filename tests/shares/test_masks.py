"""What a party receives, and what it can add up from that, looks uniform; until any one mask is removed.

Fixed-point numbers and bits are far from uniform in their ring, so an unmasked one stands out.
"""

from collections import defaultdict

import numpy as np
import pytest
from scipy.stats import binom, chisquare

from tests.helpers import load_project, make_tables, run_everywhere, wiretap
from vfl.crypto import recipes
from vfl.crypto.randomness import Stream
from vfl.errors import InputError, PartyError
from vfl.federation.messages import COLLABORATOR, Release
from vfl.federation.shares import federated, protection
from vfl.federation.shares.dealer import Corrections, Deal, Dealings
from vfl.federation.shares.holders import HolderArithmetic
from vfl.federation.shares.messages import UnderMask

CHANCE = 1e-9  # Of a false alarm, for each array that is judged.


class NoMask:
    def __init__(self, seed=None):
        pass

    def draw(self, shape, dtype=np.uint64):
        return np.zeros(shape, dtype)


@pytest.fixture
def views(tmp_path, monkeypatch):
    """Trains and scores both models. Returns every masked array that anyone saw, by kind."""
    host, guests = make_tables(300, (3, 3, 3))
    project = load_project(tmp_path, host, guests)
    opening = HolderArithmetic._open

    def train():
        seen = defaultdict(list)

        async def open_and_keep(arithmetic, recipe, *inputs):
            masks, opened, dealt = await opening(arithmetic, recipe, *inputs)
            if arithmetic.net.is_host:
                for place, values in enumerate(opened):
                    seen[f"opened {type(recipe).__name__} {place}"].append(values.copy())
            return masks, opened, dealt

        monkeypatch.setattr(HolderArithmetic, "_open", open_and_keep)
        with wiretap() as heard:
            project.train(protection="shares", iterations=2)
            project.train(model="boosting", iterations=2, depth=2)
        for sender, receiver, message in heard:
            if isinstance(message, UnderMask | Corrections):
                seen[f"{sender} to {receiver}"].extend(message.arrays)
        return seen, heard

    return train


def uneven(seen):
    """The kinds with an array whose bits are lopsided, or whose bytes together fail a chi-square test."""
    found = set()
    for kind, arrays in seen.items():
        each = [np.ascontiguousarray(array).view(np.uint8).ravel() for array in arrays if array.size]
        ones, bits = np.array([(np.bitwise_count(data).sum(), 8 * len(data)) for data in each], np.int64).T
        lopsided = binom.cdf(np.minimum(ones, bits - ones), bits, 0.5).min() < CHANCE
        if lopsided or chisquare(np.bincount(np.concatenate(each), minlength=256)).pvalue < CHANCE:
            found.add(kind)
    return found


def test_everything_masked_is_uniform_and_the_collaborator_gets_no_array(views):
    seen, heard = views()
    assert len(seen) >= 15
    assert not uneven(seen)
    requests = [message for _, receiver, message in heard if receiver == COLLABORATOR]
    assert {message.release for message in requests if "shares" in type(message).__module__} == {Release.SETTINGS}
    assert {type(m).__name__ for m in requests if "shares" in type(m).__module__} == {"Enrol", "Deal", "DealCross"}


@pytest.mark.parametrize(
    "recipe", ["Triple", "BitTriple", "Truncation", "Comparison", "Lookup", "Selection", "Waves", "MatrixProduct"]
)
def test_it_notices_when_an_operation_loses_its_mask(views, monkeypatch, recipe):
    masks = getattr(recipes, recipe).masks
    monkeypatch.setattr(getattr(recipes, recipe), "masks", lambda self, _, first: masks(self, NoMask(), first=first))
    found = uneven(views()[0])
    assert f"opened {recipe} 0" in found if recipe != "MatrixProduct" else found


@pytest.mark.parametrize("where", ["matrix", "cross product", "other guests"])
def test_it_notices_when_an_input_loses_its_mask(views, monkeypatch, where):
    if where == "matrix":
        mask = recipes.Layout.mask
        monkeypatch.setattr(recipes.Layout, "mask", lambda *arguments: 0 * mask(*arguments))
    else:
        monkeypatch.setattr(protection if where == "cross product" else federated, "Stream", NoMask)
    assert "b to host" in uneven(views()[0])


def repeated_words(draws):
    words = np.concatenate([draw.ravel() for draw in draws if draw.dtype == np.uint64])
    return len(words) - len(np.unique(words))


def test_no_mask_is_used_twice(views, monkeypatch):
    """A matrix's mask is drawn again only by the dealer, to multiply by it."""
    drawn, draw, serve, dealing = defaultdict(list), Stream.draw, {}, []

    def draw_and_keep(stream, shape, dtype=np.uint64):
        values = draw(stream, shape, dtype)
        if not dealing:
            data = values.reshape(-1).view(np.uint8)
            drawn[stream].append(data[: len(data) // 8 * 8].view(np.uint64).copy())
        return values

    for service in (Deal, protection.DealCross):
        serve[service] = service.serve

        async def serve_unseen(request, *arguments):
            dealing.append(request)
            await serve[type(request)](request, *arguments)
            dealing.pop()

        monkeypatch.setattr(service, "serve", serve_unseen)
    monkeypatch.setattr(Stream, "draw", draw_and_keep)
    # The second holder and another party draw their common stream once each.
    monkeypatch.setattr(federated, "Stream", type("Common", (Stream,), {"draw": draw}))
    seen, _ = views()
    assert sum(map(len, drawn.values())) > 500
    assert repeated_words([words for draws in drawn.values() for words in draws]) == 0
    assert repeated_words([array for kind, arrays in seen.items() if "opened" in kind for array in arrays]) == 0


@pytest.mark.parametrize(
    ("guest", "recipe", "error"),
    [
        ("a", recipes.Waves(2**30), InputError),
        ("a", recipes.Triple((2,), (3,)), PartyError),
        ("nobody", recipes.Waves(1), PartyError),
    ],
)
def test_the_dealer_refuses_orders_that_are_too_large_or_make_no_sense(tmp_path, guest, recipe, error):
    async def side(net, vault):
        await Dealings.of(net)
        if net.is_host:
            net.send(COLLABORATOR, Deal([(guest, recipe)]))
            await net.receive(COLLABORATOR, Corrections)

    with pytest.raises(error, match="refused"):
        run_everywhere(tmp_path, ["a"], side)
