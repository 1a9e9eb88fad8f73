"""Reads what can be read of a database that may be damaged, and keeps account of what cannot."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, Table, UniqueConstraint, exc, func, inspect, select
from sqlalchemy.types import JSON, Double, Integer, LargeBinary, Text

from kcnrc.errors import Unavailable
from kcnrc.store import copying
from kcnrc.store.database import Database, upgrade
from kcnrc.store.opening import holds_data
from kcnrc.store.scratch import working_copy

Row = dict[str, Any]
# Garbled text, JSON and times fail as they are converted.
DAMAGE = (exc.DatabaseError, exc.NoSuchTableError, ValueError, TypeError)
_BATCH = 2000
_MOST_UNCOUNTED = 10**5  # A row id further than this past the last known one is garbled.
_HEADER_BYTES, _PAGE_BYTES, _PAGE_COUNT_AT = 100, 4096, 28
_PYTHON_TYPES: dict[type, Any] = {Text: str, Integer: int, Double: float, LargeBinary: bytes, JSON: list | dict}


class Salvage:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.unreadable: dict[str, set[int]] = defaultdict(set)  # Row ids, by table.
        self._last_read: dict[str, int] = {}
        self.last_row_ids: dict[str, int] | None = None
        with self.tolerating_damage():
            self.last_row_ids = copying.last_row_ids(connection)

    @contextmanager
    def tolerating_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            # An outage or a lock is no damage: what it hides could be read later.
            passing = self.connection.dialect.name != "sqlite" and isinstance(error, exc.OperationalError)
            if passing or "database is locked" in str(error):
                raise

    def is_empty(self) -> bool:
        """Whether the database provably never held a row."""
        return self.last_row_ids is not None and not any(self.last_row_ids.values())

    def used_row_ids(self) -> dict[str, int]:
        """The highest row id that each table is known to have given out."""
        counted = self.last_row_ids or {}
        return {name: max(counted.get(name, 0), self._last_read.get(name, 0)) for name in {*counted, *self._last_read}}

    def rows(self, table: Table, names: Iterable[str], at_least_to: int) -> Iterator[Row]:
        """Yields the readable rows in order. `at_least_to` is how far to look if the table's end is unreadable."""
        last = max(at_least_to, (self.last_row_ids or {}).get(table.name, 0))
        stored, sound = set(), self._is_sound(table)
        with self.tolerating_damage():  # A damaged database of an older release cannot be migrated.
            stored = {column["name"] for column in inspect(self.connection).get_columns(table.name)}
            highest = self.connection.scalar(select(func.max(table.c.key))) or 0
            if sound or highest < last + _MOST_UNCOUNTED:
                last = max(highest, at_least_to if sound else last)
        if "key" not in stored:
            self.unreadable[table.name].update(range(1, last + 1))
            return
        columns = [table.c[name] for name in {"key", *names} & stored]
        for first in range(1, last + 1, _BATCH):
            for row in self._between(table, columns, first, min(first + _BATCH - 1, last), sound):
                self._last_read[table.name] = row["key"]
                yield row

    def lacks(self, table: Table, row: Row) -> bool:
        """True if the table and its unique indexes agree that the row is not there. Damage can hide it from one."""
        unique = [one.columns for one in table.constraints if isinstance(one, UniqueConstraint)]
        with self.tolerating_damage():
            return not any(
                self.connection.execute(select(table.c.key).where(*(one == row[one.name] for one in columns))).first()
                for columns in (table.primary_key.columns, *unique)
            )
        return False

    def _is_sound(self, table: Table) -> bool:
        if self.connection.dialect.name != "sqlite":
            return True
        with self.tolerating_damage():
            return self.connection.exec_driver_sql(f"PRAGMA quick_check({table.name})").scalars().all() == ["ok"]
        return False

    def _between(self, table: Table, columns: list[Column[Any]], first: int, last: int, sound: bool) -> list[Row]:
        """Reads a range, halving it on failure to find the bad rows. In an unsound table a gap may be damage."""
        # A range makes SQLite read on past its end, where the next page may be damaged.
        wanted = table.c.key == first if first == last else table.c.key.between(first, last)
        statement = select(*columns).where(wanted).order_by(table.c.key)
        with self.tolerating_damage():
            rows = [dict(row) for row in self.connection.execute(statement).mappings()]
            in_order = sound or [row["key"] for row in rows] == list(range(first, last + 1))
            if in_order and all(_fits(column, row[column.name]) for row in rows for column in columns):
                return rows
        if first == last:
            self.unreadable[table.name].add(first)
            return []
        middle = (first + last) // 2
        halves = ((first, middle), (middle + 1, last))
        return [row for half in halves for row in self._between(table, columns, *half, sound)]


@contextmanager
def opened(database: Database, folder: Path) -> Iterator[Salvage]:
    """Opens a database for salvage. If SQLite refuses the file, a copy with a repaired header is read."""
    with ExitStack() as stack:
        if database.file:
            connection = _readable(stack, database, database.file, folder)
        else:
            database.migrate()
            connection = stack.enter_context(database.read())
        yield Salvage(connection)


def _readable(stack: ExitStack, database: Database, file: Path, folder: Path) -> Connection:
    if not holds_data(file):
        connection = stack.enter_context(working_copy(folder))[0]
        upgrade(connection)
        return connection
    try:
        database.migrate()
    except Unavailable as error:
        if error.code == "database_too_new" and _has_revision_number(database):
            raise
    except DAMAGE:
        pass
    with suppress(Unavailable, *DAMAGE):
        return _with_tables(stack.enter_context(database.read()))
    stack.close()
    database.disconnect()  # Which moves the log's changes into the file.
    return _mended_copy(stack, file, folder)


def _has_revision_number(database: Database) -> bool:
    """Whether the stored schema revision is a number, and not garbled."""
    with database.read() as connection:
        return str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()).isdecimal()


def _mended_copy(stack: ExitStack, file: Path, folder: Path) -> Connection:
    with working_copy(folder) as (connection, empty):
        upgrade(connection)
        start = bytearray(empty.read(_PAGE_BYTES))
    start[_PAGE_COUNT_AT : _PAGE_COUNT_AT + 4] = bytes(4)  # SQLite then goes by the file's size.
    for length in (_HEADER_BYTES, _PAGE_BYTES):
        with suppress(*DAMAGE):
            return _with_tables(stack.enter_context(working_copy(folder, file, bytes(start[:length])))[0])
        stack.close()
    return stack.enter_context(working_copy(folder))[0]  # It has no tables, so every row counts as unreadable.


def _with_tables(connection: Connection) -> Connection:
    inspect(connection).get_columns("keys")
    return connection


def _fits(column: Column[Any], value: object) -> bool:
    if value is None:
        return bool(column.nullable)
    return all(isinstance(value, python) for sql, python in _PYTHON_TYPES.items() if isinstance(column.type, sql))
