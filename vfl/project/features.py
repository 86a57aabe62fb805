"""The features step: what each column is worth, which ones repeat each other, and which ones train.

Every figure is computed once for a data set and kept in the project, so changing the selection computes nothing.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar, get_args

from msgspec.structs import replace

from vfl import workers
from vfl.data.cells import counted
from vfl.errors import InputError
from vfl.features.importance import LABEL_BANDS, HostFeature, rate_host
from vfl.features.offer import RankColumns
from vfl.features.products import estimate_products
from vfl.features.redundancy import Correlate, Redundancy, sample_size
from vfl.features.suggestion import advise
from vfl.features.survey import Tallies
from vfl.features.worth import GuestFeature, rate_guest
from vfl.federation.cohort import SURVEY_ROWS
from vfl.federation.cross import ProtectionName
from vfl.federation.joining import PartyProfile
from vfl.federation.messages import HOST
from vfl.federation.policy import GuestPolicy, strictest
from vfl.progress import report
from vfl.project.base import HostData, Workspace
from vfl.project.state import Dataset, Selection

T = TypeVar("T")

_IMPORTANCE, _WORTH, _REDUNDANCY, _OFFERS = "importance", "worth", "redundancy", "offers"


@dataclass(frozen=True)
class FeatureReport:
    host: list[HostFeature]  # Best first.
    guests: list[GuestFeature]  # Guest by guest, best first.
    measure: str  # What `iv` holds for this kind of label.
    redundancy: Redundancy
    selection: Selection
    notes: list[str]

    @property
    def leaks(self) -> set[tuple[str, str]]:
        own = {(HOST, feature.name) for feature in self.host if feature.leak}
        return own | {(feature.guest, feature.id) for feature in self.guests if feature.leak}


@dataclass(frozen=True)
class Suggestion:
    selection: Selection
    left_out: dict[tuple[str, str], str]  # The reason, by party and id.


class FeaturesStep(Workspace):
    def features(
        self, *, top: int | None = None, guest_top: int | None = None, protection: ProtectionName | None = None
    ) -> FeatureReport:
        """Rate every column. `top` selects the host's best ones, and `guest_top` the best ones of each guest.

        By default information value runs under Paillier, and correlation under the faster protection available.
        """
        for count in (top, guest_top):
            _check_count(count)
        check_protection(protection)
        if protection != "shares" and not self.has_features:
            workers.warm_up()  # They start while the host's columns are rated.
        host, guests = self.host_importance(), self.guest_worth(protection)
        redundancy = self.redundancy(protection)
        if top is not None or guest_top is not None:
            self.select(self.top_selection(top, guest_top))
        dataset = self.dataset
        measure = "information value" if dataset.label.kind == "binary" else "share of the label explained"
        return FeatureReport(
            host, guests, measure, redundancy, self.selection, _notes(dataset, host, guests, redundancy)
        )

    @property
    def has_features(self) -> bool:
        """Whether `features` would answer from what is saved, without contacting anyone."""
        return {_IMPORTANCE, _WORTH, _REDUNDANCY} <= set(self._data().vault.names())

    def estimate_features(self, protection: ProtectionName | None = None) -> float:
        """Roughly the seconds that the first `features` takes on two cores."""
        dataset = self.dataset
        widths, surveyed = [len(party.columns) for party in dataset.parties], min(dataset.training_rows, SURVEY_ROWS)
        survey = 4e-7 * sum(widths[1:]) if protection == "shares" else 4e-5 + 3e-6 * sum(widths[1:])
        rows = sample_size(dataset.training_rows, max(widths))
        correlation, _ = estimate_products(rows, widths, faster_protection(dataset, protection))
        return 2.5 + surveyed * (survey + 4e-7 * widths[0]) + 0.02 * sum(widths) + correlation

    def host_importance(self) -> list[HostFeature]:
        data = self._data()

        def compute() -> list[HostFeature]:
            report("Rating your own columns", 0.02)
            return rate_host(data.cohort, data.dataset.label.kind, data.targets)

        return remembered(data, _IMPORTANCE, list[HostFeature], compute)

    def guest_worth(self, protection: ProtectionName | None = None) -> list[GuestFeature]:
        data = self._data()

        def compute() -> list[GuestFeature]:
            tallies, kind = self._all_tallies(data, protection), data.dataset.label.kind
            return [one for guest in data.dataset.guests for one in rate_guest(guest.name, tallies[guest.name], kind)]

        return remembered(data, _WORTH, list[GuestFeature], compute)

    def redundancy(self, protection: ProtectionName | None = None) -> Redundancy:
        data = self._data()
        dataset = data.dataset

        def compute() -> Redundancy:
            ids = [feature.name for feature in self.host_importance()]
            rows = sample_size(dataset.training_rows, max(len(party.columns) for party in dataset.parties))
            task = Correlate(dataset.id, faster_protection(dataset, protection), rows)
            report("Looking for columns that repeat each other", 0.75)
            with self._federation("features", data) as federation:
                return federation.run(task, lambda net: task.host(net, data.cohort, ids, strictest_policy(dataset)))

        return remembered(data, _REDUNDANCY, Redundancy, compute)

    def offers(self) -> dict[str, list[str]]:
        """Each guest's own ranking of its columns, made without any label."""
        data = self._data()

        def compute() -> dict[str, list[str]]:
            task = RankColumns(data.dataset.id)
            report("Asking the guests to rank their own columns", 0.1)
            with self._federation("features", data) as federation:
                return federation.run(task, task.host)

        return remembered(data, _OFFERS, dict[str, list[str]], compute)

    def offered_selection(self, top: int | None = None, *, within: Selection | None = None) -> Selection:
        """The saved selection, or `within`, with each guest's `top` offers (by default half). Pass it to `select`."""
        _check_count(top)
        return self._with_guests(within or self.selection, self.offers(), top)

    def top_selection(
        self, top: int | None = None, guest_top: int | None = None, *, within: Selection | None = None
    ) -> Selection:
        """The saved selection, or `within`, with the host's or each guest's best columns. Pass it to `select`."""
        selection = within or self.selection
        if top is not None:
            _check_count(top)
            best = [feature.name for feature in self.host_importance()[:top]]
            selection = replace(selection, columns=selection.columns | {HOST: best})
        if guest_top is not None:
            _check_count(guest_top)
            worth = self.guest_worth()
            ranked = {guest.name: [one.id for one in worth if one.guest == guest.name] for guest in self.dataset.guests}
            selection = self._with_guests(selection, ranked, guest_top)
        return selection

    def suggest_features(self) -> Suggestion:
        """Weigh each column's value against what it repeats. Nothing is saved: pass `selection` to `select`."""
        data, rated = self._data(), self.features()
        dataset, tallies = data.dataset, self._all_tallies(data, None)
        by_key = {(party.name, id): tallies[party.name][id] for party in dataset.parties for id in party.ids}
        minimums = {guest.name: guest.min_columns for guest in dataset.guests}
        advice = advise(by_key, dataset.label.kind, rated.leaks, rated.redundancy, minimums)
        if not advice.kept:
            raise InputError("No column clearly tells anything about the label, so there is nothing to suggest.")
        kept = set(advice.kept)
        columns = {party.name: [id for id in party.ids if (party.name, id) in kept] for party in dataset.parties}
        return Suggestion(replace(rated.selection, columns=columns), advice.reasons)

    def select(
        self, columns: Selection | Mapping[str, Iterable[str]] | None = None, *, components: int | None = None
    ) -> Selection:
        """Save which columns train: a whole `Selection`, or new lists for some parties, such as {"host": ["age"]}.

        With `components` above 0, the model learns from that many joint components of the columns instead.
        """
        dataset = self.dataset
        before = columns if isinstance(columns, Selection) else self.selection
        wanted = before.columns | ({} if isinstance(columns, Selection) else dict(columns or {}))
        names = [party.name for party in dataset.parties]
        if unknown := wanted.keys() - set(names):
            raise InputError(f"There is no party '{min(unknown)[:60]}'. The parties are {', '.join(names)}.")
        selection = Selection(
            {party.name: _checked(party, wanted.get(party.name, [])) for party in dataset.parties},
            before.components if components is None else components,
        )
        if not selection.size:
            raise InputError(
                "Nothing is selected, so there would be nothing to learn from. Select at least one column."
            )
        _check_components(dataset, selection)
        self._database.put(f"selection/{dataset.id}", selection)
        return selection

    def full_selection(self) -> Selection:
        """Every column that may train. Pass it to `select`."""
        return Selection.of_usable(self.dataset.parties)

    def _with_guests(self, selection: Selection, ranked: dict[str, list[str]], top: int | None) -> Selection:
        columns = {
            guest.name: _sellable(guest, ranked[guest.name][: max(top or -(-len(guest.ids) // 2), guest.min_columns)])
            for guest in self.dataset.guests
        }
        return replace(selection, columns=selection.columns | columns)

    def _all_tallies(self, data: HostData, protection: ProtectionName | None) -> Tallies:
        check_protection(protection)
        with self._federation("features", data) as federation:
            return self._tallies(data, federation, protection or "paillier", list(federation.guests))


def remembered(data: HostData, name: str, shape: type[T], compute: Callable[[], T]) -> T:
    value = data.vault.get(name, shape)
    if value is None:
        data.vault.put(name, value := compute())
    return value


def check_protection(protection: str | None) -> None:
    if protection is not None and protection not in get_args(ProtectionName):
        raise InputError(f"There is no protection {protection!r}. Choose from {', '.join(get_args(ProtectionName))}.")


def faster_protection(dataset: Dataset, chosen: ProtectionName | None) -> ProtectionName:
    check_protection(chosen)
    return chosen or ("shares" if dataset.has_collaborator and not dataset.unvouched else "paillier")


def strictest_policy(dataset: Dataset) -> GuestPolicy:
    return strictest(guest.policy for guest in dataset.guests if guest.policy)


def narrow_guest_notes(parties: Iterable[PartyProfile]) -> list[str]:
    return [
        f"'{party.name}' has {counted(len(party.ids), 'usable column')}, so no model can use it: its minimum is "
        f"{party.min_columns}, because a score over fewer would give them away."
        for party in parties
        if party.is_too_narrow
    ]


def refusing_components(guests: Iterable[PartyProfile]) -> list[str]:
    return [guest.name for guest in guests if not (guest.policy and "components" in guest.policy.allow)]


def _sellable(party: PartyProfile, ids: list[str]) -> list[str]:
    return ids if len(ids) >= party.min_columns else []


def _check_count(top: int | None) -> None:
    if top is not None and top < 1:
        raise InputError(f"The top {top} would select nothing. Ask for 1 or more columns.")


def _checked(party: PartyProfile, ids: Iterable[str]) -> list[str]:
    """In the party's own order, so that equal selections compare equal."""
    wanted = {ids} if isinstance(ids, str) else set(ids)
    if unknown := wanted - set(party.ids):
        name, reasons = min(unknown), {column.id: column.reason for column in party.set_aside}
        why = f"it was set aside because {reasons[name]}" if name in reasons else "there is no such column"
        raise InputError(f"'{name[:60]}' of '{party.name}' cannot be selected: {why}.")
    if party.is_too_narrow:
        return []
    if 0 < len(wanted) < party.min_columns:
        raise InputError(
            f"Select at least {party.min_columns} columns of '{party.name}', or none: a score over fewer would give "
            "them away."
        )
    return [id for id in party.ids if id in wanted]


def _check_components(dataset: Dataset, selection: Selection) -> None:
    if not selection.components:
        return
    if refusing := refusing_components(guest for guest in dataset.guests if guest.name in selection.guests):
        raise InputError(
            f"Joint components describe single customers, which needs the 'components' permission of "
            f"{', '.join(refusing)}. For a guest given as a file, load the data again and allow components."
        )
    if selection.components < 0:
        raise InputError(
            f"The number of components cannot be {selection.components}. Use 0 for the columns themselves."
        )


def _notes(dataset: Dataset, host: list[HostFeature], guests: list[GuestFeature], redundancy: Redundancy) -> list[str]:
    notes = []
    if leaks := [one.name for one in host if one.leak] + [one.id for one in guests if one.leak]:
        notes.append(
            f"Possible leak of the label: {', '.join(leaks)}. One column that all but gives the answer is usually "
            "recorded after the outcome. Leave it out unless it is known when you score a customer."
        )
    notes += narrow_guest_notes(dataset.guests)
    if dataset.label.kind != "binary":
        notes.append(
            "Information value applies to a label with two classes. For this label, a guest's column is rated by the "
            "share of the label's variance that it explains."
        )
    if dataset.label.kind == "regression" and host:
        notes.append(f"Chi-square and mutual information need classes, so they use {LABEL_BANDS} bands of the label.")
    if skipped := len(host) + len(guests) - len(redundancy.columns):
        notes.append(f"There are too few rows to check every column for copies in private; {skipped} went unchecked.")
    return notes
