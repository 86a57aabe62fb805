"""The dashboard: the only part of vfl that imports Streamlit. docs/dashboard-internals.md explains its parts."""

from vfl.display import palette, text

__all__ = ["palette", "text"]
