"""Watches one door's camera: connects, reconnects, and turns its visits into attempts."""

import logging
import random
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from kcnrc.cameras.streams import LiveStream, Report
from kcnrc.cameras.visits import Visits
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.devices import camera_of
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.recognition import Recogniser
from kcnrc.doors.sources import CameraAttempt
from kcnrc.errors import KcnrcError, TooOften, TooSlow
from kcnrc.gallery.live import GalleryChanged
from kcnrc.plumbing.arrays import Pixels
from kcnrc.plumbing.cpu import activity
from kcnrc.schemas.cameras import CameraStatus
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.tables import now

log = logging.getLogger(__name__)
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 8
_FROZEN_S, _RECONNECT_FROZEN_S = 10, 60
_STILL_LOOK_EVERY_S = 2


class Watcher(threading.Thread):
    def __init__(self, store: Store, recogniser: Recogniser, attempts: Attempts, door: DoorRow) -> None:
        super().__init__(name=f"camera-{door.id}", daemon=True)
        self.door, self._store, self._attempts = door, store, attempts
        self.stopping = threading.Event()
        self.status: CameraStatus | None = None  # None until something is known.
        self.last_frame: Pixels | None = None
        self._visits = Visits(recogniser, attempts, self._decide)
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
        if (camera := camera_of(self._store.cipher, self.door)) is None:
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
            with self._store.database.read() as connection:
                source = CameraAttempt.at(connection, self.door, _wall_time(at))
            with activity.working():  # Then each network takes one core, which costs the least CPU.
                self._visits.see(source, pixels, at)
        except GalleryChanged:
            return
        except KcnrcError as error:
            self._trouble = error.detail
        else:
            self._trouble = None

    def _decide(self, foreseen: Outcome, seen_at: float) -> bool:
        """Returns whether the person was admitted."""
        with suppress(TooOften, TooSlow):
            if foreseen.verdict.decision == "match":
                return self._attempts.decide(foreseen.recognition).verdict.decision == "match"
            self._attempts.refuse(replace(foreseen, event=replace(foreseen.event, time=_wall_time(seen_at))))
        return False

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


def _wall_time(monotonic: float) -> datetime:
    return now() - timedelta(seconds=time.monotonic() - monotonic)
