"""Creating, changing and deleting schedules."""

from sqlalchemy import Connection

from kcnrc.auth.callers import record
from kcnrc.errors import Conflict, NotFound
from kcnrc.schemas.common import differences
from kcnrc.schemas.schedules import NewSchedule, Schedule, ScheduleFields
from kcnrc.store import doors, schedules
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow


def every(database: Database) -> list[Schedule]:
    with database.read() as connection:
        return list(schedules.by_id(connection).values())


def create(database: Database, by: KeyRow, fields: NewSchedule) -> Schedule:
    with database.write() as connection:
        if schedules.by_id(connection, [fields.id]):
            raise Conflict("schedule_exists", "id: a schedule has that id already.")
        return _save(connection, by, "schedule.created", {"id": fields.id}, Schedule(**dict(fields)))


def update(database: Database, by: KeyRow, schedule_id: str, fields: ScheduleFields) -> Schedule:
    with database.write() as connection:
        before = dict(existing(connection, schedule_id))
        return _save(connection, by, "schedule.updated", before, Schedule(**before | fields.given()))


def delete(database: Database, by: KeyRow, schedule_id: str) -> Schedule:
    with database.write() as connection:
        schedule = existing(connection, schedule_id)
        if users := [door.id for door in doors.every(connection) if schedule_id in door.schedules.values()]:
            raise Conflict("schedule_in_use", f"Take this schedule from these doors first: {', '.join(users)}.")
        schedules.remove(connection, schedule_id)
        record(connection, by, EventRow("schedule.deleted", detail={"schedule": schedule_id}))
    return schedule


def existing(connection: Connection, schedule_id: str) -> Schedule:
    if found := schedules.by_id(connection, [schedule_id]):
        return found[schedule_id]
    raise NotFound("schedule_not_found", "schedule: there is none with that id; GET /v1/schedules lists them.")


def _save(connection: Connection, by: KeyRow, kind: str, before: dict[str, object], after: Schedule) -> Schedule:
    schedules.save(connection, after)
    record(connection, by, EventRow(kind, detail={"schedule": after.id, "changes": differences(before, dict(after))}))
    return after
