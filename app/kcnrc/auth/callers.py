"""Who is asking, and what they may do."""

from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection

from kcnrc.errors import Forbidden, Unauthenticated, Unavailable
from kcnrc.store import doors, events, galleries, keys
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow

_ACTS_AS = {
    "door": {"door"},
    "enroller": {"door", "enroller"},
    "auditor": {"auditor"},
    "admin": {"door", "enroller", "auditor", "admin"},
}


@dataclass(frozen=True)
class Caller:
    """A key, with its gallery and door as they stood when it was checked."""

    key: KeyRow
    gallery: GalleryRow
    door: DoorRow | None = None  # The key's own, or the one that an admin is trying.

    @property
    def rotation(self) -> int:
        return (self.door or self.key).rotation

    def record(self, connection: Connection, kind: str, person: int | None = None, **detail: Any) -> str:
        """Returns the event's id."""
        event = EventRow(kind, self.gallery.id, person=person, detail=detail or None)
        record(connection, self.key, event)
        return event.id


def record(connection: Connection, by: KeyRow | None, event: EventRow) -> None:
    """Stores the event of a change. Every write does, so none completes under a revoked key."""
    if by:
        confirm(connection, by)
    events.add(connection, [replace(event, key_id=by.id if by else None)])


def confirm(
    connection: Connection, key: KeyRow, gallery_id: str | None = None
) -> tuple[KeyRow, DoorRow | None, GalleryRow | None]:
    """Checks a key again, as it may have been revoked or limited while its request was arriving."""
    found = keys.authenticate(connection, key.digest, gallery_id)
    if found is None or found[0].galleries != key.galleries:
        raise invalid_key()
    return found


def reload_caller(connection: Connection, caller: Caller) -> Caller:
    """The same key, gallery and door, as they are now."""
    key, door, gallery = confirm(connection, caller.key, caller.gallery.id)
    if gallery is None or gallery.row_id != caller.gallery.row_id:
        raise galleries.not_found()
    if caller.door:
        door = door or doors.find(connection, caller.door.id)
        if door is None or (door.row_id, door.gallery) != (caller.door.row_id, caller.door.gallery):
            raise Unavailable("gallery_changed", "The door was moved or deleted during the request; try again.")
    return Caller(key, gallery, door)


def invalid_key() -> Unauthenticated:
    return Unauthenticated("invalid_key", "The key is unknown or revoked.")


def require_role(key: KeyRow, role: str) -> None:
    if role not in _ACTS_AS[key.role]:
        raise Forbidden("role_required", f"This needs a key with the role `{role}`; this one has `{key.role}`.")


def may_use(key: KeyRow | None, gallery_id: str | None) -> bool:
    """No key stands for the service's host, and no gallery for all galleries."""
    return key is None or key.galleries is None or gallery_id in key.galleries


def require_gallery(key: KeyRow | None, gallery_id: str | None) -> None:
    if key and not may_use(key, gallery_id):
        raise Forbidden("gallery_forbidden", f"This key is limited to the galleries: {', '.join(key.galleries or [])}.")
