"""Keeps the face of a refused attempt, at a door that asks for it."""

from sqlalchemy import Connection

from kcnrc import limits
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.sources import Attempt
from kcnrc.store import doors, snapshots
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store


def keep(store: Store, source: Attempt, outcome: Outcome) -> None:
    gallery, door, event, frame = source.gallery, source.door, outcome.event, outcome.recognition.frame
    if not (door.snapshot_days and frame.sighting) or event.decision == "match":
        return
    with store.database.read() as connection:
        if not _has_room(connection, door):
            return
    # Also of a face too poor to judge: it is by its vector that an erasure finds a snapshot.
    face = frame.sighting.face
    vector, jpeg = face.vector() if frame.vector is None else frame.vector, face.crop_jpeg()
    with store.database.write() as connection:
        current = doors.find(connection, door.id)
        if current and current.snapshot_days and _has_room(connection, door):
            snapshots.add(connection, store.cipher, gallery.row_id, door.row_id, event, vector, jpeg)


def _has_room(connection: Connection, door: DoorRow) -> bool:
    return snapshots.count_in_last_minute(connection, door.row_id) < limits.SNAPSHOTS_A_MINUTE
