"""Faces, their crops, and the change log that tells every process of each one added or removed."""

import logging
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, bindparam, delete, func, insert, select, update

from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.tables import changes, crops, door_samples, faces, galleries

log = logging.getLogger(__name__)
_BATCH = 5000
_VECTOR_TYPE = np.dtype("<f4")
_DESCRIBE: Select[*tuple[Any, ...]] = select(
    *faces.c["key", "id", "person", "source_digest", "created_at", "unrecognisable", "learned", "mismatched"],
    faces.c.vector.is_not(None),
)
_OF_PEOPLE = _DESCRIBE.where(faces.c.person.in_(bindparam("people", expanding=True))).order_by(faces.c.key)
_USABLE = faces.c.vector.is_not(None) & ~faces.c.unrecognisable & ~faces.c.mismatched
_VECTORS = select(*faces.c["key", "person", "vector"]).where(_USABLE).order_by(faces.c.key)
_VECTORS_OF_PERSON = _VECTORS.where(faces.c.person == bindparam("person"))
_INSERT = insert(faces).returning(faces.c.key)
_ADVANCE = (
    update(galleries)
    .where(galleries.c.key == bindparam("gallery"))
    .values(revision=galleries.c.revision + bindparam("steps"))
    .returning(galleries.c.revision)
)
_CHANGES = (
    select(*changes.c["revision", "face", "person", "added"], faces.c.vector)
    .outerjoin(faces, faces.c.key == changes.c.face)
    .where(changes.c.gallery == bindparam("gallery"), changes.c.revision > bindparam("revision"))
    .order_by(changes.c.revision)
)


@dataclass(frozen=True)
class FaceRow:
    row_id: int
    id: str
    person: int
    source_digest: bytes
    created_at: datetime
    unrecognisable: bool
    learned: bool
    mismatched: bool
    has_vector: bool

    @property
    def usable(self) -> bool:
        return self.has_vector and not (self.unrecognisable or self.mismatched)


@dataclass(frozen=True)
class NewFace:
    source_digest: bytes
    vector: Floats
    crop: bytes | None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    learned: bool = False


@dataclass(frozen=True)
class Vectors:
    row_ids: Ints
    owners: Ints
    rows: Floats


@dataclass(frozen=True)
class Change:
    revision: int
    face: int
    person: int
    added: bool
    vector: Floats | None  # None once the face is gone.


def of_people(connection: Connection, people: Collection[int]) -> list[FaceRow]:
    return [FaceRow(*row) for row in connection.execute(_OF_PEOPLE, {"people": list(people)})]


def owners(connection: Connection, gallery: int) -> set[int]:
    return set(connection.scalars(select(faces.c.person).where(faces.c.gallery == gallery)))


def learned_in(connection: Connection, gallery: int) -> list[FaceRow]:
    return [FaceRow(*row) for row in connection.execute(_DESCRIBE.where(faces.c.gallery == gallery, faces.c.learned))]


def find(connection: Connection, gallery: int, face_id: str) -> FaceRow | None:
    row = connection.execute(_DESCRIBE.where(faces.c.gallery == gallery, faces.c.id == face_id)).first()
    return None if row is None else FaceRow(*row)


def page(connection: Connection, gallery: int, start: int, size: int) -> list[FaceRow]:
    statement = _DESCRIBE.where(faces.c.gallery == gallery).order_by(faces.c.key).offset(start).limit(size)
    return [FaceRow(*row) for row in connection.execute(statement)]


def add(connection: Connection, cipher: Cipher, gallery: int, person: int, new: Sequence[NewFace]) -> list[str]:
    row_ids = []
    for face in new:
        values = {"id": face.id, "gallery": gallery, "person": person, "source_digest": face.source_digest}
        values |= {"vector": encrypt_vector(cipher, face.vector, person), "learned": face.learned}
        row_ids.append(row_id := connection.execute(_INSERT, values).scalar_one())
        if face.crop:
            connection.execute(insert(crops), {"face": row_id, "jpeg": cipher.encrypt(face.crop, crop_context(row_id))})
    _log(connection, gallery, [(row_id, person) for row_id in row_ids], added=True)
    return [face.id for face in new]


def remove(connection: Connection, gallery: int, gone: Sequence[FaceRow]) -> None:
    if gone:
        connection.execute(delete(faces).where(faces.c.key == bindparam("gone")), [{"gone": f.row_id} for f in gone])
        # An unusable face is not counted to its person.
        _log(connection, gallery, [(face.row_id, face.person if face.usable else 0) for face in gone], added=False)
        # What doors keep of a person may have come in through one of these faces.
        enrolled_of = {face.person for face in gone if not face.learned}
        connection.execute(delete(door_samples).where(door_samples.c.person.in_(enrolled_of)))
        erased = update(galleries).where(galleries.c.key == gallery)
        connection.execute(erased.values(erased_revision=galleries.c.revision))


def flag(connection: Connection, gallery: int, flagged: Sequence[FaceRow], *, mismatched: bool) -> None:
    theirs = update(faces).where(faces.c.key.in_([face.row_id for face in flagged]))
    connection.execute(theirs.values(mismatched=mismatched, unrecognisable=not mismatched))
    _log(connection, gallery, [(face.row_id, face.person) for face in flagged], added=False)


def note_change(connection: Connection, gallery: int) -> None:
    """Advances the revision with no face changed, so that the model counts as outdated."""
    _log(connection, gallery, [(0, 0)], added=False)


def crop(connection: Connection, cipher: Cipher, face: int) -> bytes | None:
    """None if there is none, or it is damaged."""
    return _readable(cipher, connection.scalar(select(crops.c.jpeg).where(crops.c.face == face)), crop_context(face))


def vector(connection: Connection, cipher: Cipher, face: FaceRow) -> Floats | None:
    """None if there is none, or it is damaged."""
    return decrypt_vector(
        cipher, connection.scalar(select(faces.c.vector).where(faces.c.key == face.row_id)), face.person
    )


def remove_crops(connection: Connection, gallery: int) -> None:
    connection.execute(delete(crops).where(crops.c.face.in_(select(faces.c.key).where(faces.c.gallery == gallery))))


def count(connection: Connection, gallery: int) -> int:
    return connection.execute(select(func.count()).where(faces.c.gallery == gallery)).scalar_one()


def vectors_of_person(connection: Connection, cipher: Cipher, person: int) -> list[Floats]:
    rows = connection.execute(_VECTORS_OF_PERSON, {"person": person})
    return [found for *_, encrypted in rows if (found := decrypt_vector(cipher, encrypted, person)) is not None]


def vectors_of_gallery(connection: Connection, cipher: Cipher, gallery: int) -> Vectors:
    """Needs a consistent read. A damaged face is left out, so that it does not shut the whole gallery."""
    total = count(connection, gallery)
    row_ids, owners, rows = np.empty(total, np.int64), np.empty(total, np.int64), np.empty((0, 0), np.float32)
    statement, after, filled = _VECTORS.where(faces.c.gallery == gallery).limit(_BATCH), 0, 0
    while batch := connection.execute(statement.where(faces.c.key > after)).all():
        after, opened = batch[-1].key, []
        for row_id, person, encrypted in batch:
            if readable := _readable(cipher, encrypted, vector_context(person)):
                opened.append((row_id, person, readable))
        if opened:
            batch_ids, batch_owners, plain = zip(*opened, strict=True)
            block = np.frombuffer(b"".join(plain), _VECTOR_TYPE).reshape(len(opened), -1)
            rows = rows if filled else np.empty((total, block.shape[1]), np.float32)
            span, filled = slice(filled, filled + len(opened)), filled + len(opened)
            row_ids[span], owners[span], rows[span] = batch_ids, batch_owners, block
    return Vectors(row_ids[:filled], owners[:filled], rows[:filled])


def changes_since(connection: Connection, cipher: Cipher, gallery: int, revision: int) -> list[Change]:
    rows: Iterable[Any] = connection.execute(_CHANGES, {"gallery": gallery, "revision": revision})
    return [
        Change(revision, face, person, added, decrypt_vector(cipher, encrypted, person) if added else None)
        for revision, face, person, added, encrypted in rows
    ]


def encrypt_vector(cipher: Cipher, vector: Floats, person: int) -> bytes:
    return cipher.encrypt(vector.astype(_VECTOR_TYPE).tobytes(), vector_context(person))


def decrypt_vector(cipher: Cipher, encrypted: bytes | None, person: int) -> Floats | None:
    plain = _readable(cipher, encrypted, vector_context(person))
    return None if plain is None else np.frombuffer(plain, _VECTOR_TYPE)


def _readable(cipher: Cipher, encrypted: bytes | None, context: bytes) -> bytes | None:
    """Treats a damaged value as missing, so that it blocks neither the others nor its own repair."""
    try:
        return None if encrypted is None else cipher.decrypt(encrypted, context)
    except Damaged:
        log.error("A stored %s is damaged and is left out; enrol the photo again.", context.split()[0].decode())
        return None


def vector_context(person: int) -> bytes:
    return b"vector %d" % person


def crop_context(face: int) -> bytes:
    return b"crop %d" % face


def _log(connection: Connection, gallery: int, faces_and_people: list[tuple[int, int]], *, added: bool) -> None:
    if not faces_and_people:
        return
    steps = len(faces_and_people)
    last = connection.execute(_ADVANCE, {"gallery": gallery, "steps": steps}).scalar_one()
    rows = [
        {"gallery": gallery, "revision": revision, "face": face, "person": person, "added": added}
        for revision, (face, person) in enumerate(faces_and_people, last - steps + 1)
    ]
    connection.execute(insert(changes), rows)
