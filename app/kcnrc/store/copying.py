"""Copies everything from one database to another, of either kind, and says what that would undo."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Table, delete, func, insert, select, text, tuple_

from kcnrc.store import galleries, tables
from kcnrc.store.tables import metadata

_BATCH = 500
# Columns that may still name a key whose row is gone. A later row with that key would inherit its history.
_TRACES = {
    "people": tables.events.c.person,
    "faces": tables.changes.c.face,
    "events": tables.webhooks.c.queued_through,
}


def replace_all(source: Connection, target: Connection) -> None:
    """`source` must be a snapshot, and `target` a write."""
    for table in reversed(metadata.sorted_tables):
        target.execute(delete(table))
    for table in metadata.sorted_tables:
        order = table.primary_key.columns
        page = select(table).order_by(*order).limit(_BATCH)
        rows = source.execute(page).mappings().all()
        while rows:
            target.execute(insert(table), list(map(dict, rows)))
            last = tuple_(*(rows[-1][column.name] for column in order))
            rows = source.execute(page.where(tuple_(*order) > last)).mappings().all()
    for table in metadata.sorted_tables:
        if "key" in table.c:
            _continue_numbering(target, table)
    for row in galleries.every(target):  # So that no process mistakes it for the gallery that it had loaded.
        galleries.change(target, row.key, epoch=galleries.new_epoch(), leased_until=None)


def _continue_numbering(connection: Connection, table: Table) -> None:
    columns = [table.c.key, *([_TRACES[table.name]] if table.name in _TRACES else [])]
    highest = max(connection.scalar(select(func.max(column))) or 1 for column in columns)
    values = {"name": table.name, "highest": highest}
    if connection.dialect.name == "sqlite":
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :highest)"), values)
    else:
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:name, 'key'), :highest)"), values)


@dataclass
class Undone:
    """People by their key in the backup; keys and webhooks by id."""

    erased: list[int] = field(default_factory=list)
    suspended: list[int] = field(default_factory=list)
    otherwise_changed: list[int] = field(default_factory=list)
    with_erased_faces: list[int] = field(default_factory=list)
    revoked_keys: list[str] = field(default_factory=list)
    deleted_webhooks: list[str] = field(default_factory=list)
    newer: dict[str, int] = field(default_factory=dict)  # Rows that the backup lacks, by table.


def what_a_restore_undoes(backup: Connection, live: Connection) -> Undone:
    """Needs no secret, so it works across a rotation."""

    def both(identity: Any, *columns: Any) -> list[dict[Any, Any]]:
        return [{row[0]: row for row in one.execute(select(identity, *columns))} for one in (backup, live)]

    undone = Undone()
    standing = tables.people.c["key", "active", "groups", "valid_from", "valid_until", "retain_until"]
    then, today = both(tables.people.c.id_digest, *standing)
    for digest, old in then.items():
        if (new := today.get(digest)) is None or new.key != old.key:
            undone.erased.append(old.key)
        elif old.active and not new.active:
            undone.suspended.append(old.key)
        elif old != new:
            undone.otherwise_changed.append(old.key)
    undone.newer["people"] = len(today.keys() - then.keys())
    then, today = both(tables.faces.c.id, tables.faces.c.person)
    undone.with_erased_faces = sorted({then[face].person for face in then.keys() - today.keys()} - set(undone.erased))
    undone.newer["faces"] = len(today.keys() - then.keys())
    then, today = both(tables.keys.c.id, tables.keys.c.revoked_at)
    undone.revoked_keys = [
        key for key in then.keys() & today.keys() if today[key].revoked_at and not then[key].revoked_at
    ]
    undone.newer["keys"] = len(today.keys() - then.keys())
    then, today = both(tables.webhooks.c.id)
    undone.deleted_webhooks = sorted(then.keys() - today.keys())
    newest = backup.scalar(select(func.max(tables.events.c.key))) or 0
    undone.newer["events"] = live.execute(select(func.count()).where(tables.events.c.key > newest)).scalar_one()
    return undone
