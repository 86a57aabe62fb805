import sys

import pytest


@pytest.fixture(autouse=True)
def _own_main_module(monkeypatch):
    """Streamlit's AppTest leaves app.py as the main module, which a process spawned by a later test would run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
