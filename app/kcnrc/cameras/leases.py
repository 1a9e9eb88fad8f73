"""Gives each camera to one replica, by a lease in the database, and stores how the cameras are doing."""

import logging
import time

from sqlalchemy import Connection

from kcnrc.cameras.watcher import Watcher
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.recognition import Recogniser
from kcnrc.plumbing.arrays import Pixels
from kcnrc.store import doors, events, leases
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow

log = logging.getLogger(__name__)
_LEASE_S, _RENEW_EVERY_S = 7, 2


class Cameras:
    def __init__(self, store: Store, recogniser: Recogniser, attempts: Attempts) -> None:
        self._store, self._recogniser, self._attempts = store, recogniser, attempts
        self._watchers: dict[str, Watcher] = {}
        self._renewed_at = -float("inf")

    def last_frame(self, door: DoorRow) -> Pixels | None:
        """None unless this replica watches that camera."""
        watcher = self._watcher_of(door)
        return watcher.last_frame if watcher else None

    def renew_and_watch(self) -> None:
        with self._store.database.read() as connection:
            rows, holders = _doors_and_leases(connection)
        if any(self._needs_storing(door, holders.get(door.camera_lease)) for door in rows):
            with self._store.database.write() as connection:
                for door in doors.every(connection):
                    if door.camera and leases.take(connection, door.camera_lease, _LEASE_S):
                        self._store_status(connection, door)
                rows, holders = _doors_and_leases(connection)
            self._renewed_at = time.monotonic()
        self._watch_only([door for door in rows if holders.get(door.camera_lease) == leases.THIS_REPLICA])

    def stop(self) -> None:
        """Ends the leases, so that another replica takes over at once."""
        if watchers := list(self._watchers.values()):
            self._watch_only([])
            for watcher in watchers:
                watcher.join(timeout=1)
            with self._store.database.write() as connection:
                for watcher in watchers:
                    leases.end(connection, watcher.door.camera_lease)

    def _watcher_of(self, door: DoorRow) -> Watcher | None:
        watcher = self._watchers.get(door.id)
        return watcher if watcher and watcher.door.camera == door.camera else None

    def _needs_storing(self, door: DoorRow, holder: str | None) -> bool:
        if holder != leases.THIS_REPLICA:
            return holder is None
        has_changed = self._status(door).get("state") != (door.camera_status or {}).get("state")
        return has_changed or time.monotonic() > self._renewed_at + _RENEW_EVERY_S

    def _status(self, door: DoorRow) -> dict[str, object]:
        """The watcher's, or the stored one until it has found out."""
        watcher = self._watcher_of(door)
        return status.model_dump() if watcher and (status := watcher.status) else door.camera_status or {}

    def _store_status(self, connection: Connection, door: DoorRow) -> None:
        status = self._status(door)
        doors.change(connection, door.row_id, camera_status=status or None)
        was_out, is_out = ((one or {}).get("state") in ("down", "frozen") for one in (door.camera_status, status))
        if was_out != is_out:
            kind, detail = ("camera.dropped", {"cause": status["detail"]}) if is_out else ("camera.returned", None)
            events.add(connection, [EventRow(kind, door.gallery, door=door.id, detail=detail)])
            log.warning("The camera of door %s is %s. %s", door.id, status["state"], status["detail"] or "")

    def _watch_only(self, mine: list[DoorRow]) -> None:
        kept = {door.id for door in mine if (watcher := self._watcher_of(door)) and watcher.is_alive()}
        for door_id in self._watchers.keys() - kept:
            self._watchers.pop(door_id).stopping.set()
        for door in mine:
            if door.id not in kept:
                self._watchers[door.id] = Watcher(self._store, self._recogniser, self._attempts, door)
                self._watchers[door.id].start()


def _doors_and_leases(connection: Connection) -> tuple[list[DoorRow], dict[str, str]]:
    return [door for door in doors.every(connection) if door.camera], leases.holders(connection)
