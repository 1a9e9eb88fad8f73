"""Doors."""

from kcnrc.api.access import AdminKey
from kcnrc.api.dependencies import AttemptsDep, RecorderDep, StoreDep
from kcnrc.api.paging import Paging
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.doors import management
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.doors import Door, DoorFields, DoorStatus, NewDoor

router = new_router("/v1/doors", "doors")


@router.get("")
def list_doors(key: AdminKey, paging: Paging, store: StoreDep, recorder: RecorderDep) -> Page[Door]:
    """Those of the galleries that the key may use."""
    recorder.store_last_heard()
    return paging.page(management.visible_to(store, key))


@router.post("", status_code=201)
def create_door(key: AdminKey, fields: NewDoor, attempts: AttemptsDep, gallery: Slug | None = None) -> Door:
    """Give it a `camera`, or a key with `POST /v1/keys`."""
    attempts.unlocker.check(fields.unlock)
    return management.create(attempts.store, key, fields, gallery)


@router.get("/{door_id}")
@runs_in("models")
def get_door(key: AdminKey, door_id: Slug, attempts: AttemptsDep) -> DoorStatus:
    """With its threshold, and what that rests on."""
    attempts.recorder.store_last_heard()
    return management.status(attempts.store, attempts.models, attempts.memory, attempts.liveness, key, door_id)


@router.patch("/{door_id}")
def update_door(key: AdminKey, door_id: Slug, fields: DoorFields, attempts: AttemptsDep) -> Door:
    """Holds from the next attempt on, on every replica. Omitted fields stay."""
    attempts.unlocker.check(fields.unlock)
    return management.update(attempts.store, key, door_id, fields)


@router.delete("/{door_id}")
def delete_door(key: AdminKey, door_id: Slug, store: StoreDep) -> Door:
    """Also revokes its keys. Its events stay."""
    return management.delete(store, key, door_id)
