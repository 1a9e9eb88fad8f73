"""Carries removals, revocations and events from the live database into the working copy of a backup."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from sqlalchemy import Column, Connection, Table, bindparam, delete, insert, select, update
from sqlalchemy.dialects import sqlite

from kcnrc.store import copying, door_samples, galleries, private_changes, tables
from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import crops, erased_ids, events, keys, outbox, people, webhooks

RowIds = dict[Table, set[int]]
REMOVABLE = (tables.galleries, people, tables.faces, tables.strangers, tables.doors, tables.snapshots, webhooks)
_BATCH = 500


def removed(backup: Connection, live: Connection) -> RowIds:
    """The backup's rows that were removed since: those that the live database once numbered, and has no more."""
    last, dropped = copying.last_row_ids(live), _dropped_by_last_restore(live)
    gone = {}
    for table in REMOVABLE:
        absent = _values(backup, table.c.key) - _values(live, table.c.key) - dropped.get(table.name, set())
        gone[table] = {row_id for row_id in absent if row_id <= last.get(table.name, 0)}
    gone[tables.snapshots] = _values(backup, tables.snapshots.c.key) - _values(live, tables.snapshots.c.key)
    # An id that came back under a new row id: a door is compared with its namesake, and a person's erasure counts.
    gone[tables.doors] -= _values(backup, tables.doors.c.key, tables.doors.c.id.in_(_values(live, tables.doors.c.id)))
    since = erased_ids.c.key > copying.last_row_ids(backup).get(erased_ids.name, 0)
    erased = _values(live, erased_ids.c.id_digest, since)
    gone[people] |= {row_id for row_id, digest in _digests(backup).items() if digest in erased}
    return gone


def lacking(backup: Connection, live: Connection) -> RowIds:
    """The live rows that the backup lacks."""
    counted = (*REMOVABLE, keys, tables.schedules)
    return {table: _values(live, table.c.key) - _values(backup, table.c.key) for table in counted}


def to_drop(backup: Connection, live: Connection) -> dict[str, list[list[int]]]:
    """Ranges of the row ids that restores have dropped as too new, so that the next takes none for removed."""
    before = _dropped_by_last_restore(live)
    still = {table: before.get(table.name, set()) - _values(backup, table.c.key) for table in REMOVABLE}
    dropped = {table.name: row_ids | still.get(table, set()) for table, row_ids in lacking(backup, live).items()}
    return {name: _ranges(row_ids) for name, row_ids in dropped.items() if row_ids}


def remove(backup: Connection, live: Connection, gone: RowIds) -> None:
    """Removes those rows, what was made from them, and the crops that the live faces have lost."""
    for table in (people, tables.faces, tables.strangers):
        for row in backup.execute(select(*table.c["key", "gallery"], table.c.get("person", table.c.key))).all():
            if row[0] in gone[table]:
                galleries.drop_model(backup, row[1])
                if table is tables.faces:
                    door_samples.remove(backup, person=row[2])
    without_crops = _values(live, tables.faces.c.key) - _values(live, crops.c.face)
    for table, row_ids in (gone | {crops: without_crops}).items():
        (primary_key,) = table.primary_key.columns
        if row_ids:
            backup.execute(delete(table).where(primary_key == bindparam("gone")), [{"gone": one} for one in row_ids])


def keep_events(backup: Connection, live: Connection, cipher: Cipher, live_cipher: Cipher) -> None:
    """Live events keep their numbers. One that only the backup has gets a new number if its own is taken."""
    then, today = _digests(backup), _digests(live)
    someone_else = {row_id for row_id in then.keys() & today.keys() if then[row_id] != today[row_id]}
    aside = max(copying.last_row_ids(one).get(events.name, 0) for one in (backup, live))
    backup.execute(delete(outbox))
    backup.execute(update(events).values(key=events.c.key + aside))
    upsert = sqlite.insert(events)
    upsert = upsert.on_conflict_do_update(["id"], set_={"key": upsert.excluded.key})
    for rows in copying.batches(live, events):
        for row in rows:
            row |= {name: None for name in ("person", "other_person") if row[name] in someone_else}
        backup.execute(upsert, rows)
    backup.execute(update(events).prefix_with("OR IGNORE").where(events.c.key > aside).values(key=events.c.key - aside))
    copying.continue_numbering(backup, copying.last_row_ids(live))

    known = _values(backup, tables.private_changes.c.event)
    for rows in copying.batches(live, tables.private_changes):
        new = {row["event"]: row["person"] for row in rows if row["event"] not in known}
        for event_id, changes in private_changes.of_events(live, live_cipher, new).items():
            if (person := new[event_id]) in then and person not in someone_else:
                private_changes.add(backup, cipher, event_id, person, changes)


def keep_webhooks(backup: Connection, live: Connection) -> None:
    """Takes over their limits and their outbox, so that no delivery is repeated or lost. Call it after the events."""
    for hook in live.execute(select(webhooks)).mappings().all():
        state = {name: hook[name] for name in ("galleries", "queued_through", "last_error")}
        if backup.execute(update(webhooks).where(webhooks.c.id == hook["id"]).values(state)).rowcount:
            for row in live.execute(select(outbox).where(outbox.c.webhook == hook["key"])).mappings():
                backup.execute(insert(outbox), dict(row))


def keep_erased_ids(backup: Connection, live: Connection) -> None:
    known = _values(backup, erased_ids.c.id_digest) | _values(backup, people.c.id_digest)
    restored = _values(backup, tables.galleries.c.key)
    for row in live.execute(select(*erased_ids.c["gallery", "id_digest", "by_admin"])).mappings():
        if row["gallery"] in restored and row["id_digest"] not in known:
            backup.execute(insert(erased_ids), dict(row))


def keep_keys(backup: Connection, live: Connection) -> list[str]:
    """Keeps limits and revocations, and returns the names of the keys that this revokes.

    It goes by digest, and keeps the newer revoked keys too, as KCNRC_ADMIN_KEY could otherwise bring one back.
    """
    revoked: list[str] = []
    for key in live.execute(select(keys)).mappings().all():
        backup.execute(update(keys).where(keys.c.id == key["id"]).values(galleries=key["galleries"]))
        if key["revoked_at"]:
            same = (keys.c.digest == key["digest"]) | (keys.c.id == key["id"])
            revoke = update(keys).where(same, keys.c.revoked_at.is_(None)).values(revoked_at=key["revoked_at"])
            revoked += backup.scalars(revoke.returning(keys.c.name))
            backup.execute(insert(keys).prefix_with("OR IGNORE"), {**key, "key": None})
    return revoked


def _values(connection: Connection, column: Column[Any], *conditions: Any) -> set[Any]:
    return set(connection.scalars(select(column).where(*conditions)))


def _digests(connection: Connection) -> dict[int, bytes]:
    return dict(connection.execute(select(people.c.key, people.c.id_digest)).all())


def _dropped_by_last_restore(live: Connection) -> dict[str, set[int]]:
    restores = select(events.c.detail).where(events.c.type == "backup.restored").order_by(events.c.key.desc())
    dropped = (live.scalar(restores.limit(1)) or {}).get("dropped", {})
    return {name: {one for first, last in runs for one in range(first, last + 1)} for name, runs in dropped.items()}


def _ranges(row_ids: Iterable[int]) -> list[list[int]]:
    """The first and last of each run of consecutive numbers."""
    runs = (list(run) for _, run in groupby(enumerate(sorted(row_ids)), lambda pair: pair[1] - pair[0]))
    return [[run[0][1], run[-1][1]] for run in runs]
