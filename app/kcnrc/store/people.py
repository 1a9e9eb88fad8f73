"""People's rows. Whatever names a person is encrypted, so that no leftover page, log or backup shows it."""

import json
import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import Connection, Row, Select, bindparam, cast, column, delete, func, insert, select, update
from sqlalchemy.types import LargeBinary

from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.tables import galleries, now, people

log = logging.getLogger(__name__)
_ENCRYPTED = ("id", "name", "metadata", "consent")
_PLAIN = ("active", "groups", "valid_from", "valid_until", "retain_until", "created_at")
# Bytes and untyped columns, so that a damaged value fails in its own row, and not in the query for all.
_SELECT: Select[*tuple[Any, ...]] = select(
    people.c.key, cast(people.c.id_digest, LargeBinary), cast(people.c.profile, LargeBinary), *map(column, _PLAIN)
)
_BY_ID = _SELECT.where(people.c.gallery == bindparam("gallery"), people.c.id_digest == bindparam("digest"))
_BY_ROW_IDS = _SELECT.where(people.c.key.in_(bindparam("row_ids", expanding=True)))
_INSERT = insert(people).returning(people.c.key)
_BATCH = 2000
_DAMAGED_ID = re.compile(r"damaged-([0-9]{1,18})-[0-9a-f]*")  # Stands in for an id that cannot be decrypted.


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
    row_id: int = 0  # 0 until it is stored.
    damaged: bool = False


def find(connection: Connection, cipher: Cipher, gallery: int, person_id: str) -> PersonRow | None:
    found = connection.execute(_BY_ID, {"gallery": gallery, "digest": _id_digest(cipher, gallery, person_id)})
    if row := found.one_or_none():
        return _decrypted(cipher, row)
    if damaged := _DAMAGED_ID.fullmatch(person_id):
        row = connection.execute(_SELECT.where(people.c.gallery == gallery, people.c.key == int(damaged[1]))).first()
        if row and (person := _decrypted(cipher, row)).id == person_id:
            return person
    return None


def by_row_ids(connection: Connection, cipher: Cipher, row_ids: Collection[int]) -> dict[int, PersonRow]:
    return {row.key: _decrypted(cipher, row) for row in connection.execute(_BY_ROW_IDS, {"row_ids": list(row_ids)})}


def walk(
    connection: Connection, cipher: Cipher, gallery: int, *, after: int = 0, batch: int = _BATCH
) -> Iterator[PersonRow]:
    """Yields a gallery's people in the order of their first enrolment."""
    statement = _SELECT.where(people.c.gallery == gallery).order_by(people.c.key).limit(batch)
    while rows := connection.execute(statement.where(people.c.key > after)).all():
        yield from (_decrypted(cipher, row) for row in rows)
        after = rows[-1].key


def count(connection: Connection, gallery: int) -> int:
    return connection.execute(select(func.count()).where(people.c.gallery == gallery)).scalar_one()


def save(connection: Connection, cipher: Cipher, gallery: int, person: PersonRow) -> PersonRow:
    if person.damaged:  # Its stand-in values must not pass for the real ones.
        raise Damaged
    digest = _id_digest(cipher, gallery, person.id)
    profile = json.dumps({name: getattr(person, name) for name in _ENCRYPTED}).encode()
    values = {name: getattr(person, name) for name in _PLAIN}
    values |= {"gallery": gallery, "id_digest": digest, "profile": cipher.encrypt(profile, profile_context(digest))}
    if not person.row_id:
        return replace(person, row_id=connection.execute(_INSERT, values).scalar_one())
    connection.execute(update(people).where(people.c.key == person.row_id).values(values))
    return person


def remove(connection: Connection, row_id: int) -> None:
    connection.execute(delete(people).where(people.c.key == row_id))


def past_retention(connection: Connection, most: int) -> list[tuple[int, int, str]]:
    """The people due for erasure: each one's row id, with their gallery's row id and id."""
    statement = (
        select(people.c.key, galleries.c.key, galleries.c.id).join(galleries).where(people.c.retain_until <= now())
    )
    return [(person, gallery, name) for person, gallery, name in connection.execute(statement.limit(most))]


def profile_context(id_digest: bytes) -> bytes:
    return b"person " + id_digest


def _id_digest(cipher: Cipher, gallery: int, person_id: str) -> bytes:
    return cipher.digest(b"%d " % gallery + person_id.encode())


def _decrypted(cipher: Cipher, row: Row[*tuple[Any, ...]]) -> PersonRow:
    """Decrypts a row. A damaged one becomes a suspended person, who can be listed and erased and blocks nobody."""
    row_id, digest, profile, *plain = row
    fields: dict[str, Any] = {}
    try:
        fields |= json.loads(cipher.decrypt(profile, profile_context(digest)))
        fields |= _plain_fields(*plain)
    except (Damaged, ValueError, TypeError):
        _log_damage(row_id)
        # With part of the digest, so that it cannot be an id that someone else has.
        fields = {"id": f"damaged-{row_id}-{digest[:6].hex()}", **fields, "active": False, "damaged": True}
    return PersonRow(row_id=row_id, **fields)


def _plain_fields(active: Any, groups: Any, *times: Any) -> dict[str, Any]:
    """Gives types to the driver's values, which SQLite returns as text and PostgreSQL as objects."""
    groups = json.loads(groups) if isinstance(groups, str) else groups
    if active not in (0, 1) or not isinstance(groups, list) or not all(isinstance(group, str) for group in groups):
        raise Damaged
    moments = [None if time is None else datetime.fromisoformat(str(time)).replace(tzinfo=UTC) for time in times]
    return dict(zip(_PLAIN, (bool(active), groups, *moments), strict=True))


@cache  # Once for each person.
def _log_damage(row_id: int) -> None:
    log.error("The stored person number %d is damaged and is denied; erase them and enrol them again.", row_id)
