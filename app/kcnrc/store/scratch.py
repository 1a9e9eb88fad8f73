"""Working files that do not outlive their process, and files that appear whole or not at all.

On Linux a working file has no name, so nothing is left however the process ends. Elsewhere it has a hidden name and
a lock, and `sweep` removes it once the lock is gone.
"""

import fcntl
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_PREFIX = ".kcnrc-scratch-"


@contextmanager
def named_file(folder: Path) -> Iterator[tuple[BinaryIO, Path]]:
    path = _new_name(folder)
    try:
        with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file, path
    finally:
        path.unlink(missing_ok=True)


def drop_name(path: Path) -> None:
    """For a file that SQLite has opened. Apple's SQLite stops working on a file without a name."""
    if sys.platform == "linux":
        path.unlink(missing_ok=True)


def publish(source: BinaryIO, path: Path) -> None:
    """Copies `source` to `path`, in place of any file there. It is on disk on return."""
    with ExitStack() as stack:
        folder = os.open(path.parent, os.O_RDONLY)
        stack.callback(os.close, folder)
        try:
            flags = os.O_WRONLY | getattr(os, "O_TMPFILE", 0)
            file: BinaryIO = stack.enter_context(os.fdopen(os.open(path.parent, flags, 0o600), "wb"))
            name = None
        except OSError:  # Not Linux, or a file system such as NFS.
            file, name = stack.enter_context(named_file(path.parent))
        source.seek(0)
        shutil.copyfileobj(source, file)
        file.flush()
        if os.geteuid() == 0 and path.exists():  # The service may run as another user.
            os.fchown(file.fileno(), path.stat().st_uid, path.stat().st_gid)
        sync(file.fileno())
        if name is None:
            fcntl.flock(file, fcntl.LOCK_EX)
            name = _new_name(path.parent)
            os.link(f"/proc/self/fd/{file.fileno()}", name.name, dst_dir_fd=folder)
        name.replace(path)
        os.fsync(folder)


def sweep(folder: Path) -> None:
    """Removes the working files of processes that were killed."""
    for path in folder.glob(f"{_PREFIX}*"):
        with suppress(OSError), path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            path.unlink()


def sync(descriptor: int) -> None:
    """On macOS, `fsync` stops at the drive's cache."""
    os.fsync(descriptor)
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # Network file systems lack it.
            fcntl.fcntl(descriptor, full_sync)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)


def _new_name(folder: Path) -> Path:
    return folder / f"{_PREFIX}{secrets.token_hex(8)}"
