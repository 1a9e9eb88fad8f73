"""Gives each camera to one replica, by a lease in the database, and stores how the cameras are doing."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prometheus_client import CollectorRegistry, Gauge
from sqlalchemy import Connection

from kcnrc.cameras.watcher import Watcher
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.devices import camera_status
from kcnrc.errors import KcnrcError
from kcnrc.plumbing.arrays import Pixels
from kcnrc.store import doors, events
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow

log = logging.getLogger(__name__)
_TICK_S = 0.4
_LEASE_S, _RENEW_EVERY_S = 7, 2


class Cameras:
    def __init__(self, attempts: Attempts, registry: CollectorRegistry) -> None:
        self._attempts, self._database = attempts, attempts.store.database
        self._owner = secrets.token_hex(8)
        self._watchers: dict[str, Watcher] = {}
        self._stopping = threading.Event()
        self._up = Gauge("kcnrc_camera_up", "1 if the door's camera is live.", ["door"], registry=registry)
        self._rate = Gauge("kcnrc_camera_frames_per_second", "As the camera sends them.", ["door"], registry=registry)
        self._measured: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join(timeout=5)

    def last_frame(self, door: DoorRow) -> Pixels | None:
        """None unless this replica watches that camera."""
        watcher = self._watchers.get(door.id)
        return watcher.last_frame if watcher and watcher.door.camera == door.camera else None

    def _run(self) -> None:
        while not self._stopping.wait(_TICK_S):
            try:
                self._update()
            except KcnrcError as error:
                log.warning("The cameras' leases will be tried again: %s", error.detail)
                self._stopping.wait(_RENEW_EVERY_S)
            except Exception:
                log.exception("The cameras' leases will be tried again.")
                self._stopping.wait(_RENEW_EVERY_S)
        if watchers := list(self._watchers.values()):
            self._watch_only([])
            for watcher in watchers:
                watcher.join(timeout=1)
            with suppress(KcnrcError), self._database.write() as connection:  # So that another takes over at once.
                for door in doors.every(connection):
                    if door.camera_owner == self._owner:
                        doors.change(connection, door.row_id, camera_lease_until=0)

    def _update(self) -> None:
        with self._database.read() as connection:
            rows = [door for door in doors.every(connection) if door.camera]
        if any(map(self._needs_storing, rows)):
            with self._database.write() as connection:
                for door in doors.every(connection):
                    if door.camera and (door.camera_owner == self._owner or door.camera_lease_until < time.time()):
                        self._renew(connection, door)
                rows = [door for door in doors.every(connection) if door.camera]
        self._watch_only([door for door in rows if door.camera_owner == self._owner])
        self._measure(rows)

    def _needs_storing(self, door: DoorRow) -> bool:
        if door.camera_owner != self._owner:
            return door.camera_lease_until < time.time()
        state = self._status(door).get("state")
        return state != (door.camera_status or {}).get("state") or (
            door.camera_lease_until < time.time() + _LEASE_S - _RENEW_EVERY_S
        )

    def _status(self, door: DoorRow) -> dict[str, object]:
        """The watcher's, or the stored one until it has found out."""
        watcher = self._watchers.get(door.id)
        if watcher and watcher.door.camera == door.camera and (status := watcher.status):
            return status.model_dump()
        return door.camera_status or {}

    def _renew(self, connection: Connection, door: DoorRow) -> None:
        status, lease = self._status(door), time.time() + _LEASE_S
        doors.change(
            connection, door.row_id, camera_owner=self._owner, camera_lease_until=lease, camera_status=status or None
        )
        was_out, is_out = ((one or {}).get("state") in ("down", "frozen") for one in (door.camera_status, status))
        if was_out != is_out:
            kind, detail = ("camera.dropped", {"cause": status["detail"]}) if is_out else ("camera.returned", None)
            events.add(connection, [EventRow(kind, door.gallery, door=door.id, detail=detail)])
            log.warning("The camera of door %s is %s. %s", door.id, status["state"], status["detail"] or "")

    def _watch_only(self, mine: list[DoorRow]) -> None:
        wanted = {door.id: door for door in mine}
        for door_id, watcher in list(self._watchers.items()):
            if door_id not in wanted or wanted[door_id].camera != watcher.door.camera or not watcher.is_alive():
                self._watchers.pop(door_id).stopping.set()
        for door_id in wanted.keys() - self._watchers.keys():
            self._watchers[door_id] = Watcher(self._attempts, wanted[door_id], self._owner)
            self._watchers[door_id].start()

    def _measure(self, rows: list[DoorRow]) -> None:
        statuses = {door.id: status for door in rows if (status := camera_status(door))}
        for gone in self._measured - statuses.keys():
            self._up.remove(gone)
            self._rate.remove(gone)
        self._measured = set(statuses)
        for door_id, status in statuses.items():
            self._up.labels(door_id).set(status.state == "live")
            self._rate.labels(door_id).set(status.frames_per_second or 0)
