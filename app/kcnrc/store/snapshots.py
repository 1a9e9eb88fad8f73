"""Snapshots: the faces of refused attempts, at doors that keep them."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import timedelta

import numpy as np
from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select

from kcnrc.plumbing.arrays import Floats
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow
from kcnrc.store.tables import doors, now, snapshots

_VECTOR_TYPE = np.dtype("<f4")
_DOORS_WITH_ANY = select(doors).where(exists().where(snapshots.c.door == doors.c.key))


def add(
    connection: Connection, cipher: Cipher, gallery: int, door: int, event: EventRow, vector: Floats, jpeg: bytes
) -> None:
    values = {
        "event": event.id,
        "gallery": gallery,
        "door": door,
        "person": event.person,
        "other_person": event.other_person,
        "vector": cipher.encrypt(vector.astype(_VECTOR_TYPE).tobytes(), context(event.id)),
        "jpeg": cipher.encrypt(jpeg, context(event.id)),
    }
    connection.execute(insert(snapshots), values)


def count_in_last_minute(connection: Connection, door: int) -> int:
    recent = snapshots.c.created_at > now() - timedelta(minutes=1)
    return connection.execute(select(func.count()).where(snapshots.c.door == door, recent)).scalar_one()


def kept_of(connection: Connection, event_ids: Collection[str]) -> set[str]:
    """Those of the events that have a snapshot whose days are not up."""
    found = select(*snapshots.c["event", "created_at"], doors.c.snapshot_days).join(doors)
    rows = connection.execute(found.where(snapshots.c.event.in_(event_ids)))
    return {row.event for row in rows if row.created_at + timedelta(days=row.snapshot_days) > now()}


def jpeg(connection: Connection, cipher: Cipher, event_id: str) -> bytes:
    encrypted = connection.execute(select(snapshots.c.jpeg).where(snapshots.c.event == event_id)).scalar_one()
    return cipher.decrypt(encrypted, context(event_id))


def vectors(connection: Connection, cipher: Cipher, gallery: int) -> Iterator[tuple[str, Floats]]:
    """Each snapshot's event id and vector."""
    for event_id, encrypted in connection.execute(
        select(*snapshots.c["event", "vector"]).where(snapshots.c.gallery == gallery)
    ).all():
        with suppress(Damaged):
            yield event_id, np.frombuffer(cipher.decrypt(encrypted, context(event_id)), _VECTOR_TYPE)


def naming(connection: Connection, person: int) -> list[str]:
    theirs = (snapshots.c.person == person) | (snapshots.c.other_person == person)
    return list(connection.scalars(select(snapshots.c.event).where(theirs)))


def doors_with_any(connection: Connection) -> list[DoorRow]:
    return [DoorRow(*row) for row in connection.execute(_DOORS_WITH_ANY)]


def expired(connection: Connection, door: DoorRow, most: int | None = None) -> list[str]:
    old = snapshots.c.created_at <= now() - timedelta(days=door.snapshot_days)
    return list(connection.scalars(select(snapshots.c.event).where(snapshots.c.door == door.row_id, old).limit(most)))


def remove(connection: Connection, event_ids: Collection[str]) -> None:
    if event_ids:
        gone = delete(snapshots).where(snapshots.c.event == bindparam("gone"))
        connection.execute(gone, [{"gone": event_id} for event_id in event_ids])


def context(event_id: str) -> bytes:
    return b"snapshot " + event_id.encode()
