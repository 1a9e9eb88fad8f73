"""Vectors made by a gallery's next pipeline, held aside until every face has one."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, insert, select, update

from kcnrc.plumbing.arrays import Floats
from kcnrc.store.cipher import Cipher
from kcnrc.store.faces import encrypt_vector
from kcnrc.store.tables import crops, faces, next_vectors


def faces_without_crops(connection: Connection, gallery: int) -> int:
    statement = select(func.count()).select_from(faces.outerjoin(crops))
    return connection.execute(statement.where(faces.c.gallery == gallery, crops.c.face.is_(None))).scalar_one()


def waiting(connection: Connection, gallery: int, most: int, after: int = 0) -> list[tuple[int, int]]:
    """The row ids of faces that have no next vector yet, each with its person's."""
    statement = select(faces.c.key, faces.c.person).select_from(faces.outerjoin(next_vectors))
    statement = statement.where(faces.c.gallery == gallery, faces.c.key > after, next_vectors.c.face.is_(None))
    return [(face, person) for face, person in connection.execute(statement.order_by(faces.c.key).limit(most))]


def hold(connection: Connection, cipher: Cipher, made: Sequence[tuple[int, int, Floats | None]]) -> None:
    """Stores each (face, person, next vector), skipping faces that were erased or done meanwhile."""
    statement = select(faces.c.key).select_from(faces.outerjoin(next_vectors)).where(next_vectors.c.face.is_(None))
    still = set(connection.scalars(statement.where(faces.c.key.in_([face for face, _, _ in made]))))
    for face, person, vector in made:
        if face in still:
            encrypted = None if vector is None else encrypt_vector(cipher, vector, person)
            connection.execute(insert(next_vectors), {"face": face, "vector": encrypted})


def swap_in(connection: Connection, gallery: int) -> int:
    """Replaces the vectors with the next ones, and returns how many faces are left without one."""
    mine = faces.c.gallery == gallery
    theirs = select(next_vectors.c.vector).where(next_vectors.c.face == faces.c.key).scalar_subquery()
    connection.execute(update(faces).where(mine).values(vector=theirs, unrecognisable=False))
    discard(connection, gallery)
    return connection.execute(select(func.count()).where(mine, faces.c.vector.is_(None))).scalar_one()


def discard(connection: Connection, gallery: int) -> None:
    mine = select(faces.c.key).where(faces.c.gallery == gallery)
    connection.execute(delete(next_vectors).where(next_vectors.c.face.in_(mine)))
