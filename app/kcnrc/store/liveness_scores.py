"""The usual liveness score of each of the last people whom a door admitted. They are encrypted as vectors are."""

import numpy as np
from sqlalchemy import Connection, delete, insert, select

from kcnrc.store import faces
from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import liveness_scores as scores

_MOST_PEOPLE = 32


def at(connection: Connection, cipher: Cipher, door: int) -> dict[int, float]:
    """By person."""
    stored = connection.execute(select(scores.c.person, scores.c.score).filter_by(door=door))
    return {
        who: float(one[0]) for who, value in stored if (one := faces.decrypt_vector(cipher, value, who)) is not None
    }


def of_person(connection: Connection, cipher: Cipher, person: int) -> list[float]:
    stored = connection.scalars(select(scores.c.score).filter_by(person=person).order_by(scores.c.key))
    return [float(one[0]) for value in stored if (one := faces.decrypt_vector(cipher, value, person)) is not None]


def put(connection: Connection, cipher: Cipher, door: int, person: int, score: float) -> None:
    connection.execute(delete(scores).filter_by(door=door, person=person))
    encrypted = faces.encrypt_vector(cipher, np.array([score]), person)
    connection.execute(insert(scores), {"door": door, "person": person, "score": encrypted})
    oldest = select(scores.c.key).filter_by(door=door).order_by(scores.c.key.desc()).offset(_MOST_PEOPLE)
    connection.execute(delete(scores).where(scores.c.key.in_(oldest)))


def remove(connection: Connection, door: int) -> None:
    connection.execute(delete(scores).filter_by(door=door))
