"""A private SQLite database in a working file, in which backups are built, migrated and amended."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Connection, StaticPool, create_engine, exc

from kcnrc.errors import Unavailable
from kcnrc.store import scratch

_PRAGMAS = ("journal_mode=MEMORY", "synchronous=OFF", "foreign_keys=ON", "temp_store=MEMORY")
_JOURNAL_MODE_AT, _NO_WRITE_AHEAD_LOG = 18, b"\1\1"  # In the file's header. A log would need the file's name.


@contextmanager
def working_copy(folder: Path, of: Path | None = None, header: bytes = b"") -> Iterator[tuple[Connection, BinaryIO]]:
    """Empty, or a copy `of` a file with `header` laid over its start. Each statement commits, outside a BEGIN."""
    scratch.sweep(folder)
    with (
        scratch.named_file(folder) as (file, path),
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw&nolock=1", uri=True)) as sqlite,
    ):
        scratch.drop_name(path)
        if of:
            with of.open("rb") as original:
                shutil.copyfileobj(original, file)
            file.seek(0)
            file.write(header)
            file.seek(_JOURNAL_MODE_AT)
            file.write(_NO_WRITE_AHEAD_LOG)
            file.flush()
        engine = create_engine(
            "sqlite://",
            creator=lambda: sqlite,
            poolclass=StaticPool,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )
        with engine.connect() as connection:
            try:
                for pragma in _PRAGMAS:
                    connection.exec_driver_sql(f"PRAGMA {pragma}").close()
                yield connection, file
            except exc.OperationalError as error:
                if "disk" not in str(error.orig):
                    raise
                raise Unavailable(
                    "storage_full", f"A working file in {folder} cannot be written: {error.orig}."
                ) from None
