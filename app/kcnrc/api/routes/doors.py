"""Doors."""

from kcnrc.api.access import AdminKey
from kcnrc.api.dependencies import LivenessDep, MemoryDep, ModelsDep, RecorderDep, StoreDep, UnlockerDep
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
def create_door(
    key: AdminKey, fields: NewDoor, store: StoreDep, unlocker: UnlockerDep, gallery: Slug | None = None
) -> Door:
    """Give it a `camera`, or a key with `POST /v1/keys`."""
    unlocker.check(fields.unlock)
    return management.create(store, key, fields, gallery)


@router.get("/{door_id}")
@runs_in("models")
def get_door(
    key: AdminKey,
    door_id: Slug,
    store: StoreDep,
    recorder: RecorderDep,
    models: ModelsDep,
    memory: MemoryDep,
    liveness: LivenessDep,
) -> DoorStatus:
    """With its threshold, and what that rests on."""
    recorder.store_last_heard()
    return management.status(store, models, memory, liveness, key, door_id)


@router.patch("/{door_id}")
def update_door(key: AdminKey, door_id: Slug, fields: DoorFields, store: StoreDep, unlocker: UnlockerDep) -> Door:
    """Holds from the next attempt on, on every replica. Omitted fields stay."""
    unlocker.check(fields.unlock)
    return management.update(store, key, door_id, fields)


@router.delete("/{door_id}")
def delete_door(key: AdminKey, door_id: Slug, store: StoreDep) -> Door:
    """Also revokes its keys. Its events stay."""
    return management.delete(store, key, door_id)
