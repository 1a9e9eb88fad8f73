"""Schedule rows."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select, update

from kcnrc.schemas.schedules import Schedule
from kcnrc.store.tables import schedules

_EVERY = select(*schedules.c[tuple(Schedule.model_fields)]).order_by(schedules.c.key)


def by_id(connection: Connection, ids: Collection[str] | None = None) -> dict[str, Schedule]:
    """Those with these ids, or all."""
    rows = connection.execute(_EVERY if ids is None else _EVERY.where(schedules.c.id.in_(ids)))
    return {row["id"]: Schedule(**row) for row in rows.mappings()}


def save(connection: Connection, schedule: Schedule) -> None:
    values = schedule.model_dump(mode="json")
    if not connection.execute(update(schedules).where(schedules.c.id == schedule.id).values(values)).rowcount:
        connection.execute(insert(schedules), values)


def remove(connection: Connection, schedule_id: str) -> None:
    connection.execute(delete(schedules).where(schedules.c.id == schedule_id))
