"""The part of the upload form for parties that run their own servers."""

from collections.abc import Mapping
from dataclasses import dataclass

import streamlit as st

from vfl.data.tables import Source
from vfl.errors import InputError
from vfl.federation.messages import COLLABORATOR
from vfl.network.contacts import Listed, listed
from vfl.project import Project
from vfl.ui import jobs, session, text

_JOB = "connect"


@dataclass(frozen=True, repr=False)
class _Invited:
    invitation: str | Listed
    address: str


def show(project: Project) -> None:
    invited = _invited()
    for name, party in list(invited.items()):
        _row(project, name, party)
    if project.only_listed and not listed():
        return
    with st.expander("Connect to a partner's own server", icon=":material/lan:"):
        st.caption("Its table then never leaves its building. Add a collaborator in the same way, if you have one.")
        with st.form("invitation_form", clear_on_submit=True, border=False):
            name, invitation = _listed_choice() if project.only_listed else _pasted()
            submitted = st.form_submit_button("Connect", key=_JOB, disabled=jobs.busy())
    if submitted:
        jobs.start(_JOB, "Connecting", lambda: _connect(project, invited, name.strip(), invitation), seconds=1)
    jobs.panel(_JOB)
    if invited and COLLABORATOR not in invited:
        st.caption(
            "With no collaborator (a neutral helper that holds no data) you can rank features and train logistic or "
            "linear models. Boosted trees and neural networks need one."
        )


def with_invited(files: Mapping[str, Source]) -> dict[str, Source | Listed]:
    """The guests to load: the invited ones, then those given as files."""
    guests = {name: party.invitation for name, party in _invited().items() if name != COLLABORATOR}
    if guests.keys() & files.keys():
        raise InputError("Two partners have the same name. Give each its own.")
    return {**guests, **files}


def collaborator() -> bool | str | Listed:
    party = _invited().get(COLLABORATOR)
    return party.invitation if party else True


def _invited() -> dict[str, _Invited]:
    found: dict[str, _Invited] = session.desk().kept.setdefault("invited", {})
    return found


def _forget(name: str) -> None:
    _invited().pop(name, None)


def _pasted() -> tuple[str, str]:
    invitation = st.text_input(
        "Invitation",
        key="invitation",
        type="password",
        autocomplete="off",
        placeholder="vfl://…",
        help="The partner makes it with `vfl serve` and sends it to you. Keep it as secret as a password.",
    )
    return st.text_input(
        "What to call this partner", key="partner_name", max_chars=40, placeholder="Partner"
    ), invitation


def _listed_choice() -> tuple[str, Listed]:
    name = st.selectbox("Partners that this site can reach", list(listed()), key="listed_partner")
    return name, Listed(name)


def _connect(project: Project, invited: dict[str, _Invited], name: str, invitation: str | Listed) -> None:
    if isinstance(invitation, str) and "://" not in invitation:
        # Anything else would be taken for the path of a file on the server.
        raise InputError("Paste the whole invitation. It starts with vfl:// and comes from the partner's `vfl serve`.")
    role, address = project.greet(invitation)
    for earlier in [earlier for earlier, party in invited.items() if party.address == address]:
        del invited[earlier]
    if role == "collaborator":
        name = COLLABORATOR
    elif name in invited or name == COLLABORATOR:
        raise InputError(f"The name '{name}' is taken. Give this partner another.")
    numbered = (f"Partner {number}" for number in range(1, len(invited) + 2))
    invited[name or next(free for free in numbered if free not in invited)] = _Invited(invitation, address)


def _row(project: Project, name: str, party: _Invited) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        title = "Collaborator" if name == COLLABORATOR else text.literal(name)
        where = "its own server" if project.only_listed else text.literal(party.address)
        st.markdown(f":green[:material/lock:] **{title}**  \n:small[:gray[Answers at {where}]]", width="stretch")
        st.button(
            "Remove",
            key=f"forget_{name}",
            type="tertiary",
            on_click=_forget,
            args=(name,),
            disabled=jobs.busy(),
        )
