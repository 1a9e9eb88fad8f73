"""Erases the people, faces, events and snapshots whose time is up."""

from datetime import timedelta

from sqlalchemy import Connection

from kcnrc.people import erasure, keeping
from kcnrc.store import events, galleries, people, refused_photos, snapshots
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.tables import now

_PEOPLE_A_WRITE, _EVENTS_A_WRITE, _SNAPSHOTS_A_WRITE = 50, 2000, 200  # Small, as doors wait for each write.


def purge(store: Store, days: float) -> None:
    """Events are kept for that many days, or with 0 for ever."""
    database, oldest_kept = store.database, now() - timedelta(days=days)
    with database.read() as connection:
        people_due = people.past_retention(connection, 1)
        events_due = days > 0 and events.any_before(connection, oldest_kept)
    if people_due:
        with database.write() as connection:
            by_row_id = {row.row_id: row for row in galleries.every(connection)}
            for person, gallery in people.past_retention(connection, _PEOPLE_A_WRITE):
                erasure.remove(connection, store.cipher, None, by_row_id[gallery], person, cause="retain_until")
    if people_due or database.needs_scrub:
        database.scrub()
    if events_due:
        with database.write() as connection:
            events.remove_before(connection, oldest_kept, _EVENTS_A_WRITE)


def erase_leavers_faces(store: Store, gallery: GalleryRow) -> None:
    def due(connection: Connection, row: GalleryRow) -> list[int]:
        since = keeping.leavers_since(row)
        return people.leavers_with_faces(connection, row.row_id, since, _PEOPLE_A_WRITE) if since else []

    with store.database.read() as connection:
        if not due(connection, gallery):
            return
    with store.database.write() as connection:
        gallery = galleries.latest(connection, gallery)
        for person in people.by_row_ids(connection, store.cipher, due(connection, gallery)).values():
            keeping.erase_faces(connection, store.cipher, None, gallery, person, "access_ended")


def purge_pictures(database: Database) -> None:
    """Erases old snapshots, and forgets which photos were refused long ago."""
    with database.read() as connection:
        keeping = snapshots.doors_with_any(connection)
        due = [one for door in keeping for one in snapshots.expired(connection, door, _SNAPSHOTS_A_WRITE)]
        refusals_due = refused_photos.any_expired(connection)
    if due or refusals_due:
        with database.write() as connection:
            snapshots.remove(connection, due)
            refused_photos.remove_expired(connection)
        database.scrub()
