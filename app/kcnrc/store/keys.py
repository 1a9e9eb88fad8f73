"""API keys, stored as SHA-256 digests."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Text, bindparam, func, insert, select, update

from kcnrc.store.galleries import GalleryRow
from kcnrc.store.tables import DEFAULT_GALLERY, galleries, keys, now

_AUTHENTICATE = (
    select(keys, galleries)
    .outerjoin(galleries, galleries.c.id == func.coalesce(bindparam("gallery", type_=Text), keys.c.home_gallery))
    .where(keys.c.digest == bindparam("digest"), keys.c.revoked_at.is_(None))
)

_STILL_VALID = select(keys.c.key).where(keys.c.key == bindparam("key"), keys.c.revoked_at.is_(None))


@dataclass(frozen=True)
class KeyRow:
    key: int
    id: str
    digest: bytes
    name: str
    role: str
    galleries: list[str] | None
    home_gallery: str
    allowed_groups: list[str] | None
    rotation: int
    from_environment: bool
    created_at: datetime
    revoked_at: datetime | None


def digest_of(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def authenticate(
    connection: Connection, secret: str, gallery_id: str | None
) -> tuple[KeyRow, GalleryRow | None] | None:
    """The one query that every request makes: is the key good, and where does its gallery stand?"""
    row = connection.execute(_AUTHENTICATE, {"digest": digest_of(secret), "gallery": gallery_id}).one_or_none()
    if row is None:
        return None
    key, gallery = row[: len(keys.c)], row[len(keys.c) :]
    return KeyRow(*list(key)), None if gallery[0] is None else GalleryRow(*list(gallery))


def is_revoked(connection: Connection, key: int) -> bool:
    return connection.scalar(_STILL_VALID, {"key": key}) is None


def every(connection: Connection) -> list[KeyRow]:
    return [KeyRow(**row) for row in connection.execute(select(keys).order_by(keys.c.key)).mappings()]


def add(connection: Connection, secret: str, *, galleries: list[str] | None = None, **values: Any) -> KeyRow:
    home = galleries[0] if galleries and len(galleries) == 1 else DEFAULT_GALLERY
    statement = insert(keys).values(
        id=secrets.token_hex(8), digest=digest_of(secret), galleries=galleries, home_gallery=home, **values
    )
    return KeyRow(**connection.execute(statement.returning(keys)).mappings().one())


def limit_to(connection: Connection, key: int, gallery_ids: list[str]) -> None:
    connection.execute(update(keys).where(keys.c.key == key).values(galleries=gallery_ids))


def revoke(connection: Connection, key: int) -> KeyRow:
    statement = update(keys).where(keys.c.key == key).values(revoked_at=now()).returning(keys)
    return KeyRow(**connection.execute(statement).mappings().one())
