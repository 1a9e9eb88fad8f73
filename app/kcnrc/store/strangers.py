"""Samples of people who are not enrolled: encrypted vectors, with no name and no image."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select

from kcnrc.plumbing.arrays import Floats
from kcnrc.store import faces
from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import strangers

NO_PERSON = 0  # In place of a person's row id.


def add(connection: Connection, cipher: Cipher, gallery: int, vectors: Sequence[Floats]) -> None:
    rows = [{"gallery": gallery, "vector": faces.encrypt_vector(cipher, vector, NO_PERSON)} for vector in vectors]
    connection.execute(insert(strangers), rows)
    faces.note_change(connection, gallery)


def remove_all(connection: Connection, gallery: int) -> None:
    if connection.execute(delete(strangers).where(strangers.c.gallery == gallery)).rowcount:
        faces.note_change(connection, gallery)


def count(connection: Connection, gallery: int) -> int:
    return connection.execute(select(func.count()).where(strangers.c.gallery == gallery)).scalar_one()


def newest(connection: Connection, cipher: Cipher, gallery: int, length: int, most: int) -> Floats:
    """Those of that length: a `vectors` gallery that was emptied may have been filled with another kind."""
    statement = select(strangers.c.vector).where(strangers.c.gallery == gallery).order_by(strangers.c.key.desc())
    found = (faces.decrypt_vector(cipher, one, NO_PERSON) for one in connection.scalars(statement.limit(most)))
    return np.array([vector for vector in found if vector is not None and len(vector) == length])
