"""Copies everything from one database to another, of either kind."""

from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, text, tuple_

from kcnrc.store import galleries, tables
from kcnrc.store.tables import metadata

_BATCH = 500
_NUMBERED = [table for table in metadata.sorted_tables if "key" in table.c]
# Columns that may still name a row that is gone. A later row with its id would inherit its history.
_TRACES = {
    "people": tables.events.c.person,
    "faces": tables.changes.c.face,
    "events": tables.webhooks.c.queued_through,
}


def replace_all(source: Connection, target: Connection) -> None:
    """Replaces all rows of `target`, a write transaction, with those of `source`, a consistent read."""
    for table in reversed(metadata.sorted_tables):
        target.execute(delete(table))
    for table in metadata.sorted_tables:
        for rows in batches(source, table):
            target.execute(insert(table), rows)
    continue_numbering(target, last_row_ids(source))
    for row in galleries.every(target):  # So that no process mistakes it for the gallery that it had loaded.
        galleries.change(target, row.row_id, epoch=galleries.new_epoch())
    target.execute(delete(tables.leases))


def batches(connection: Connection, table: Table) -> Iterator[list[dict[str, Any]]]:
    order = table.primary_key.columns
    page = first = select(table).order_by(*order).limit(_BATCH)
    while rows := connection.execute(page).mappings().all():
        yield list(map(dict, rows))
        page = first.where(tuple_(*order) > tuple_(*(rows[-1][column.name] for column in order)))


def last_row_ids(connection: Connection) -> dict[str, int]:
    """The last row id that each table gave out, even if its row is gone."""
    if connection.dialect.name == "sqlite":
        return {name: int(last) for name, last in connection.execute(text("SELECT name, seq FROM sqlite_sequence"))}
    last = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:name, 'key'))")
    return {table.name: connection.scalar(last, {"name": table.name}) or 0 for table in _NUMBERED}


def continue_numbering(connection: Connection, elsewhere: Mapping[str, int]) -> None:
    """Makes new row ids higher than any given out in this database or `elsewhere`."""
    own = last_row_ids(connection)
    for table in _NUMBERED:
        columns = [table.c.key, *([_TRACES[table.name]] if table.name in _TRACES else [])]
        stored = (connection.scalar(select(func.max(column))) or 0 for column in columns)
        values = {"name": table.name, "last": max(own.get(table.name, 0), elsewhere.get(table.name, 0), *stored)}
        if connection.dialect.name == "sqlite":
            connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
            connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :last)"), values)
        elif values["last"]:
            connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'key'), :last)"), values)
