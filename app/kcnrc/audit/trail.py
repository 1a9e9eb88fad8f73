"""Reading events."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import itemgetter
from zoneinfo import ZoneInfo

from sqlalchemy import Connection

from kcnrc.auth.callers import confirm, record
from kcnrc.errors import NotFound
from kcnrc.plumbing.spreadsheets import BYTE_ORDER_MARK, csv_text
from kcnrc.schemas.common import Page
from kcnrc.schemas.events import Event, EventFilter
from kcnrc.store import events, galleries, people, private_changes, snapshots
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventFields, EventRow, Selection
from kcnrc.store.keys import KeyRow

BATCH, _EXPORT_BATCH = 1000, 10_000


class Trail:
    """The events that pass a filter, among those that a key may see."""

    def __init__(self, store: Store, key: KeyRow, wanted: EventFilter) -> None:
        self._store, self._key = store, key
        allowed = [wanted.gallery] if wanted.gallery else key.galleries
        persons = None
        if wanted.person_id:
            with store.database.read() as connection:
                rows = [row for row in galleries.every(connection) if allowed is None or row.id in allowed]
                found = [people.find(connection, store.cipher, row.row_id, wanted.person_id) for row in rows]
            persons = [person.row_id for person in found if person]
        equal = wanted.model_dump(include={"id", "type", "decision", "key_id", "door"}, exclude_none=True)
        self._selection = Selection(equal, allowed, persons, since=wanted.since, until=wanted.until, reads=wanted.reads)

    def page(self, limit: int, before: int) -> Page[Event]:
        with self._store.database.consistent_read() as connection:
            rows = events.newest_first(connection, self._selection, limit + 1, before)
            items = readable(connection, self._store.cipher, rows[:limit])
            total = events.count(connection, self._selection)
        return Page(items=items, total=total, next=str(items[-1].sequence) if len(rows) > limit else None)

    def after(self, sequence: int) -> tuple[list[EventFields], int]:
        """The next batch, oldest first, and where the one after it begins. Raises once the key is revoked."""
        return _batch(self._store, self._key, self._selection, sequence, BATCH)

    def as_csv(self, zone: ZoneInfo) -> Iterator[str]:
        """In parts, oldest first. Workers write all but the first, which is small and often the only one."""
        part = partial(_csv_part, key=self._key, selection=self._selection, zone=zone)
        text, sequence = part(self._store, sequence=0, most=BATCH)
        yield BYTE_ORDER_MARK + csv_text([Event.model_fields]) + text
        while sequence is not None:
            text, sequence = self._store.read_in_worker(partial(part, sequence=sequence, most=_EXPORT_BATCH))
            yield text

    def newest_sequence(self) -> int:
        with self._store.database.read() as connection:
            return events.newest_sequence(connection)


def _batch(store: Store, key: KeyRow, selection: Selection, sequence: int, most: int) -> tuple[list[EventFields], int]:
    with store.database.consistent_read() as connection:
        confirm(connection, key)
        rows = events.oldest_first(connection, selection, most, sequence)
        found = _completed(connection, store.cipher, rows, with_names=True)
        return found, found[-1]["sequence"] if len(found) == most else events.newest_sequence(connection)


def _csv_part(
    store: Store, key: KeyRow, selection: Selection, zone: ZoneInfo, sequence: int, most: int
) -> tuple[str, int | None]:
    found, sequence = _batch(store, key, selection, sequence, most)
    for event in found:
        event["time"] = event["time"].astimezone(zone).isoformat().replace("+00:00", "Z")
    return csv_text(map(itemgetter(*Event.model_fields), found)), sequence if len(found) == most else None


def read_snapshot(store: Store, key: KeyRow, event_id: str) -> bytes:
    with store.database.write() as connection:
        rows = events.newest_first(connection, Selection({"id": event_id}, key.galleries), 1)
        if not (rows and snapshots.kept_of(connection, [event_id])):
            raise NotFound("snapshot_not_found", "No snapshot is kept for an event with that id.")
        read = EventRow("snapshot.read", rows[0]["gallery"], door=rows[0]["door"], detail={"event_id": event_id})
        record(connection, key, replace(read, person=rows[0]["other_person"] or rows[0]["person"]))
        return snapshots.jpeg(connection, store.cipher, event_id)


def readable(
    connection: Connection, cipher: Cipher, rows: list[EventFields], *, with_names: bool = True
) -> list[Event]:
    return [Event(**fields) for fields in _completed(connection, cipher, rows, with_names=with_names)]


def _completed(
    connection: Connection, cipher: Cipher, rows: list[EventFields], *, with_names: bool
) -> list[EventFields]:
    """Adds what is kept apart from events, and erased with people."""
    names = people.names(connection, cipher, {row["person"] for row in rows} | {row["other_person"] for row in rows})
    if not with_names:
        names = {row_id: (person_id, None) for row_id, (person_id, _) in names.items()}
    changing = [row["id"] for row in rows if with_names and row["type"].startswith("person.")]
    private = private_changes.of_events(connection, cipher, changing) if changing else {}
    refused = [row["id"] for row in rows if row["door"] and row["decision"] not in (None, "match")]
    pictured = snapshots.kept_of(connection, refused) if refused else set()
    for row in rows:
        row["sequence"], row["person_ref"], row["has_snapshot"] = row["key"], row["person"], row["id"] in pictured
        row["person_id"], row["person_name"] = names.get(row["person"], (None, None))
        row["other_person_id"], row["other_person_name"] = names.get(row["other_person"], (None, None))
        if row["id"] in private:
            row["detail"]["changes"] |= private[row["id"]]
    return rows
