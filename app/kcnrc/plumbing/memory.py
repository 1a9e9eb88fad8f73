"""Tunes glibc's allocator for a service that handles images of every size. Does nothing elsewhere."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # From malloc.h.


def tune_malloc() -> None:
    """Makes malloc reuse buffers of a frame's size, and return larger ones straight to the system."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_ARENA_MAX, 1), (_MMAP_THRESHOLD, 4 * 2**20), (_TRIM_THRESHOLD, 32 * 2**20)):
            ctypes.CDLL(None).mallopt(option, value)


def release() -> None:
    """Returns freed pages to the system, also from the middle of the heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
