"""Keeps the face of a refused attempt, at a door that asks for it."""

from kcnrc import limits
from kcnrc.gallery.probes import Reading
from kcnrc.store import doors, snapshots
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow


def keep(store: Store, gallery: GalleryRow, door: DoorRow, event: EventRow, frame: Reading) -> None:
    if not (door.snapshot_days and frame.sighting) or event.decision == "match":
        return
    # Also of a face too poor to judge: it is by its vector that an erasure finds a snapshot.
    face = frame.sighting.face
    vector, jpeg = face.vector() if frame.vector is None else frame.vector, face.crop_jpeg()
    with store.database.write() as connection:
        current = doors.find(connection, door.id)
        has_room = snapshots.count_in_last_minute(connection, door.row_id) < limits.SNAPSHOTS_A_MINUTE
        if current and current.snapshot_days and has_room:
            snapshots.add(connection, store.cipher, gallery.row_id, door.row_id, event, vector, jpeg)
