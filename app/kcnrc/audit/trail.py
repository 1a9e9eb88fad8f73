"""Reading events."""

from dataclasses import replace

from sqlalchemy import Connection

from kcnrc.audit.event_log import EventLog
from kcnrc.auth.callers import confirm, record
from kcnrc.errors import NotFound
from kcnrc.schemas.common import Page
from kcnrc.schemas.events import Event, EventFilter
from kcnrc.store import events, galleries, people, private_changes, snapshots
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventFields, EventRow, Selection
from kcnrc.store.keys import KeyRow

BATCH = 1000


class Trail:
    """The events that pass a filter, among those that a key may see."""

    def __init__(self, store: Store, event_log: EventLog, key: KeyRow, wanted: EventFilter) -> None:
        self._database, self._cipher, self._key = store.database, store.cipher, key
        allowed = [wanted.gallery] if wanted.gallery else key.galleries
        event_log.flush()  # So that the caller sees the decisions that it has just been given.
        persons = None
        if wanted.person_id:
            with store.database.read() as connection:
                rows = [row for row in galleries.every(connection) if allowed is None or row.id in allowed]
                found = [people.find(connection, store.cipher, row.row_id, wanted.person_id) for row in rows]
            persons = [person.row_id for person in found if person]
        equal = wanted.model_dump(include={"id", "type", "decision", "key_id", "door"}, exclude_none=True)
        self._selection = Selection(equal, allowed, persons, since=wanted.since, until=wanted.until, reads=wanted.reads)

    def page(self, limit: int, before: int) -> Page[Event]:
        with self._database.consistent_read() as connection:
            rows = events.newest_first(connection, self._selection, limit + 1, before)
            items, total = readable(connection, self._cipher, rows[:limit]), events.count(connection, self._selection)
        return Page(items=items, total=total, next=str(items[-1].sequence) if len(rows) > limit else None)

    def after(self, sequence: int, most: int = BATCH) -> tuple[list[EventFields], int]:
        """The next batch, oldest first, and where the one after it begins. Raises once the key is revoked."""
        with self._database.consistent_read() as connection:
            confirm(connection, self._key)
            rows = events.oldest_first(connection, self._selection, most, sequence)
            found = _completed(connection, self._cipher, rows, with_names=True)
            return found, found[-1]["sequence"] if len(found) == most else events.newest_sequence(connection)

    def newest_sequence(self) -> int:
        with self._database.read() as connection:
            return events.newest_sequence(connection)


def read_snapshot(store: Store, event_log: EventLog, key: KeyRow, event_id: str) -> bytes:
    event_log.flush()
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
