"""Keeping a shared server small. Left alone, each thread's allocator keeps what it has freed, so peaks add up."""

import ctypes
import os
import platform
from functools import cache

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


@cache
def economise() -> None:
    """Call it before the engine starts."""
    # A container often sees all of its machine's cores, and each worker holds tables of its own.
    os.environ.setdefault("VFL_WORKERS", str(min(2, os.cpu_count() or 1)))
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if glibc := _glibc():
        glibc.mallopt(_M_ARENA_MAX, 2)
        glibc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)


def give_back() -> None:
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
