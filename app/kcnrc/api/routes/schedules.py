"""Schedules, and the lockdown of all doors."""

from kcnrc.api.access import AdminKey, OwnerKey
from kcnrc.api.dependencies import ServiceDep
from kcnrc.api.paging import Paging
from kcnrc.api.pools import runs_in
from kcnrc.api.route import new_router
from kcnrc.doors import lockdown, schedules
from kcnrc.schemas.common import Page, Slug
from kcnrc.schemas.doors import Lockdown
from kcnrc.schemas.schedules import NewSchedule, Schedule, ScheduleFields

router = new_router("/v1", "doors")


@router.get("/schedules")
def list_schedules(_: AdminKey, paging: Paging, service: ServiceDep) -> Page[Schedule]:
    return paging.page(schedules.every(service.database))


@router.post("/schedules", status_code=201)
def create_schedule(by: OwnerKey, fields: NewSchedule, service: ServiceDep) -> Schedule:
    """It takes effect once a door names it in `schedules`."""
    return schedules.create(service.database, by, fields)


@router.get("/schedules/{schedule_id}")
def get_schedule(_: AdminKey, schedule_id: Slug, service: ServiceDep) -> Schedule:
    with service.database.read() as connection:
        return schedules.existing(connection, schedule_id)


@router.patch("/schedules/{schedule_id}")
def update_schedule(by: OwnerKey, schedule_id: Slug, fields: ScheduleFields, service: ServiceDep) -> Schedule:
    """Holds from the next attempt on. Omitted fields stay."""
    return schedules.update(service.database, by, schedule_id, fields)


@router.delete("/schedules/{schedule_id}")
def delete_schedule(by: OwnerKey, schedule_id: Slug, service: ServiceDep) -> Schedule:
    """Refused while a door has it."""
    return schedules.delete(service.database, by, schedule_id)


@router.get("/lockdown")
def get_lockdown(key: AdminKey, service: ServiceDep) -> Lockdown:
    with service.database.read() as connection:
        return lockdown.state(connection, key)


@router.post("/lockdown")
@runs_in("keys")  # Where it waits behind no import or export.
def start_lockdown(key: AdminKey, service: ServiceDep) -> Lockdown:
    """Locks down every door that the key may use, from its next attempt on and on every replica."""
    return lockdown.start(service.database, key)


@router.delete("/lockdown")
def lift_lockdown(key: AdminKey, service: ServiceDep) -> Lockdown:
    """Each door goes back to the mode that it had."""
    return lockdown.lift(service.database, key)
