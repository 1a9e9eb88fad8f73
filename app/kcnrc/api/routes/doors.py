"""Doors."""

import asyncio

from kcnrc.api.access import AdminKey
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.paging import Paging
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.doors import management
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.doors import Door, DoorFields, DoorStatus, NewDoor
from kcnrc.schemas.locks import UnlockResult

router = new_router("/v1/doors", "doors")


@router.get("")
def list_doors(key: AdminKey, paging: Paging, service: ServiceDep) -> Page[Door]:
    """Those of the galleries that the key may use."""
    service.recorder.last_heard.store()
    return paging.page(management.visible_to(service.store, key))


@router.post("", status_code=201)
def create_door(key: AdminKey, fields: NewDoor, service: ServiceDep, gallery: Slug | None = None) -> Door:
    """Give it a `camera`, or a key with `POST /v1/keys`."""
    service.unlocker.check(fields.unlock)
    return management.create(service.store, key, fields, gallery)


@router.get("/{door_id}")
@runs_in("models")
def get_door(key: AdminKey, door_id: Slug, service: ServiceDep) -> DoorStatus:
    """With its threshold, and what that rests on."""
    service.recorder.last_heard.store()
    return management.status(service.store, service.models, service.door_memory, service.liveness, key, door_id)


@router.patch("/{door_id}")
def update_door(key: AdminKey, door_id: Slug, fields: DoorFields, service: ServiceDep) -> Door:
    """Holds from the next attempt on, on every replica. Omitted fields stay."""
    service.unlocker.check(fields.unlock)
    return management.update(service.store, key, door_id, fields)


@router.delete("/{door_id}")
def delete_door(key: AdminKey, door_id: Slug, service: ServiceDep) -> Door:
    """Also revokes its keys. Its events stay."""
    return management.delete(service.store, key, door_id)


@router.post("/{door_id}/unlock")
async def unlock_door(key: AdminKey, door_id: Slug, service: ServiceDep) -> UnlockResult:
    """Opens the door, to test its lock. A controller's failure is a 200 with `unlocked` false."""
    call = await runs_in("admin")(service.unlocker.test)(key, door_id)
    return await asyncio.shield(asyncio.wrap_future(call))  # It is recorded even if this request is dropped.
