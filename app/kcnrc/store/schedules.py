"""Schedule rows."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from kcnrc.schemas.schedules import Schedule
from kcnrc.store.tables import schedules

_FIELDS = tuple(Schedule.model_fields)
_SELECT = select(*schedules.c[_FIELDS]).order_by(schedules.c.key)
_BY_IDS = _SELECT.where(schedules.c.id.in_(bindparam("ids", expanding=True)))


def by_id(connection: Connection, ids: Collection[str] | None = None) -> dict[str, Schedule]:
    """Those with these ids, or all."""
    rows = connection.execute(_SELECT) if ids is None else connection.execute(_BY_IDS, {"ids": list(set(ids))})
    found = (Schedule.model_validate(dict(zip(_FIELDS, row, strict=True))) for row in rows)
    return {schedule.id: schedule for schedule in found}


def save(connection: Connection, schedule: Schedule) -> None:
    values = schedule.model_dump(mode="json")
    if not connection.execute(update(schedules).where(schedules.c.id == schedule.id).values(values)).rowcount:
        connection.execute(insert(schedules), values)


def remove(connection: Connection, schedule_id: str) -> None:
    connection.execute(delete(schedules).where(schedules.c.id == schedule_id))
