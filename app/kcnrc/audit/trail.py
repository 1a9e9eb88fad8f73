"""Reading events."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from kcnrc.audit.event_log import EventLog
from kcnrc.auth.callers import confirm
from kcnrc.schemas.common import Page
from kcnrc.schemas.events import Event, EventFilter
from kcnrc.store import events, galleries, people
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.events import Selection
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
        self._selection = Selection(equal, allowed, persons, since=wanted.since, until=wanted.until)

    def page(self, limit: int, before: int) -> Page[Event]:
        with self._database.snapshot() as connection:
            rows = events.newest_first(connection, self._selection, limit + 1, before)
            items, total = readable(connection, self._cipher, rows[:limit]), events.count(connection, self._selection)
        return Page(items=items, total=total, next=str(items[-1].sequence) if len(rows) > limit else None)

    def after(self, sequence: int) -> tuple[list[Event], int]:
        """The next batch, oldest first, and where the one after it begins. Raises once the key is revoked."""
        with self._database.snapshot() as connection:
            confirm(connection, self._key)
            rows = events.oldest_first(connection, self._selection, BATCH, sequence)
            found = readable(connection, self._cipher, rows)
            return found, found[-1].sequence if len(found) == BATCH else events.newest_sequence(connection)

    def newest_sequence(self) -> int:
        with self._database.read() as connection:
            return events.newest_sequence(connection)


def readable(connection: Connection, cipher: Cipher, rows: Sequence[Any]) -> list[Event]:
    known = people.by_row_ids(connection, cipher, {row["person"] for row in rows if row["person"]})
    return [
        Event(
            **row,
            sequence=row["key"],
            person_ref=row["person"],
            person_id=known[row["person"]].id if row["person"] in known else None,
        )
        for row in rows
    ]
