"""Gallery rows, and each one's stored model."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from kcnrc.errors import NotFound
from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import changes, galleries, models

_BY_ROW_ID = select(galleries).where(galleries.c.key == bindparam("row_id"))
_EVERY = select(galleries).order_by(galleries.c.key)


@dataclass(frozen=True)
class GalleryRow:
    row_id: int
    id: str
    epoch: str
    features: str | None
    pipeline: str | None
    next_features: str | None
    next_pipeline: str | None
    switch_error: str | None
    settings: dict[str, Any]
    revision: int
    model_version: int
    erased_revision: int
    created_at: datetime
    next_settings: dict[str, Any] | None
    fell_back: bool
    screened: int


def new_epoch() -> str:
    return secrets.token_hex(8)


def get(connection: Connection, row_id: int) -> GalleryRow | None:
    row = connection.execute(_BY_ROW_ID, {"row_id": row_id}).first()
    return None if row is None else GalleryRow(*row)


def latest(connection: Connection, row: GalleryRow) -> GalleryRow:
    if found := get(connection, row.row_id):
        return found
    raise not_found()


def not_found() -> NotFound:
    return NotFound("gallery_not_found", "gallery: there is none with that id; GET /v1/galleries lists them.")


def find(connection: Connection, gallery_id: str) -> GalleryRow | None:
    row = connection.execute(select(galleries).where(galleries.c.id == gallery_id)).one_or_none()
    return None if row is None else GalleryRow(*row)


def existing(connection: Connection, gallery_id: str) -> GalleryRow:
    if found := find(connection, gallery_id):
        return found
    raise not_found()


def every(connection: Connection) -> list[GalleryRow]:
    return [GalleryRow(*row) for row in connection.execute(_EVERY)]


def add(connection: Connection, gallery_id: str, **values: Any) -> GalleryRow:
    statement = insert(galleries).values(id=gallery_id, epoch=new_epoch(), **values).returning(galleries)
    return GalleryRow(*list(connection.execute(statement).one()))


def change(connection: Connection, row_id: int, **values: Any) -> GalleryRow:
    statement = update(galleries).where(galleries.c.key == row_id).values(values).returning(galleries)
    return GalleryRow(*list(connection.execute(statement).one()))


def remove(connection: Connection, row_id: int) -> None:
    connection.execute(delete(galleries).where(galleries.c.key == row_id))


def stored_model(connection: Connection, cipher: Cipher, gallery: int) -> bytes | None:
    encrypted = connection.scalar(select(models.c.arrays).where(models.c.gallery == gallery))
    return None if encrypted is None else cipher.decrypt(encrypted, model_context(gallery))


def publish_model(connection: Connection, cipher: Cipher, gallery: GalleryRow, arrays: bytes) -> None:
    """Stores the model fitted to the gallery as that row saw it, as the row's next version."""
    mine = models.c.gallery == gallery.row_id
    # The log reaches back to the model before, for replicas that still serve that one.
    previous = connection.scalar(delete(models).where(mine).returning(models.c.revision)) or 0
    connection.execute(delete(changes).where(changes.c.gallery == gallery.row_id, changes.c.revision <= previous))
    encrypted = cipher.encrypt(arrays, model_context(gallery.row_id))
    connection.execute(insert(models).values(gallery=gallery.row_id, revision=gallery.revision, arrays=encrypted))
    change(connection, gallery.row_id, model_version=gallery.model_version + 1)


def drop_model(connection: Connection, gallery: int) -> None:
    connection.execute(delete(models).where(models.c.gallery == gallery))
    connection.execute(delete(changes).where(changes.c.gallery == gallery))


def model_context(gallery: int) -> bytes:
    return b"model %d" % gallery
