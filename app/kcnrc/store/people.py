"""People. What names a person is sealed, so that no leftover page, log or backup shows it."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import galleries, now, people

_SEALED = ("id", "name", "metadata", "consent")
_PLAIN = ("active", "groups", "valid_from", "valid_until", "retain_until", "created_at")
_SELECT = select(people.c.key, people.c.id_digest, people.c.profile, *people.c[_PLAIN])
_BY_ID = _SELECT.where(people.c.gallery == bindparam("gallery"), people.c.id_digest == bindparam("digest"))
_BY_KEYS = _SELECT.where(people.c.key.in_(bindparam("keys", expanding=True)))
_INSERT = insert(people).returning(people.c.key)
_BATCH = 2000


@dataclass(frozen=True)
class PersonRow:
    id: str
    name: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    consent: str | None = None
    active: bool = True
    groups: list[str] = field(default_factory=list)
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    retain_until: datetime | None = None
    created_at: datetime = field(default_factory=now)
    key: int = 0  # 0 until it is stored.


def find(connection: Connection, cipher: Cipher, gallery: int, person_id: str) -> PersonRow | None:
    found = connection.execute(_BY_ID, {"gallery": gallery, "digest": _id_digest(cipher, gallery, person_id)})
    row = found.one_or_none()
    return None if row is None else _opened(cipher, row)


def by_keys(connection: Connection, cipher: Cipher, keys: Collection[int]) -> dict[int, PersonRow]:
    return {row.key: _opened(cipher, row) for row in connection.execute(_BY_KEYS, {"keys": list(keys)})}


def walk(
    connection: Connection, cipher: Cipher, gallery: int, *, after: int = 0, batch: int = _BATCH
) -> Iterator[PersonRow]:
    """In the order of their first enrolment."""
    statement = _SELECT.where(people.c.gallery == gallery).order_by(people.c.key).limit(batch)
    while rows := connection.execute(statement.where(people.c.key > after)).all():
        yield from (_opened(cipher, row) for row in rows)
        after = rows[-1].key


def count(connection: Connection, gallery: int) -> int:
    return connection.execute(select(func.count()).where(people.c.gallery == gallery)).scalar_one()


def save(connection: Connection, cipher: Cipher, gallery: int, person: PersonRow) -> PersonRow:
    digest = _id_digest(cipher, gallery, person.id)
    profile = json.dumps({name: getattr(person, name) for name in _SEALED}).encode()
    values = {name: getattr(person, name) for name in _PLAIN}
    values |= {
        "gallery": gallery,
        "id_digest": digest,
        "profile": cipher.seal(profile, profile_context(digest)),
    }
    if not person.key:
        return replace(person, key=connection.execute(_INSERT, values).scalar_one())
    connection.execute(update(people).where(people.c.key == person.key).values(values))
    return person


def remove(connection: Connection, key: int) -> None:
    connection.execute(delete(people).where(people.c.key == key))


def past_retention(connection: Connection, most: int) -> list[tuple[int, int, str]]:
    """Each one's key, with their gallery's key and id."""
    statement = (
        select(people.c.key, galleries.c.key, galleries.c.id).join(galleries).where(people.c.retain_until <= now())
    )
    return [(person, gallery, name) for person, gallery, name in connection.execute(statement.limit(most))]


def profile_context(id_digest: bytes) -> bytes:
    return b"person " + id_digest


def _id_digest(cipher: Cipher, gallery: int, person_id: str) -> bytes:
    return cipher.digest(b"%d " % gallery + person_id.encode())


def _opened(cipher: Cipher, row: Row[*tuple[Any, ...]]) -> PersonRow:
    key, digest, profile, *plain = row
    sealed = json.loads(cipher.open(profile, profile_context(digest)))
    return PersonRow(key=key, **sealed, **dict(zip(_PLAIN, plain, strict=True)))
