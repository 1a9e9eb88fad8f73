"""Door rows."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from kcnrc.schemas.doors import LivenessMode, Mode
from kcnrc.store.tables import doors

_EVERY = select(doors).order_by(doors.c.key)
_BY_ID = select(doors).where(doors.c.id == bindparam("id"))


@dataclass(frozen=True)
class DoorRow:
    row_id: int
    id: str
    name: str | None
    gallery: str
    allowed_groups: list[str] | None
    rotation: int
    mode: Mode
    last_heard_at: datetime | None
    failures_drain_at: float
    paused_until: float
    created_at: datetime
    liveness: LivenessMode
    camera: bytes | None
    zone: list[float] | None
    min_face: float | None
    camera_status: dict[str, Any] | None
    unlock: bytes | None
    unlock_error: str | None
    schedules: dict[str, str]
    snapshot_days: int
    mode_after_lockdown: Mode | None
    allowance_full_at: float

    @property
    def camera_lease(self) -> str:
        return f"camera {self.row_id}"


def device_context(door_id: str) -> bytes:
    return b"door/" + door_id.encode()


def find(connection: Connection, door_id: str) -> DoorRow | None:
    row = connection.execute(_BY_ID, {"id": door_id}).first()
    return None if row is None else DoorRow(*row)


def every(connection: Connection) -> list[DoorRow]:
    return [DoorRow(*row) for row in connection.execute(_EVERY)]


def add(connection: Connection, **values: Any) -> DoorRow:
    """A door that is added during a lockdown of all doors starts locked down too."""
    if connection.scalar(select(doors.c.key).where(doors.c.mode_after_lockdown.is_not(None)).limit(1)):
        values |= {"mode": "lockdown", "mode_after_lockdown": values.get("mode", "normal")}
    return DoorRow(*list(connection.execute(insert(doors).values(values).returning(doors)).one()))


def change(connection: Connection, row_id: int, **values: Any) -> None:
    connection.execute(update(doors).where(doors.c.key == row_id).values(values))


def remove(connection: Connection, row_id: int) -> None:
    connection.execute(delete(doors).where(doors.c.key == row_id))
