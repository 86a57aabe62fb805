"""The form for people's own files: a table for each party, then the id and the label."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from vfl.data.tables import Upload
from vfl.errors import InputError
from vfl.federation.policy import GuestPolicy
from vfl.project import Project
from vfl.ui import frame, hosting, jobs, session, text, uploads
from vfl.ui.data.draft import Draft, DraftTable
from vfl.ui.data.words import FEW_FEATURES, KINDS, PERMISSIONS
from vfl.ui.remote import joining

_PREVIEW_ROWS, _PREVIEW_COLUMNS = 4, 60
_LISTED_VALUES = 12
_BYTES_A_SECOND = 15e6
_AUTOMATIC = "Detect it"


def draft() -> Draft:
    found: Draft = session.desk().kept.setdefault("draft", Draft())
    return found


def show(project: Project) -> None:
    files = draft()
    own, partners = st.columns(2, border=True)
    with own:
        frame.section("Your table", "A customer id, the outcome to predict, and any facts of your own.")
        if files.host:
            _file_row(files, files.host)
            preview = files.host.sample.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
            st.dataframe(preview.astype("string").fillna(""), hide_index=True, row_height=30)
        else:
            _uploader(files, as_host=True)
    with partners:
        frame.section("Your partners' tables", "One file for each: the same kind of id, and their facts.")
        for guest in files.guests:
            _file_row(files, guest)
        _uploader(files, as_host=False)
        joining.show(project)
    st.caption(
        "CSV, Excel or Parquet, with one row for each customer. A partner given as a file is simulated here. "
        + hosting.upload_notice()
    )
    jobs.panel("read")
    if files.host:
        _load_form(project, files, files.host)


def _uploader(files: Draft, *, as_host: bool) -> None:
    label, role = ("Your table", "host") if as_host else ("Partners' tables", "guests")
    chosen = uploads.tables(
        label, key=f"{role}_file_{files.turn}", many=not as_host, label_visibility="collapsed", disabled=jobs.busy()
    )
    if not chosen:
        return
    files.turn += 1
    new = _total_bytes(chosen)
    held = new + _total_bytes([table.upload for table in files.tables])
    limit = hosting.upload_megabytes() if hosting.is_hosted() else None

    def read() -> None:
        if limit and held > limit * 2**20:
            raise InputError(f"This server holds {limit} MB of tables at a time. Use smaller files, or fewer.")
        files.add(chosen, as_host=as_host)

    jobs.start("read", "Reading the files", read, seconds=new / _BYTES_A_SECOND)


def _file_row(files: Draft, table: DraftTable) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        if table is not files.host:
            table.name = st.text_input(
                "Partner's name",
                table.name,
                max_chars=40,
                key=f"name_{table.key}",
                label_visibility="collapsed",
                width=150,
            )
        shape = f"{text.count(table.rows, 'row')} × {text.count(table.sample.shape[1], 'column')}"
        name = text.literal(text.shorten(table.upload.name, 26))
        st.markdown(f"**{name}**  \n:small[:gray[{shape}]]", width="stretch")
        st.button(
            "Remove",
            key=f"remove_{table.key}",
            type="tertiary",
            on_click=files.remove,
            args=(table,),
            disabled=jobs.busy(),
        )


def _load_form(project: Project, files: Draft, host: DraftTable) -> None:
    columns = list(host.sample.columns)
    choose = partial(_choice, files, host)
    left, right = st.columns(2)
    with left:
        id_column = choose("id", "Which column identifies a customer?", columns, files.guess.id_column)
    with right:
        label = choose("label", "Which column should the model predict?", columns, files.guess.label_column)
    with st.expander("More options", icon=":material/tune:"):
        left, middle, right = st.columns(3)
        with left:
            kind = choose("kind", "Kind of outcome", [None, *KINDS], None, lambda one: KINDS.get(one, _AUTOMATIC))
        with middle:
            values = host.sample[label].dropna().astype(str).unique().tolist() if label else []
            listed = values if len(values) <= _LISTED_VALUES and kind in (None, "binary") else []
            positive = choose(
                "positive", "Outcome to give the probability of", [None, *listed], None, lambda one: one or _AUTOMATIC
            )
        with right:
            share = choose("share", "Customers held back to check models", [0.1, 0.2, 0.3, 0.4, 0.5], 0.2, text.percent)
        st.caption("Partners disclose only sums over groups and final scores. For these files you can allow more:")
        allow = [name for name, words in PERMISSIONS.items() if _tick(files, name, *words)]
        policy = GuestPolicy(min_columns=1) if _tick(files, "few_features", *FEW_FEATURES) else None

    guests, collaborator = joining.with_invited(files.guest_sources()), joining.collaborator()
    if not guests:
        st.caption("Add at least one partner to go on.")
    jobs.button(
        "Find common customers",
        "load",
        "Loading the tables",
        lambda: project.load(
            host.upload,
            guests,
            id=id_column,
            label=label,
            kind=kind,
            positive=positive,
            allow=allow,
            policy=policy,
            collaborator=collaborator,
            validation_share=share,
        ),
        seconds=0.5 + 2 * _total_bytes([table.upload for table in files.tables]) / _BYTES_A_SECOND,
        icon=":material/join_inner:",
        disabled=not guests,
    )


def _choice(
    files: Draft,
    host: DraftTable,
    name: str,
    label: str,
    options: Sequence[Any],
    default: Any,
    title: Callable[[Any], str] = str,
) -> Any:
    """A select box that follows `default` until someone chooses, and then keeps the choice in the draft."""
    key = f"{name}_{host.key}"

    def keep() -> None:
        files.choices[name] = st.session_state[key]

    value = files.choices.get(name, default)
    st.session_state[key] = value if value in options else options[0]
    return st.selectbox(label, options, format_func=title, key=key, on_change=keep, placeholder=_AUTOMATIC)


def _tick(files: Draft, name: str, title: str, meaning: str) -> bool:
    label = f"**{title}.** {meaning}"
    files.choices[name] = ticked = st.checkbox(label, files.choices.get(name, False), key=f"allow_{name}")
    return ticked


def _total_bytes(chosen: list[Upload]) -> int:
    return sum(len(upload.data) for upload in chosen)
