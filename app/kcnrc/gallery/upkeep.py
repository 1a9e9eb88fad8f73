"""Background work: writing events, sending webhooks, refitting, changing features, and erasing."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from kcnrc import memory
from kcnrc.cpu import give_way_to_doors
from kcnrc.errors import KcnrcError
from kcnrc.gallery import erasure, retention, switching
from kcnrc.gallery.delivery import deliver, report_damage
from kcnrc.gallery.live import SMALL_GALLERY_FACES, has_other_recipe, is_outdated
from kcnrc.gallery.service import Service
from kcnrc.gallery.snapshot import REFIT_DRIFT, Snapshot
from kcnrc.store import galleries, webhooks
from kcnrc.store.galleries import GalleryRow

log = logging.getLogger(__name__)
_TICK_S = 0.25
_RELEASE_S = 2
_PAUSE_AFTER_FAILURE_S = 3
_QUIET_S = 1.0
_QUIET_FITS = 10  # A gallery that is slow to fit waits longer, so that fitting takes a tenth of a core at most.


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._stopping = threading.Event()
        self._last_change: dict[int, tuple[int, float]] = {}  # Revision and time, by gallery.
        self._fit_not_before: dict[int, float] = {}
        self._faces: dict[int, int] = {}
        self._senders: dict[int, threading.Thread] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        chores = [(chore, _TICK_S) for chore in (self._service.events.flush, self._tend_galleries, self._send_webhooks)]
        chores.append((memory.release, _RELEASE_S))
        threads = [threading.Thread(target=self._repeat, args=chore, daemon=True) for chore in chores]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._service.default_weights.stop()
            for thread in threads:
                thread.join(timeout=5)  # A long fit can be dropped; it is stored whole or not at all.
            self._try(self._service.events.flush)

    def _repeat(self, chore: Callable[[], None], every_s: float) -> None:
        if chore == self._tend_galleries:
            give_way_to_doors()
        pause = every_s
        while not self._stopping.wait(pause):
            pause = every_s if self._try(chore) else _PAUSE_AFTER_FAILURE_S

    def _try(self, chore: Callable[..., object], *arguments: object) -> bool:
        try:
            chore(*arguments)
        except KcnrcError as error:
            log.warning("Background work will be tried again: %s", error.detail)
        except Exception:
            log.exception("Background work failed, and will be tried again.")
        else:
            return True
        self._service.metrics.background_failures.inc()
        return False

    def _send_webhooks(self) -> None:
        """Each on a thread of its own, so that a slow receiver delays no other."""
        with self._service.database.read() as connection:
            every = webhooks.every(connection, self._service.cipher)
            due = [one for one in every if webhooks.has_work(connection, one)]
            self._service.metrics.webhooks_waiting.set(webhooks.waiting(connection) if every else 0)
        for webhook in every:
            if webhook.status == "damaged":
                report_damage(webhook.id)
        self._senders = {key: sender for key, sender in self._senders.items() if sender.is_alive()}
        for webhook in due:
            if webhook.key not in self._senders:
                sender = threading.Thread(target=self._try, args=(deliver, self._service, webhook.id), daemon=True)
                self._senders[webhook.key] = sender
                sender.start()

    def _tend_galleries(self) -> None:
        with self._service.database.read() as connection:
            rows = galleries.every(connection)
        self._service.forget_all_but(rows)
        self._try(retention.purge, self._service)
        if self._service.database.needs_scrub:
            self._try(self._service.database.scrub)
        self._service.metrics.erasures_pending.set(sum(erasure.is_pending(self._service, row) for row in rows))
        self._service.metrics.faces.set(sum(self._faces.get(row.key, 0) for row in rows))
        for row in rows:
            if time.monotonic() >= self._fit_not_before.get(row.key, 0) and not self._try(self._tend, row):
                self._fit_not_before[row.key] = time.monotonic() + _PAUSE_AFTER_FAILURE_S

    def _tend(self, row: GalleryRow) -> None:
        live = self._service.live(row)
        live.adopt_stored_model(row)
        snapshot = live.current(row)
        self._faces[row.key] = snapshot.census.faces
        if self._fit_is_due(row, snapshot, live.fit_seconds):
            with self._lease(row, timedelta(seconds=20 + snapshot.census.faces / 2000)) as granted:
                if granted:
                    snapshot = live.refit(row)
        erasure.finish(self._service, row, snapshot)
        switching.end_fallback(self._service, row)
        if row.next_features:
            with self._lease(row, timedelta(seconds=20)) as granted:
                if granted:
                    switching.advance(self._service, row)

    def _fit_is_due(self, row: GalleryRow, snapshot: Snapshot, fit_seconds: float) -> bool:
        revision, since = self._last_change.get(row.key, (-1, 0.0))
        if revision != row.revision:
            since = time.monotonic()
            self._last_change[row.key] = row.revision, since
        if not is_outdated(snapshot, row):
            return False
        patience = _QUIET_S + _QUIET_FITS * fit_seconds
        drifted = snapshot.drift >= REFIT_DRIFT and snapshot.census.faces > SMALL_GALLERY_FACES
        # An erasure does not wait for quiet, which a busy gallery might never have.
        erased = row.erased_revision > snapshot.model.revision and snapshot.model.age_seconds > patience
        return drifted or erased or has_other_recipe(snapshot, row) or time.monotonic() - since > patience

    @contextmanager
    def _lease(self, row: GalleryRow, duration: timedelta) -> Iterator[bool]:
        """Only saves replicas from doing the same work twice; nothing depends on it for being right."""
        database = self._service.database
        if database.file:
            yield True
            return
        with database.write() as connection:
            granted = galleries.take_lease(connection, row.key, duration)
        try:
            yield granted
        finally:
            if granted:
                with database.write() as connection:
                    galleries.set_lease(connection, row.key, None)
