"""Background work. Each chore has a thread of its own, so that none waits behind a long fit."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from kcnrc.audit.delivery import deliver, due_webhooks
from kcnrc.errors import KcnrcError
from kcnrc.gallery.fitting import Fitter
from kcnrc.plumbing import memory
from kcnrc.plumbing.cpu import lower_thread_priority
from kcnrc.service import retention
from kcnrc.service.wiring import Service
from kcnrc.store import doors, galleries, webhooks
from kcnrc.store.galleries import GalleryRow

log = logging.getLogger(__name__)
_TICK_S, _SLOW_TICK_S = 0.25, 1
_PAUSE_AFTER_FAILURE_S = 3


class Upkeep:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._fitter = Fitter(service.database, service.models)
        self._stopping = threading.Event()
        self._senders: dict[str, threading.Thread] = {}

    @contextmanager
    def running(self) -> Iterator[None]:
        service = self._service
        threads = [
            self._start(service.event_log.flush),
            self._start(self._send_webhooks),
            self._start(partial(retention.purge, service.store, service.settings.event_retention_days)),
            self._start(service.recorder.store_last_heard, _SLOW_TICK_S),
            self._start(service.key_use.store, _SLOW_TICK_S),
            self._start(service.directory.update_indexes, _SLOW_TICK_S, heavy=True),
            self._start(partial(retention.purge_pictures, service.database), _SLOW_TICK_S),
            self._start(self._measure, _SLOW_TICK_S),
            self._start(self._free_memory, 2 * _SLOW_TICK_S),
            self._start(partial(self._for_each_gallery, self._fitter.refit_if_due), heavy=True),
            self._start(self._measure_doors, heavy=True),
            self._start(partial(self._for_each_gallery, service.switcher.continue_switch), heavy=True),
        ]
        if home_assistant := service.unlocker.home_assistant:
            threads.append(self._start(home_assistant.publish_doors, _SLOW_TICK_S))
        try:
            with service.unlocker.running():
                yield
        finally:
            self._stopping.set()
            service.features.default_weights.stop()
            service.liveness_weights.stop()
            for thread in threads:
                thread.join(timeout=5)  # A long fit can be dropped; it is stored whole or not at all.
            self._try(service.event_log.flush)
            self._try(service.recorder.store_last_heard)

    def _start(self, chore: Callable[[], None], every_s: float = _TICK_S, *, heavy: bool = False) -> threading.Thread:
        def repeat() -> None:
            if heavy:
                lower_thread_priority()
            pause = every_s
            while not self._stopping.wait(pause):
                pause = every_s if self._try(chore) else _PAUSE_AFTER_FAILURE_S

        thread = threading.Thread(target=repeat, daemon=True)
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

    def _measure_doors(self) -> None:
        door_memory, models = self._service.door_memory, self._service.models
        self._for_each_gallery(lambda row: door_memory.measure_again(row, models.live(row).current(row)))

    def _send_webhooks(self) -> None:
        """Each on a thread of its own, so that a slow receiver delays no other."""
        self._senders = {one: sender for one, sender in self._senders.items() if sender.is_alive()}
        for webhook_id in due_webhooks(self._service.store) - self._senders.keys():
            arguments = deliver, self._service.store, webhook_id
            self._senders[webhook_id] = threading.Thread(target=self._try, args=arguments, daemon=True)
            self._senders[webhook_id].start()

    def _free_memory(self) -> None:
        self._service.models.fit_process.end_if_idle()
        memory.release()

    def _measure(self) -> None:
        metrics, models = self._service.metrics, self._service.models
        with self._service.database.read() as connection:
            rows = galleries.every(connection)
            metrics.webhooks_waiting.set(webhooks.waiting(connection))
            metrics.show_doors({door.id: door.last_heard_at for door in doors.every(connection)})
        models.forget_all_but(rows)
        self._service.door_memory.forget_all_but(rows)
        metrics.erasures_pending.set(sum(map(models.is_erasure_pending, rows)))
        metrics.faces.set(sum(self._fitter.faces.get(row.row_id, 0) for row in rows))
