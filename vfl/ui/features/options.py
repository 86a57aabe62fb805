"""The choice of protection, for the jobs on this page."""

from __future__ import annotations

from typing import TYPE_CHECKING

import streamlit as st

from vfl.models.settings import PROTECTION_TITLES

if TYPE_CHECKING:
    from vfl.federation.cross import ProtectionName
    from vfl.project.state import Dataset


def protection(dataset: Dataset, key: str, usual: ProtectionName) -> ProtectionName | None:
    """None leaves the choice to the project. Secret sharing needs a collaborator."""
    if not dataset.has_collaborator or dataset.unvouched:
        return None
    names: list[ProtectionName] = ["paillier", "shares"]
    with st.expander("Protection"):
        chosen = st.radio(
            "How the partners' data is hidden",
            names,
            index=names.index(usual),
            format_func=PROTECTION_TITLES.__getitem__,
            captions=["Slower, and sends less", "Far faster, and sends more"],
            horizontal=True,
            key=key,
        )
    return None if chosen == usual else chosen
