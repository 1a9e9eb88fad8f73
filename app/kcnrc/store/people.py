"""People's rows. Whatever names a person is encrypted, so that no leftover page, log or backup shows it."""

import json
import logging
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, bindparam, cast, column, delete, exists, insert, select, update
from sqlalchemy.types import LargeBinary

from kcnrc.schemas.people import NOTHING_HELD, Held
from kcnrc.schemas.reasons import Reason
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.tables import faces, now, people

log = logging.getLogger(__name__)
_ENCRYPTED = ("id", "name", "metadata", "consent", "roster_photos", "ends_roster")
_TIMES = ("valid_from", "valid_until", "retain_until", "created_at", "suspended_at")
_PLAIN = ("active", "listed", "source", "groups", "held", *_TIMES)
# Bytes and untyped columns, so that a damaged value fails in its own row, and not in the query for all.
_SELECT: Select[*tuple[Any, ...]] = select(
    people.c.key, cast(people.c.id_digest, LargeBinary), cast(people.c.profile, LargeBinary), *map(column, _PLAIN)
)
_BY_ID = _SELECT.where(people.c.gallery == bindparam("gallery"), people.c.id_digest == bindparam("digest"))
_BY_ROW_IDS = _SELECT.where(people.c.key.in_(bindparam("row_ids", expanding=True)))
_INSERT = insert(people).returning(people.c.key)
_BATCH = 2000
_DAMAGED_ID = re.compile(r"damaged-([0-9]{1,18})-[0-9a-f]*")  # Stands in for an id that cannot be decrypted.


class Validity(NamedTuple):
    """When a person has access, at whichever doors admit them."""

    active: bool
    start: datetime | None
    end: datetime | None

    def denial(self, moment: datetime) -> Reason | None:
        if not self.active:
            return "suspended"
        if self.start and moment < self.start:
            return "not_yet_valid"
        return "expired" if self.end and moment >= self.end else None

    def has_ended(self, moment: datetime) -> bool:
        return not self.active or bool(self.end and moment >= self.end)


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
    held: Held = NOTHING_HELD
    source: str | None = None
    listed: bool = False
    roster_photos: dict[str, str] = field(default_factory=dict)  # Each file's SHA-256, and its face's source digest.
    ends_roster: bool = False  # They were in its last rows, which a cut file lacks.
    suspended_at: datetime | None = None  # `save` keeps it.
    row_id: int = 0  # 0 until it is stored.
    damaged: bool = False

    @property
    def validity(self) -> Validity:
        ends = filter(None, (self.valid_until, self.retain_until))
        return Validity(self.active, self.valid_from, min(ends, default=None))


def find(connection: Connection, cipher: Cipher, gallery: int, person_id: str) -> PersonRow | None:
    if row := connection.execute(_BY_ID, {"gallery": gallery, "digest": id_digest(cipher, gallery, person_id)}).first():
        return _decrypted(cipher, row)
    if damaged := _DAMAGED_ID.fullmatch(person_id):
        row = connection.execute(_SELECT.where(people.c.gallery == gallery, people.c.key == int(damaged[1]))).first()
        if row and (person := _decrypted(cipher, row)).id == person_id:
            return person
    return None


def by_row_ids(connection: Connection, cipher: Cipher, row_ids: Collection[int]) -> dict[int, PersonRow]:
    rows = connection.execute(_BY_ROW_IDS, {"row_ids": list(row_ids)}).all() if row_ids else []
    return {row[0]: _decrypted(cipher, row) for row in rows}


def names(connection: Connection, cipher: Cipher, row_ids: Collection[int]) -> dict[int, tuple[str, str | None]]:
    """Each one's id and name, which is much quicker to read than all their fields."""
    found, profiles = {}, select(*_SELECT.selected_columns[:3]).where(people.c.key.in_(row_ids))
    for row_id, digest, profile in connection.execute(profiles):
        fields = _profile(cipher, digest, profile) or {"id": _stand_in_id(row_id, digest), "name": None}
        found[row_id] = fields["id"], fields["name"]
    return found


def by_ids(connection: Connection, cipher: Cipher, gallery: int, ids: Collection[str]) -> dict[str, PersonRow]:
    wanted = {id_digest(cipher, gallery, person_id): person_id for person_id in ids}
    rows = connection.execute(_SELECT.where(people.c.gallery == gallery, people.c.id_digest.in_(wanted)))
    return {wanted[row[1]]: _decrypted(cipher, row) for row in rows}


def walk(connection: Connection, cipher: Cipher, gallery: int) -> Iterator[PersonRow]:
    """Yields a gallery's people in the order of their first enrolment."""
    statement, after = _SELECT.where(people.c.gallery == gallery).order_by(people.c.key).limit(_BATCH), 0
    while rows := connection.execute(statement.where(people.c.key > after)).all():
        yield from (_decrypted(cipher, row) for row in rows)
        after = rows[-1].key


def save(connection: Connection, cipher: Cipher, gallery: int, person: PersonRow) -> PersonRow:
    if person.damaged:  # Its stand-in values must not pass for the real ones.
        raise Damaged
    digest = id_digest(cipher, gallery, person.id)
    profile = json.dumps({name: getattr(person, name) for name in _ENCRYPTED}).encode()
    values = {name: getattr(person, name) for name in _PLAIN}
    values["suspended_at"] = None if person.active else person.suspended_at or now()
    values["held"] = person.held.model_dump(mode="json", exclude_defaults=True) or None
    values |= {"gallery": gallery, "id_digest": digest, "profile": cipher.encrypt(profile, profile_context(digest))}
    if not person.row_id:
        return replace(person, row_id=connection.execute(_INSERT, values).scalar_one())
    connection.execute(update(people).where(people.c.key == person.row_id).values(values))
    return person


def remove(connection: Connection, row_id: int) -> None:
    connection.execute(delete(people).where(people.c.key == row_id))


def past_retention(connection: Connection, most: int) -> list[tuple[int, int]]:
    """The people due for erasure: each one's row id, with their gallery's."""
    due = select(people.c.key, people.c.gallery).where(people.c.retain_until <= now())
    return list(map(tuple, connection.execute(due.limit(most))))


def leavers_with_faces(connection: Connection, gallery: int, since: datetime, most: int) -> list[int]:
    """The row ids of those who have been suspended or expired since then, or longer."""
    has_left = (people.c.valid_until <= since) | (people.c.suspended_at <= since)
    has_face = exists().where(faces.c.person == people.c.key)
    return list(
        connection.scalars(select(people.c.key).where(people.c.gallery == gallery, has_left, has_face).limit(most))
    )


def profile_context(digest: bytes) -> bytes:
    return b"person " + digest


def id_digest(cipher: Cipher, gallery: int, person_id: str) -> bytes:
    return cipher.digest(b"%d " % gallery + person_id.encode())


def _decrypted(cipher: Cipher, row: Sequence[Any]) -> PersonRow:
    """Decrypts a row. A damaged one becomes a suspended person, who can be listed and erased and blocks nobody."""
    row_id, digest, profile, *plain = row
    fields = _profile(cipher, digest, profile)
    with suppress(Damaged, ValueError, TypeError):
        if fields:
            return PersonRow(row_id=row_id, **fields, **_plain_fields(*plain))
    _log_damage(row_id)
    fields.setdefault("id", _stand_in_id(row_id, digest))
    return PersonRow(row_id=row_id, **fields, active=False, damaged=True)


def _profile(cipher: Cipher, digest: bytes, encrypted: bytes) -> dict[str, Any]:
    """Empty if it is damaged."""
    try:
        return dict(json.loads(cipher.decrypt(encrypted, profile_context(digest))))
    except Damaged, ValueError, TypeError:
        return {}


def _stand_in_id(row_id: int, digest: bytes) -> str:
    """With part of the digest, so that it cannot be an id that someone else has."""
    return f"damaged-{row_id}-{digest[:6].hex()}"


def _plain_fields(active: Any, listed: Any, source: Any, groups: Any, held: Any, *times: Any) -> dict[str, Any]:
    """Gives types to the driver's values, which SQLite returns as text and PostgreSQL as objects."""
    groups, held = (json.loads(value) if isinstance(value, str) else value for value in (groups, held))
    if active not in (0, 1) or not isinstance(groups, list) or not all(isinstance(group, str) for group in groups):
        raise Damaged
    moments = [None if time is None else datetime.fromisoformat(str(time)).replace(tzinfo=UTC) for time in times]
    held = NOTHING_HELD if held is None else Held.model_validate(held)
    return dict(zip(_PLAIN, (bool(active), bool(listed), source and str(source), groups, held, *moments), strict=True))


@cache  # Once for each person.
def _log_damage(row_id: int) -> None:
    log.error("The stored person number %d is damaged and is denied; erase them and enrol them again.", row_id)
