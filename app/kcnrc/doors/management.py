"""Creating, changing and deleting doors."""

from dataclasses import replace

from sqlalchemy import Connection

from kcnrc.auth import keys
from kcnrc.auth.callers import Caller, may_use, record, require_gallery
from kcnrc.doors.liveness import LivenessCheck
from kcnrc.doors.memory import DoorMemory
from kcnrc.errors import Conflict, InvalidInput, NotFound
from kcnrc.gallery.model_info import thresholds
from kcnrc.gallery.models import Models
from kcnrc.schemas.doors import Door, DoorFields, DoorStatus, NewDoor
from kcnrc.store import door_samples, doors, galleries, liveness_scores
from kcnrc.store import keys as stored_keys
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow


def visible_to(database: Database, key: KeyRow) -> list[Door]:
    with database.read() as connection:
        return [Door(**vars(row)) for row in doors.every(connection) if may_use(key, row.gallery)]


def status(
    database: Database, models: Models, memory: DoorMemory, liveness: LivenessCheck, key: KeyRow, door_id: str
) -> DoorStatus:
    with database.read() as connection:
        door = existing(connection, key, door_id)
        if (gallery := galleries.find(connection, door.gallery)) is None:
            raise galleries.not_found()
    gallery, snapshot = models.ready(Caller(key, gallery))
    threshold, words = liveness.status(gallery, door)
    return DoorStatus(
        **vars(door),
        liveness_threshold=threshold,
        liveness_status=words,
        **thresholds(gallery, snapshot, memory.model(gallery, door, snapshot, fresh=True)),
    )


def create(database: Database, key: KeyRow, fields: NewDoor, gallery_id: str | None) -> Door:
    values = fields.model_dump() | {"gallery": fields.given().get("gallery", gallery_id or key.home_gallery)}
    with database.write() as connection:
        _check_gallery(connection, key, values["gallery"])
        if doors.find(connection, fields.id):
            raise Conflict("door_exists", "id: a door has that id already.")
        row = doors.add(connection, **values)
        record(connection, key, EventRow("door.created", row.gallery, door=row.id, detail=fields.given()))
    return Door(**vars(row))


def update(database: Database, key: KeyRow, door_id: str, fields: DoorFields) -> Door:
    with database.write() as connection:
        row = replace(before := _changeable(connection, key, door_id), **fields.given())
        _check_gallery(connection, key, row.gallery)
        if fields.given():
            doors.change(connection, row.row_id, **fields.given())
            if row.rotation != before.rotation:  # Its camera has changed.
                door_samples.remove(connection, door=row.row_id)
            if row.rotation != before.rotation or fields.given().get("liveness") == "off":
                liveness_scores.remove(connection, row.row_id)
            record(connection, key, EventRow("door.updated", row.gallery, door=row.id, detail=fields.given()))
    return Door(**vars(row))


def delete(database: Database, key: KeyRow, door_id: str) -> Door:
    """Also revokes its keys."""
    with database.write() as connection:
        row = _changeable(connection, key, door_id)
        keys.remove_door(connection, row, key)
    return Door(**vars(row))


def existing(connection: Connection, key: KeyRow, door_id: str) -> DoorRow:
    row = doors.find(connection, door_id)
    require_gallery(key, row.gallery if row else None)
    if row is None:
        raise NotFound("door_not_found", "door: there is none with that id; GET /v1/doors lists them.")
    return row


def _changeable(connection: Connection, key: KeyRow, door_id: str) -> DoorRow:
    """A door's groups hold in every gallery that its keys reach, so its admin must have them all."""
    row = existing(connection, key, door_id)
    for its_key in stored_keys.every(connection):
        if its_key.door == door_id and not its_key.revoked_at:
            if its_key.galleries is None:
                require_gallery(key, None)
            for gallery_id in its_key.galleries or []:
                require_gallery(key, gallery_id)
    return row


def _check_gallery(connection: Connection, key: KeyRow, gallery_id: str) -> None:
    require_gallery(key, gallery_id)
    if galleries.find(connection, gallery_id) is None:
        raise InvalidInput("invalid_field", f"gallery: there is no gallery {gallery_id}; create it first.")
