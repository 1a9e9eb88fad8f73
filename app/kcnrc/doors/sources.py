"""Where faces come from, which settles what may follow from their decision."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from sqlalchemy import Connection

from kcnrc.auth.callers import Caller, reload_caller
from kcnrc.gallery.live import GalleryChanged
from kcnrc.store import doors, galleries, leases
from kcnrc.store.doors import DoorRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow


@dataclass(frozen=True)
class Source:
    key: KeyRow | None
    gallery: GalleryRow
    door: DoorRow | None

    def reloaded(self, connection: Connection) -> Self:
        """With its rows as they are now. Raises if it may not ask any more."""
        assert self.key
        return replace(self, **vars(reload_caller(connection, Caller(self.key, self.gallery, self.door))))


class LookUp(Source):
    """Concerns no door."""


@dataclass(frozen=True)
class Trial(Source):
    """An admin's, judged as at the door. It unlocks nothing, teaches nothing and counts no failure."""

    door: DoorRow


@dataclass(frozen=True)
class Attempt(Source):
    """Someone is at the door. Only this can unlock it."""

    door: DoorRow


@dataclass(frozen=True)
class CameraAttempt(Attempt):
    """Has no key. It stands while this replica watches the door's camera."""

    seen_at: datetime

    @classmethod
    def at(cls, connection: Connection, watched: DoorRow, seen_at: datetime) -> Self:
        door = doors.find(connection, watched.id)
        holder = leases.holders(connection).get(watched.camera_lease)
        if door is None or door.camera != watched.camera or holder != leases.THIS_REPLICA:
            raise GalleryChanged
        return cls(None, galleries.existing(connection, door.gallery), door, seen_at)

    def reloaded(self, connection: Connection) -> Self:
        return self.at(connection, self.door, self.seen_at)


def source_of(caller: Caller) -> Source:
    if caller.door is None:
        return LookUp(caller.key, caller.gallery, None)
    return (Attempt if caller.key.role == "door" else Trial)(caller.key, caller.gallery, caller.door)
