"""What a door keeps of its traffic: one encrypted vector for each person who was recognised there, and no image."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from kcnrc.plumbing.arrays import Floats
from kcnrc.store import faces
from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import door_samples as samples


class Place(NamedTuple):
    gallery: int
    door: int | None  # None for the gallery's look-ups.


class SampleRow(NamedTuple):
    row_id: int
    person: int
    created_at: datetime


def at(connection: Connection, place: Place) -> list[SampleRow]:
    """Oldest first."""
    here = select(*samples.c["key", "person", "created_at"]).filter_by(**place._asdict()).order_by(samples.c.key)
    return [SampleRow(*row) for row in connection.execute(here)]


def vectors(connection: Connection, cipher: Cipher, rows: Collection[SampleRow]) -> dict[int, Floats]:
    """By person. A damaged one is left out."""
    wanted = select(samples.c.person, samples.c.vector).where(samples.c.key.in_([row.row_id for row in rows]))
    found = connection.execute(wanted.order_by(samples.c.key))
    return {who: one for who, stored in found if (one := faces.decrypt_vector(cipher, stored, who)) is not None}


def vectors_of_person(connection: Connection, cipher: Cipher, person: int) -> list[Floats]:
    stored = connection.scalars(select(samples.c.vector).filter_by(person=person).order_by(samples.c.key))
    return [one for each in stored if (one := faces.decrypt_vector(cipher, each, person)) is not None]


def add(connection: Connection, cipher: Cipher, place: Place, person: int, vector: Floats) -> None:
    values = {"person": person, "vector": faces.encrypt_vector(cipher, vector, person), **place._asdict()}
    connection.execute(insert(samples), values)


def remove(connection: Connection, **which: int) -> None:
    """By `key` (the row id), `gallery`, `door` or `person`."""
    connection.execute(delete(samples).filter_by(**which))
