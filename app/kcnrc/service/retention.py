"""Erases people and events whose time is up."""

from datetime import timedelta

from kcnrc.people.records import remove
from kcnrc.store import events, people
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow
from kcnrc.store.tables import now

_PEOPLE_A_WRITE, _EVENTS_A_WRITE = 50, 2000  # Small, as doors wait for each write.


def purge(database: Database, days: float) -> None:
    """Events are kept for that many days, or with 0 for ever."""
    oldest_kept = now() - timedelta(days=days)
    with database.read() as connection:
        people_due = people.past_retention(connection, 1)
        events_due = days > 0 and events.any_before(connection, oldest_kept)
    if people_due:
        with database.write() as connection:
            for person, gallery, gallery_id in people.past_retention(connection, _PEOPLE_A_WRITE):
                detail = {"faces": remove(connection, gallery, person), "cause": "retain_until"}
                events.add(connection, [EventRow("person.erased", gallery_id, person=person, detail=detail)])
    if people_due or database.needs_scrub:
        database.scrub()
    if events_due:
        with database.write() as connection:
            events.remove_before(connection, oldest_kept, _EVENTS_A_WRITE)
