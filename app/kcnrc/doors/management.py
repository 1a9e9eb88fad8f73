"""Creating, changing and deleting doors."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from kcnrc.auth import keys
from kcnrc.auth.callers import Caller, may_use, record, require_gallery
from kcnrc.doors.devices import DEVICES, as_recorded, as_stored, camera_status, described
from kcnrc.doors.failures import share_of_budget
from kcnrc.doors.liveness import LivenessCheck
from kcnrc.doors.memory import DoorMemory
from kcnrc.errors import Conflict, Forbidden, InvalidInput, NotFound
from kcnrc.gallery.model_info import thresholds
from kcnrc.gallery.models import Models
from kcnrc.schemas.common import differences
from kcnrc.schemas.doors import Door, DoorFields, DoorStatus, NewDoor
from kcnrc.store import door_samples, doors, galleries, leases, liveness_scores, schedules, snapshots
from kcnrc.store import keys as stored_keys
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow


def visible_to(store: Store, key: KeyRow) -> list[Door]:
    with store.database.read() as connection:
        return [described(store.cipher, row) for row in doors_of(connection, key)]


def doors_of(connection: Connection, key: KeyRow) -> list[DoorRow]:
    return [door for door in doors.every(connection) if may_use(key, door.gallery)]


def status(
    store: Store, models: Models, memory: DoorMemory, liveness: LivenessCheck, key: KeyRow, door_id: str
) -> DoorStatus:
    with store.database.read() as connection:
        door, running = existing(connection, key, door_id), leases.holders(connection)
        gallery = galleries.existing(connection, door.gallery)
    gallery, state = models.ready(Caller(key, gallery))
    threshold, words = liveness.status(gallery, door)
    return DoorStatus(
        **vars(described(store.cipher, door)),
        liveness_threshold=threshold,
        liveness_status=words,
        camera_status=camera_status(door, running),
        unlock_error=door.unlock_error,
        budget_share=share_of_budget(door),
        **thresholds(gallery, state, memory.model(gallery, door, state, fresh=True)),
    )


def create(store: Store, key: KeyRow, fields: NewDoor, gallery_id: str | None) -> Door:
    given = _permitted(key, fields)
    values = dict(fields) | {"gallery": given.get("gallery", gallery_id or key.home_gallery)}
    with store.database.write() as connection:
        _check_gallery(connection, key, values["gallery"])
        if doors.find(connection, fields.id):
            raise Conflict("door_exists", "id: a door has that id already.")
        _check_schedules(connection, fields, {})
        row = doors.add(connection, **as_stored(store.cipher, fields.id, values))
        record(connection, key, EventRow("door.created", row.gallery, door=row.id, detail=as_recorded(given)))
    return described(store.cipher, row)


def update(store: Store, key: KeyRow, door_id: str, fields: DoorFields) -> Door:
    given = _permitted(key, fields)
    values = as_stored(store.cipher, door_id, given)
    if "mode" in given:  # Which takes this door out of a lockdown of all, and forgives its failures.
        values |= {"mode_after_lockdown": None, "allowance_full_at": 0}
    with store.database.write() as connection:
        row = replace(before := changeable(connection, key, door_id), **values)
        _check_gallery(connection, key, row.gallery)
        _check_schedules(connection, row, before.schedules)
        if given:
            doors.change(connection, row.row_id, **values)
            has_another_view = row.rotation != before.rotation or _camera_moved(store, before, row)
            if has_another_view:
                door_samples.remove(connection, door=row.row_id)
            if has_another_view or given.get("liveness") == "off":
                liveness_scores.remove(connection, row.row_id)
            if row.snapshot_days < before.snapshot_days:
                snapshots.remove(connection, snapshots.expired(connection, row))
            old, new = (described(store.cipher, one).model_dump(include=set(given)) for one in (before, row))
            detail = as_recorded(given) | {"changes": differences(old, new)}
            record(connection, key, EventRow("door.updated", row.gallery, door=row.id, detail=detail))
    if row.snapshot_days < before.snapshot_days:
        store.database.scrub()
    return described(store.cipher, row)


def delete(store: Store, key: KeyRow, door_id: str) -> Door:
    """Also revokes its keys, and erases its snapshots."""
    with store.database.write() as connection:
        row = changeable(connection, key, door_id)
        keys.remove_door(connection, row, key)
    store.database.scrub()
    return described(store.cipher, row)


def existing(connection: Connection, key: KeyRow, door_id: str) -> DoorRow:
    row = doors.find(connection, door_id)
    require_gallery(key, row.gallery if row else None)
    if row is None:
        raise NotFound("door_not_found", "door: there is none with that id; GET /v1/doors lists them.")
    return row


def _permitted(key: KeyRow, fields: DoorFields) -> dict[str, Any]:
    """The fields that were given. An address makes the service connect somewhere, which no one gallery may ask for."""
    if (named := DEVICES & fields.model_fields_set) and not may_use(key, None):
        raise Forbidden("gallery_forbidden", f"{min(named)}: only an admin of all galleries may set it.")
    return fields.given()


def _camera_moved(store: Store, before: DoorRow, after: DoorRow) -> bool:
    """Whether it has a camera at another host. A new password leaves what the door has learned."""
    return bool(after.camera) and described(store.cipher, before).camera != described(store.cipher, after).camera


def changeable(connection: Connection, key: KeyRow, door_id: str) -> DoorRow:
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


def _check_schedules(connection: Connection, door: NewDoor | DoorRow, earlier: dict[str, str]) -> None:
    """A schedule under a misspelt group would leave the real one admitted at all hours."""
    new = dict(door.schedules.items() - earlier.items())
    if unknown := set(new.values()) - schedules.by_id(connection).keys():
        raise InvalidInput("invalid_field", f"schedules: there is no schedule {min(unknown)}; create it first.")
    if door.schedules and door.allowed_groups is None:
        detail = (
            "a door with schedules must name every group that it admits, or anyone in another could come at all hours"
        )
        raise InvalidInput("invalid_field", f"allowed_groups: {detail}.")
    if strays := new.keys() - set(door.allowed_groups or ()):
        raise InvalidInput("invalid_field", f"schedules: {min(strays)!r} is not one of the door's allowed_groups.")
