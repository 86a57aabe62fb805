"""The engine takes a second to import, so the first screen draws without it and loads it behind."""

import threading
from functools import cache
from importlib import import_module

_PAUSE_SECONDS = 0.5
_lock = threading.Lock()


def load() -> None:
    """One thread at a time: two that enter a package by different modules can each get it half imported."""
    with _lock:
        import_module("vfl.project")


@cache
def load_soon() -> None:
    timer = threading.Timer(_PAUSE_SECONDS, load)
    timer.daemon = True
    timer.start()
