"""API keys, stored as SHA-256 digests."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Text, bindparam, func, insert, select, update

from kcnrc.store.doors import DoorRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.tables import DEFAULT_GALLERY, doors, galleries, keys, now

_WITH_DOOR = keys.outerjoin(doors, doors.c.id == keys.c.door)
_EVERY = select(keys, doors).select_from(_WITH_DOOR).order_by(keys.c.key)
_GALLERY_ID = func.coalesce(bindparam("gallery", type_=Text), doors.c.gallery, keys.c.home_gallery)
_AUTHENTICATE = (
    select(keys, doors, galleries)
    .select_from(_WITH_DOOR.outerjoin(galleries, galleries.c.id == _GALLERY_ID))
    .where(keys.c.digest == bindparam("digest"), keys.c.revoked_at.is_(None))
)
_DOOR_START, _GALLERY_START = len(keys.c), len(keys.c) + len(doors.c)


@dataclass(frozen=True)
class KeyRow:
    """A door's key has the door's gallery, groups and rotation."""

    row_id: int
    id: str
    digest: bytes
    name: str
    role: str
    galleries: list[str] | None  # None allows all. Stored as empty for a key that has only its door's.
    home_gallery: str
    allowed_groups: list[str] | None
    rotation: int
    from_environment: bool
    created_at: datetime
    revoked_at: datetime | None
    door: str | None
    last_used_at: datetime | None


def digest_of(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def authenticate(
    connection: Connection, digest: bytes, gallery_id: str | None = None
) -> tuple[KeyRow, DoorRow | None, GalleryRow | None] | None:
    """Finds a working key, its door, and the gallery that it asks for, in the one query that every request makes."""
    for row in connection.execute(_AUTHENTICATE, {"digest": digest, "gallery": gallery_id}).all():
        gallery = row[_GALLERY_START:]
        return *_key_and_door(row), None if gallery[0] is None else GalleryRow(*gallery)
    return None


def every(connection: Connection) -> list[KeyRow]:
    return [_key_and_door(row)[0] for row in connection.execute(_EVERY)]


def add(connection: Connection, secret: str, *, galleries: list[str] | None = None, **values: Any) -> KeyRow:
    values |= {"id": secrets.token_hex(8), "digest": digest_of(secret), "home_gallery": home_gallery(galleries)}
    row_id = connection.execute(insert(keys).values(galleries=galleries, **values).returning(keys.c.key)).scalar_one()
    return _get(connection, row_id)


def home_gallery(gallery_ids: list[str] | None) -> str:
    """The gallery that a key with those uses unless a request names another."""
    return gallery_ids[0] if gallery_ids and len(gallery_ids) == 1 else DEFAULT_GALLERY


def limit_to(connection: Connection, row_id: int, gallery_ids: list[str]) -> None:
    connection.execute(update(keys).where(keys.c.key == row_id).values(galleries=gallery_ids))


def revoke(connection: Connection, row_id: int) -> KeyRow:
    connection.execute(update(keys).where(keys.c.key == row_id).values(revoked_at=now()))
    return _get(connection, row_id)


def _get(connection: Connection, row_id: int) -> KeyRow:
    return _key_and_door(connection.execute(_EVERY.where(keys.c.key == row_id)).one())[0]


def _key_and_door(values: Sequence[Any]) -> tuple[KeyRow, DoorRow | None]:
    key = KeyRow(*values[:_DOOR_START])
    if values[_DOOR_START] is None:
        # A door's key must admit nobody without its door, whose groups it would lose.
        return replace(key, galleries=[]) if key.door else key, None
    door = DoorRow(*values[_DOOR_START:_GALLERY_START])
    allowed = [door.gallery] if key.galleries == [] else key.galleries
    key = replace(
        key, galleries=allowed, home_gallery=door.gallery, allowed_groups=door.allowed_groups, rotation=door.rotation
    )
    return key, door
