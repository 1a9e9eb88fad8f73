"""Temporary files and SQLite databases that do not outlive their process, and atomic file writes.

On Linux a working file has no name, so nothing is left however the process ends. Elsewhere it has a hidden name and
a lock, and `sweep` removes it once the lock is gone.
"""

import fcntl
import os
import secrets
import shutil
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, StaticPool, create_engine, exc

from kcnrc.errors import Unavailable

_PREFIX = ".kcnrc-scratch-"
_PRAGMAS = ("journal_mode=MEMORY", "synchronous=OFF", "foreign_keys=ON", "temp_store=MEMORY")
_JOURNAL_MODE_AT, _NO_WRITE_AHEAD_LOG = 18, b"\1\1"  # In the file's header. A log would need the file's name.


@contextmanager
def named_file(folder: Path) -> Iterator[tuple[BinaryIO, Path]]:
    path = _new_name(folder)
    try:
        with open(path, "x+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file, path
    finally:
        path.unlink(missing_ok=True)


@contextmanager
def working_copy(folder: Path, of: Path | None = None) -> Iterator[tuple[Connection, BinaryIO]]:
    """Opens a temporary SQLite database in autocommit: empty, or a copy `of` a file."""
    sweep(folder)
    with (
        named_file(folder) as (file, path),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw&nolock=1", uri=True)) as sqlite,
    ):
        if sys.platform == "linux":  # Apple's SQLite stops working on a file without a name.
            path.unlink(missing_ok=True)
        if of:
            with of.open("rb") as original:
                shutil.copyfileobj(original, file)
            file.seek(_JOURNAL_MODE_AT)
            file.write(_NO_WRITE_AHEAD_LOG)
            file.flush()
        engine = create_engine("sqlite://", creator=lambda: sqlite, poolclass=StaticPool, hide_parameters=True)
        with engine.execution_options(isolation_level="AUTOCOMMIT").connect() as connection:
            try:
                for pragma in _PRAGMAS:
                    connection.exec_driver_sql(f"PRAGMA {pragma}").close()
                yield connection, file
            except exc.OperationalError as error:
                if "disk" not in str(error.orig):
                    raise
                detail = f"A working file in {folder} cannot be written: {error.orig}."
                raise Unavailable("storage_full", detail) from None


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
    """Flushes a file to disk, also on macOS, where `fsync` stops at the drive's cache."""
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
