"""The data step: read each party's table and align their customers."""

import re
import secrets
from collections.abc import Iterable, Mapping
from typing import get_args

import msgspec
import numpy as np

from vfl.data.cells import quoted
from vfl.data.demos import load_demo
from vfl.data.labels import LabelKind, encode_labels
from vfl.data.tables import Source, Table, load_table
from vfl.errors import InputError
from vfl.federation.joining import Join, Joined
from vfl.federation.messages import COLLABORATOR, HOST, title
from vfl.federation.net import Net
from vfl.federation.policy import GuestPolicy, Permission
from vfl.federation.relay import Federation
from vfl.network import vouching
from vfl.network.contacts import Listed, reference_in, required_reference
from vfl.progress import report
from vfl.project.base import HOST_TABLE, HostData
from vfl.project.connections import Connections
from vfl.project.features import narrow_guest_notes
from vfl.project.state import Dataset, Exchange, now
from vfl.store.files import Vault

_GUEST_NAME = re.compile(r"\w[\w .&-]{0,39}")
_VALIDATION_SHARE = 0.2
_NO_COLLABORATOR = (
    "This federation has no collaborator, so each party holds its own key. Feature ranking and logistic or linear "
    "regression work; for anything on secret shares, load the data again with a collaborator's invitation."
)


class DataStep(Connections):
    def load(
        self,
        host: Source | None = None,
        guests: Mapping[str, Source | Listed] | None = None,
        *,
        id: str | None = None,
        label: str | None = None,
        positive: str | None = None,
        kind: LabelKind | None = None,
        allow: Iterable[str] = (),
        policy: GuestPolicy | Mapping[str, GuestPolicy] | None = None,
        validation_share: float | None = None,
        collaborator: bool | Source | Listed = True,
        demo: str | None = None,
    ) -> Dataset:
        """Load a `demo`, or the host's table and each guest's file, data frame or invitation.

        `allow` and `policy` (one for all, or by name) set the release policy of guests that are not remote.
        `collaborator` is an invitation, or False for none; by default one is simulated, unless a guest is remote.
        If loading fails, nothing changes.
        """
        if guests is not None and not (isinstance(guests, Mapping) and all(isinstance(name, str) for name in guests)):
            raise InputError('Give the guests by name, such as {"bureau": "bureau.csv"}.')
        if demo is not None:
            if any(given is not None for given in (host, guests or None, id, label, positive, kind)):
                raise InputError("A demo has its own tables, id and label. Load either a demo or your own files.")
            story = load_demo(demo)
            host, guests, id, label, positive = (
                story.host,
                story.guests,
                story.id_column,
                story.label_column,
                story.positive,
            )
            allow = story.allow
            validation_share = story.validation_share if validation_share is None else validation_share
        if host is None or not guests or not id or not label:
            needs = {"the host's file": host is None, "a guest": not guests}
            needs |= {"the id column's name": not id, "the label column's name": not label}
            missing = ", ".join(need for need, is_missing in needs.items() if is_missing)
            raise InputError(f"Loading also needs {missing}. Give {'these' if ',' in missing else 'it'}, or a demo.")
        share = _VALIDATION_SHARE if validation_share is None else validation_share
        _check_options(list(guests), kind, share)
        remote = _references(guests, collaborator)
        policies = _policies(policy, allow, [name for name in guests if name not in remote])
        has_collaborator = COLLABORATOR in remote or (collaborator is True and not remote)

        with self._exclusive():
            dataset_id = secrets.token_hex(8)
            vault, parties = self._host_vault(dataset_id), self._parties(dataset_id)
            try:
                for name, reference in remote.items():
                    report("Contacting the other parties", 0.0)
                    parties.add_remote(None if name == COLLABORATOR else list(guests).index(name), name, reference)
                report("Reading the host's table", 0.0)
                table = load_table(host, owner="The host", id_column=id, label_column=label)
                assert table.label is not None
                spec, labels = encode_labels(
                    table.label, kind=kind, positive=None if positive is None else str(positive)
                )
                notes = list(table.notes)
                for place, (name, source) in enumerate(guests.items()):
                    if name in remote or isinstance(source, Listed):
                        continue
                    report(f"Reading the table of '{name}'", 0.7 * (place + 1) / (len(guests) + 1))
                    theirs = load_table(source, owner=f"Guest '{name}'", id_column=id)
                    parties.add_file_guest(place, theirs, policies[name])
                    notes += theirs.notes + _label_copy_notes(name, theirs, spec.column)
                if collaborator is True and not has_collaborator:
                    notes.append(_NO_COLLABORATOR)

                report("Finding common customers in private", 0.7)
                links = {name: parties.guest(place) for place, name in enumerate(guests)}
                federation = Federation(links, parties.collaborator() if has_collaborator else None)
                join = Join(dataset_id)

                async def host_side(net: Net) -> tuple[list[str], Joined]:
                    unknown = await vouching.strangers(net) if COLLABORATOR in remote else []
                    return unknown, await join.host(net, table, spec, labels, share, vault)

                unvouched, joined = federation.run(join, host_side)
                if unvouched:
                    notes.append(f"The collaborator {vouching.explain(unvouched)}")
                cohort = joined.cohort
                labels = labels[cohort.positions]
                vault.put("labels", labels)
                table.save(vault.path(HOST_TABLE))
                training = labels[cohort.training_rows]
                dataset = Dataset(
                    id=dataset_id,
                    created=now(),
                    demo=demo and demo.strip().lower(),
                    id_column=table.schema.id_column,
                    label=spec,
                    label_centre=0.0 if spec.classes else float(training.mean()),
                    label_spread=1.0 if spec.classes else float(training.std()) or 1.0,
                    class_counts=np.bincount(labels.astype(np.intp)).tolist() if spec.classes else [],
                    aligned_rows=len(cohort),
                    training_rows=len(training),
                    parties=joined.profiles,
                    has_collaborator=federation.has_collaborator,
                    notes=notes + joined.notes + narrow_guest_notes(joined.profiles),
                    validation_share=share,
                    unvouched=unvouched,
                )
                with self._database.writing() as transaction:
                    transaction.put(f"dataset/{dataset_id}", dataset)
                    transaction.put("dataset", dataset_id)
                    transaction.append(
                        "transcript", Exchange("load", dataset_id, now(), federation.transcript.traffic())
                    )
            except BaseException:
                Vault(vault.folder.parent).remove(dataset_id)
                parties.discard()
                raise
        self._open = HostData(dataset, vault, parties)
        self._open.cohort = cohort
        return dataset


def _label_copy_notes(guest: str, table: Table, label: str) -> list[str]:
    """One table that was cut into several files often keeps its label in each of them."""
    if not any(feature.name.casefold() == label.casefold() for feature in table.schema.features):
        return []
    note = (
        f"Guest '{guest}' also has a column {quoted([label])}, and the model will learn from it. If that is the label, "
        "the results will be too good to be true: remove it from the guest's file, and load again."
    )
    return [note]


def _references(guests: Mapping[str, Source | Listed], collaborator: object) -> dict[str, str]:
    """The parties that run on their own machines."""
    references = {}
    for name, source in {**guests, COLLABORATOR: collaborator}.items():
        try:
            if name == COLLABORATOR and not isinstance(source, bool):
                references[name] = required_reference(source)
            elif reference := reference_in(source):
                references[name] = reference
        except InputError as error:
            raise InputError(f"{title(name)}: {error}") from None
    return references


def _check_options(guests: list[str], kind: str | None, validation_share: float) -> None:
    for name in guests:
        if not _GUEST_NAME.fullmatch(name) or name.casefold() in (HOST, COLLABORATOR):
            raise InputError(
                f"{name[:60]!r} cannot name a guest. Use up to 40 letters, digits, spaces or dashes, "
                f"other than '{HOST}' or '{COLLABORATOR}'."
            )
    if kind is not None and kind not in get_args(LabelKind):
        raise InputError(f"There is no label kind {kind!r}. Choose from {', '.join(get_args(LabelKind))}.")
    if not 0.05 <= validation_share <= 0.5:
        raise InputError(f"The validation share must be between 0.05 and 0.5, not {validation_share}.")


def _policies(
    policy: GuestPolicy | Mapping[str, GuestPolicy] | None, allow: Iterable[str], guests: list[str]
) -> dict[str, GuestPolicy]:
    given = policy if isinstance(policy, Mapping) else dict.fromkeys(guests, policy or GuestPolicy())
    if unknown := given.keys() - set(guests):
        raise InputError(
            f"No guest given as a file is called {unknown.pop()[:60]!r}. A remote one sets its own policy."
        )
    if not all(own.epsilon is None or 0 < own.epsilon < float("inf") for own in given.values()):
        raise InputError("A guest's epsilon must be a number above 0.")
    if any(own.min_columns < 1 for own in given.values()):
        raise InputError("A guest's minimum of columns must be 1 or more.")
    permissions = [allow] if isinstance(allow, str) else list(allow)
    return {guest: _with_permissions(given.get(guest, GuestPolicy()), permissions) for guest in guests}


def _with_permissions(policy: GuestPolicy, allow: Iterable[str]) -> GuestPolicy:
    permissions = {*policy.allow, *allow}
    if unknown := permissions - set(get_args(Permission)):
        raise InputError(f"There is no permission {unknown.pop()!r}. Choose from {', '.join(get_args(Permission))}.")
    return msgspec.structs.replace(policy, allow=tuple(sorted(permissions)))
