"""The backup format: a SQLite file with the service's own schema, and one more table that says when it was made."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from sqlalchemy import Column, Connection, MetaData, Table, exc, func, insert, inspect, select

from kcnrc.errors import InvalidInput
from kcnrc.store import copying
from kcnrc.store.cipher import is_initialised
from kcnrc.store.database import is_migrated, upgrade
from kcnrc.store.scratch import working_copy
from kcnrc.store.tables import UtcDateTime, events, now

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
        except exc.DBAPIError, UnicodeError:
            raise not_a_backup from None
        connection.exec_driver_sql("BEGIN")
        if not is_migrated(connection):
            upgrade(connection)
        connection.exec_driver_sql("COMMIT")
        yield connection


def age(backup: Connection) -> str:
    """Says how old the backup is. The first release did not record when it made one."""
    made_at = backup.scalar(select(_ABOUT.c.made_at)) if inspect(backup).has_table(_ABOUT.name) else None
    if not (moment := made_at or backup.scalar(select(func.max(events.c.time)))):
        return "The backup does not say how old it is."
    hours, minutes = divmod(max(int((now() - moment).total_seconds()), 0) // 60, 60)
    old = f"{hours // 24} days" if hours >= 48 else f"{hours} h {minutes} min"
    if made_at:
        return f"The backup was made on {moment:%Y-%m-%d at %H:%M} UTC, and is {old} old."
    return f"The backup's last event was on {moment:%Y-%m-%d at %H:%M} UTC, so it is up to {old} old."
