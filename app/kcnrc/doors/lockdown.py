"""Locks down all doors at once, and gives each its own mode back afterwards."""

from contextlib import suppress

from sqlalchemy import Connection

from kcnrc.auth.callers import record
from kcnrc.doors.management import changeable, doors_of
from kcnrc.errors import Forbidden
from kcnrc.schemas.common import differences
from kcnrc.schemas.doors import Lockdown, Mode
from kcnrc.store import doors
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow


def state(connection: Connection, key: KeyRow) -> Lockdown:
    return Lockdown(doors=[door.id for door in doors_of(connection, key) if door.mode_after_lockdown])


def start(database: Database, key: KeyRow) -> Lockdown:
    with database.write() as connection:
        record(connection, key, EventRow("lockdown.started"))
        for door in doors_of(connection, key):
            if not door.mode_after_lockdown:
                set_mode(connection, key, door, "lockdown", afterwards=door.mode)
        return state(connection, key)


def lift(database: Database, key: KeyRow) -> Lockdown:
    with database.write() as connection:
        record(connection, key, EventRow("lockdown.lifted"))
        for door in doors_of(connection, key):
            with suppress(Forbidden):  # It stays locked down, and in the reply.
                if door.mode_after_lockdown:
                    set_mode(connection, key, changeable(connection, key, door.id), door.mode_after_lockdown)
        return state(connection, key)


def set_mode(
    connection: Connection, key: KeyRow | None, door: DoorRow, mode: Mode, afterwards: Mode | None = None
) -> None:
    doors.change(connection, door.row_id, mode=mode, mode_after_lockdown=afterwards)
    detail = {
        "mode": mode,
        "cause": "lockdown" if key else "restore",
        "changes": differences({"mode": door.mode}, {"mode": mode}),
    }
    record(connection, key, EventRow("door.updated", door.gallery, door=door.id, detail=detail))
