"""The roster photos that were refused lately, as keyed digests, so that they are not sent again every night."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from kcnrc.store.galleries import GalleryRow
from kcnrc.store.tables import now, refused_photos

_KEPT = timedelta(days=7)
_UNTIL_A_FACE_IS_ERASED = ("lookalike", "mismatch")


def add(connection: Connection, gallery: GalleryRow, digest: bytes, reason: str) -> None:
    earlier = delete(refused_photos).where(
        refused_photos.c.gallery == gallery.row_id, refused_photos.c.digest == digest
    )
    connection.execute(earlier)
    values = {"gallery": gallery.row_id, "digest": digest, "reason": reason, "revision": gallery.revision}
    connection.execute(insert(refused_photos), values)


def reasons(connection: Connection, gallery: GalleryRow, digests: Collection[bytes]) -> dict[bytes, str]:
    """For those of the digests whose refusal still stands."""
    found = select(*refused_photos.c["digest", "reason"]).where(
        refused_photos.c.gallery == gallery.row_id,
        refused_photos.c.digest.in_(digests),
        refused_photos.c.reason.not_in(_UNTIL_A_FACE_IS_ERASED)
        | (refused_photos.c.revision >= gallery.erased_revision),
    )
    return {row.digest: row.reason for row in connection.execute(found)}


def any_expired(connection: Connection) -> bool:
    return connection.scalar(select(refused_photos.c.digest).where(_expired()).limit(1)) is not None


def remove_expired(connection: Connection) -> None:
    connection.execute(delete(refused_photos).where(_expired()))


def _expired() -> ColumnElement[bool]:
    return refused_photos.c.created_at < now() - _KEPT
