"""The backup format: a SQLite file with the service's own schema, and one more table that says when it was made."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Column, Connection, MetaData, Table, exc, insert, inspect, select

from kcnrc.errors import InvalidInput
from kcnrc.store import copying
from kcnrc.store.cipher import is_initialised
from kcnrc.store.database import is_migrated, upgrade
from kcnrc.store.scratch import working_copy
from kcnrc.store.tables import UtcDateTime

_ABOUT = Table("backup", MetaData(), Column("made_at", UtcDateTime, nullable=False))


@contextmanager
def built_from(source: Connection, folder: Path, made_at: datetime | None = None) -> Iterator[BinaryIO]:
    """Copies `source` into a temporary file: a backup, or without `made_at` a plain database."""
    with working_copy(folder) as (target, file):
        target.exec_driver_sql("BEGIN")
        upgrade(target)
        copying.replace_all(source, target)
        if made_at:
            _ABOUT.create(target)
            target.execute(insert(_ABOUT).values(made_at=made_at))
        target.exec_driver_sql("COMMIT")
        yield file


@contextmanager
def opened(path: Path, folder: Path) -> Iterator[Connection]:
    """Opens a migrated, temporary copy of a backup in `folder`."""
    not_a_backup = InvalidInput("bad_backup", f"{path} is not a whole backup made by `kcnrc backup`.")
    with ExitStack() as stack:
        try:
            connection, _ = stack.enter_context(working_copy(folder, of=path))
            sound = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() == "ok"
            if not (sound and is_initialised(connection)):
                raise not_a_backup
        except (exc.DBAPIError, UnicodeError):
            raise not_a_backup from None
        connection.exec_driver_sql("BEGIN")
        if not is_migrated(connection):
            upgrade(connection)
        connection.exec_driver_sql("COMMIT")
        yield connection


def made_at(backup: Connection) -> datetime | None:
    """When the backup was made. The first release did not record it."""
    return backup.scalar(select(_ABOUT.c.made_at)) if inspect(backup).has_table(_ABOUT.name) else None
