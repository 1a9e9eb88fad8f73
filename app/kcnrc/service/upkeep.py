"""Background work. Each kind has a thread of its own, so that none waits behind a long fit."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from kcnrc.audit.delivery import deliver, due_webhooks
from kcnrc.doors.devices import camera_status
from kcnrc.errors import KcnrcError
from kcnrc.gallery.fitting import Fitter
from kcnrc.plumbing import memory
from kcnrc.service import retention
from kcnrc.service.wiring import Service
from kcnrc.store import doors, galleries, leases, webhooks
from kcnrc.store.galleries import GalleryRow

log = logging.getLogger(__name__)
_TICK_S, _SLOW_TICK_S = 0.25, 1
_PAUSE_AFTER_FAILURE_S = 2  # Well within a camera's lease.


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._fitter = Fitter(service.database, service.models)
        self._stopping = threading.Event()
        self._senders: dict[str, threading.Thread] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        service, each_gallery = self._service, self._for_each_gallery
        notes = service.event_log.flush, service.recorder.last_heard.store, service.key_use.store
        days = service.settings.event_retention_days
        erase_leavers = partial(retention.erase_leavers_faces, service.store)
        threads = [
            cameras := self._start("cameras", _TICK_S, service.cameras.renew_and_watch),
            self._start("refits", _TICK_S, partial(each_gallery, self._fitter.refit_if_due)),
            self._start("door-models", _TICK_S, partial(each_gallery, self._measure_doors)),
            self._start("switching", _TICK_S, partial(each_gallery, service.switcher.continue_switch)),
            self._start("directory", _SLOW_TICK_S, service.directory.update_indexes),
            self._start("webhooks", _TICK_S, self._send_webhooks),
            self._start("retention", _TICK_S, partial(retention.purge, service.store, days)),
            self._start("leavers", _SLOW_TICK_S, partial(each_gallery, erase_leavers)),
            self._start("notes", _SLOW_TICK_S, *notes, partial(retention.purge_pictures, service.database)),
            self._start("metrics", _SLOW_TICK_S, self._measure, memory.release),
        ]
        if home_assistant := service.unlocker.home_assistant:
            threads.append(self._start("home-assistant", _SLOW_TICK_S, home_assistant.publish_doors))
        with service.unlocker.running():
            try:
                yield
            finally:
                self._stopping.set()
                cameras.join(timeout=5)
                self._try(service.cameras.stop)
        service.features.default_weights.stop()
        service.liveness_weights.stop()
        for thread in threads:
            thread.join(timeout=5)  # A long fit can be dropped; it is stored whole or not at all.
        all(map(self._try, notes))

    def _start(self, name: str, every_s: float, *chores: Callable[[], None]) -> threading.Thread:
        def repeat() -> None:
            pause = every_s
            while not self._stopping.wait(pause):
                pause = every_s if all([*map(self._try, chores)]) else _PAUSE_AFTER_FAILURE_S

        thread = threading.Thread(target=repeat, name=name, daemon=True)
        thread.start()
        return thread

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

    def _for_each_gallery(self, chore: Callable[[GalleryRow], None]) -> None:
        with self._service.database.read() as connection:
            rows = galleries.every(connection)
        outcomes = [self._try(chore, row) for row in rows]
        if not all(outcomes):
            self._stopping.wait(_PAUSE_AFTER_FAILURE_S)

    def _measure_doors(self, row: GalleryRow) -> None:
        self._service.door_memory.measure_again(row, self._service.models.live(row).current(row))

    def _send_webhooks(self) -> None:
        """Each on a thread of its own, so that a slow receiver delays no other."""
        self._senders = {one: sender for one, sender in self._senders.items() if sender.is_alive()}
        for webhook_id in due_webhooks(self._service.store) - self._senders.keys():
            arguments = deliver, self._service.store, webhook_id
            self._senders[webhook_id] = threading.Thread(target=self._try, args=arguments, name="webhook", daemon=True)
            self._senders[webhook_id].start()

    def _measure(self) -> None:
        metrics, models = self._service.metrics, self._service.models
        with self._service.database.read() as connection:
            rows, every_door, running = galleries.every(connection), doors.every(connection), leases.holders(connection)
            metrics.webhooks_waiting.set(webhooks.waiting(connection))
        cameras = {door.id: status for door in every_door if (status := camera_status(door, running))}
        metrics.show_doors(
            {door.id: door.last_heard_at.timestamp() if door.last_heard_at else 0 for door in every_door},
            {door: status.state == "live" for door, status in cameras.items()},
            {door: status.frames_per_second or 0 for door, status in cameras.items()},
        )
        models.forget_all_but(rows)
        self._service.door_memory.forget_all_but(rows)
        metrics.erasures_pending.set(sum(map(models.is_erasure_pending, rows)))
        metrics.faces.set(sum(self._fitter.faces.get(row.row_id, 0) for row in rows))
