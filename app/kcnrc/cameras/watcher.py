"""Watches one door's camera: connects, reconnects, and turns its visits into attempts."""

import logging
import random
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from kcnrc.cameras.streams import LiveStream, Report
from kcnrc.cameras.visits import Visits
from kcnrc.doors.attempts import AtCamera, Attempts, Outcome
from kcnrc.doors.devices import camera_of
from kcnrc.doors.recording import check_rate
from kcnrc.errors import KcnrcError, TooOften
from kcnrc.gallery.live import GalleryChanged
from kcnrc.plumbing.arrays import Pixels
from kcnrc.plumbing.cpu import activity
from kcnrc.schemas.cameras import CameraStatus
from kcnrc.store import doors, galleries
from kcnrc.store.doors import DoorRow
from kcnrc.store.tables import now

log = logging.getLogger(__name__)
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 8
_FROZEN_S, _RECONNECT_FROZEN_S = 10, 60
_STILL_LOOK_EVERY_S = 2
_OLDEST_MATCH_S = 1.5


class Watcher(threading.Thread):
    def __init__(self, attempts: Attempts, door: DoorRow, owner: str) -> None:
        super().__init__(daemon=True)
        self.door, self._attempts, self._owner = door, attempts, owner
        self.stopping = threading.Event()
        self.status: CameraStatus | None = None  # None until something is known.
        self.last_frame: Pixels | None = None
        self._visits = Visits(attempts, self._commit)
        self._trouble: str | None = None  # Why frames that do come cannot be judged.
        self._retry_s = _FIRST_RETRY_S

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._watch()
            except KcnrcError as error:
                self.status = CameraStatus(state="down", detail=error.detail)
            except Exception as error:
                log.exception("Watching the camera of door %s failed.", self.door.id)
                self.status = CameraStatus(state="down", detail=f"Watching failed with {type(error).__name__}.")
            self.last_frame = None
            self.stopping.wait(self._retry_s * random.uniform(0.8, 1.2))
            self._retry_s = min(2 * self._retry_s, _LONGEST_RETRY_S)
            with suppress(KcnrcError):
                self._visits.pass_time(time.monotonic())

    def _watch(self) -> None:
        if (camera := camera_of(self._attempts.store.cipher, self.door)) is None:
            return
        with LiveStream(camera) as stream:
            looked_at = 0.0
            while not self.stopping.wait(max(looked_at + self._visits.pause_s - time.monotonic(), 0)):
                is_quiet = self._visits.is_empty and time.monotonic() < looked_at + _STILL_LOOK_EVERY_S
                report, pixels = stream.newest(only_if_moved=is_quiet)
                if pixels is None:
                    self._visits.pass_time(time.monotonic())
                else:
                    self.last_frame, looked_at = pixels, time.monotonic()
                    self._look(pixels, report.time)
                still_s = time.monotonic() - (report.changed_at or stream.opened_at)
                self._note_health(report, still_s)
                if still_s > _RECONNECT_FROZEN_S:
                    return
                if time.monotonic() > stream.opened_at + _LONGEST_RETRY_S and report.heard_at:
                    self._retry_s = _FIRST_RETRY_S

    def _look(self, pixels: Pixels, at: float) -> None:
        try:
            if source := self._source():
                with activity.working():  # Then each network takes one core, which costs the least CPU.
                    self._visits.see(source, pixels, at)
        except GalleryChanged:
            return
        except KcnrcError as error:
            self._trouble = error.detail
        else:
            self._trouble = None

    def _source(self) -> AtCamera | None:
        """The door as it is now. None once the camera has changed, or may be another replica's."""
        with self._attempts.store.database.read() as connection:
            door = doors.find(connection, self.door.id)
            gallery = door and galleries.find(connection, door.gallery)
        if not (door and gallery and door.camera == self.door.camera):
            return None
        return (
            AtCamera(gallery, door)
            if door.camera_owner == self._owner and door.camera_lease_until > time.time()
            else None
        )

    def _commit(self, outcome: Outcome, seen_at: float) -> bool:
        age_s, door = time.monotonic() - seen_at, outcome.source.door or self.door
        if outcome.verdict.decision == "match" and age_s > _OLDEST_MATCH_S:
            return False
        try:
            check_rate(door)
            self._attempts.commit(replace(outcome, event=replace(outcome.event, time=now() - timedelta(seconds=age_s))))
        except TooOften:
            return False
        return True

    def _note_health(self, report: Report, still_s: float) -> None:
        size = None if self.last_frame is None else list(self.last_frame.shape[1::-1])
        rate = report.frames_per_second and round(report.frames_per_second, 1)
        if self._trouble:
            self.status = CameraStatus(state="down", detail=self._trouble, size=size, frames_per_second=rate)
        elif report.heard_at and still_s > _FROZEN_S:
            detail = "It keeps sending the same picture."
            self.status = CameraStatus(state="frozen", detail=detail, size=size, frames_per_second=rate)
        elif report.changed_at:
            self.status = CameraStatus(state="live", size=size, frames_per_second=rate)
