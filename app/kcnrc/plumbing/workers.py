"""The one pool of worker processes. They do what would hold up the interpreter that answers doors.

Whatever no worker takes or finishes is done in the service's own process, so a dead or frozen one loses nothing.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError, ProcessPoolExecutor
from functools import cached_property, partial
from multiprocessing import get_context, parent_process
from typing import Any

from kcnrc.errors import KcnrcError
from kcnrc.plumbing import memory
from kcnrc.plumbing.cpu import activity

log = logging.getLogger(__name__)
Preparation = tuple[Hashable, ...]  # A function and its arguments, such as one that loads networks.
_QUICK_JOB_S, _QUICK_WAIT_S = 3, 0.2
_PLACES = 2  # For quick jobs at each worker, so that its next one is waiting when it finishes.
_PREPARING_S, _PAUSE_AFTER_FAILED_START_S = 60, 10


class _Worker:
    """An executor with one process, so that a failure breaks no other worker's job. It starts with its first."""

    def __init__(self, set_up: Callable[[], None]) -> None:
        self._set_up = set_up
        self.prepared: set[Preparation] = set()
        self.quick_jobs = 0
        self.is_held = False  # By a long job or a preparation, behind which no quick job may wait.

    @cached_property
    def executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, get_context("spawn"), _start, (self._set_up,))

    def kill(self) -> None:
        if "executor" in vars(self):
            self.executor.kill_workers()


class Workers:
    def __init__(self, count: int, set_up: Callable[[], None]) -> None:
        """`set_up` runs first in each process. It and all jobs must be ones that can be pickled."""
        self._set_up, self._all = set_up, [_Worker(set_up) for _ in range(count)]
        self._turn = threading.Condition()
        self._preparing = threading.Lock()

    def long_job[T](self, job: Callable[[], T], seconds: float) -> T | None:
        """None if no worker became free, or then finished, within that time."""
        with activity.working():
            with self._turn:
                if not (free := self._turn.wait_for(self._free, seconds if self._all else 0)):
                    return None
                free[0].is_held = True
            return self._run_held(free[0], job, seconds)

    def quick_job[T](self, job: Callable[[], T], preparation: Preparation) -> T | None:
        """For what a door may wait on. It waits only behind other quick jobs, and never for a worker to get ready."""

        def ready() -> list[_Worker]:
            return [one for one in self._free() if preparation in one.prepared]

        with self._turn:
            if all(one.quick_jobs for one in ready()):
                self._prepare_another(preparation)
            patience = _QUICK_WAIT_S if ready() and len(ready()) == len(self._all) else 0
            if not (
                roomy := self._turn.wait_for(lambda: [one for one in ready() if one.quick_jobs < _PLACES], patience)
            ):
                return None
            roomy[0].quick_jobs += 1
        try:
            return self._run(roomy[0], job, _QUICK_JOB_S)
        finally:
            with self._turn:
                roomy[0].quick_jobs -= 1
                self._turn.notify()

    def close(self) -> None:
        with self._turn:
            workers, self._all = self._all, []
        for worker in workers:
            worker.kill()

    def _free(self) -> list[_Worker]:
        """The least busy first, and otherwise always in one order, so that few are ever started."""
        return sorted((one for one in self._all if not one.is_held), key=lambda one: one.quick_jobs)

    def _prepare_another(self, preparation: Preparation) -> None:
        def prepare(worker: _Worker) -> None:
            self._run_held(worker, partial(_prepared, *preparation), _PREPARING_S)
            if worker not in self._all:
                time.sleep(_PAUSE_AFTER_FAILED_START_S)
            self._preparing.release()

        worker = next((one for one in self._free() if preparation not in one.prepared), None)
        if worker and self._preparing.acquire(blocking=False):  # One at a time, so that a passing overlap starts one.
            worker.is_held = True
            worker.prepared.add(preparation)
            threading.Thread(target=prepare, args=(worker,), name="worker-start", daemon=True).start()

    def _run_held[T](self, worker: _Worker, job: Callable[[], T], seconds: float) -> T | None:
        try:
            return self._run(worker, job, seconds)
        finally:
            with self._turn:
                worker.is_held = False
                self._turn.notify_all()

    def _run[T](self, worker: _Worker, job: Callable[[], T], seconds: float) -> T | None:
        try:
            return worker.executor.submit(job).result(seconds)
        except (RuntimeError, CancelledError, OSError) as error:  # It is broken, killed for another job, or too slow.
            worker.kill()
            with self._turn:
                if worker in self._all:
                    log.warning("A worker process is replaced, as it has ended or hangs (%s).", type(error).__name__)
                    self._all = [*(one for one in self._all if one is not worker), _Worker(self._set_up)]
        except KcnrcError:
            pass  # The service meets it too, and reports it.
        except Exception:
            log.exception("A job failed in a worker process, and is done in the service's own.")
        return None


def keep_secrets_from_children() -> None:
    """Call it once the settings are read. Workers and decoders inherit the environment."""
    for name in [name for name in os.environ if name.startswith("KCNRC_")]:
        del os.environ[name]
    # The tracker that cleans up after the executors would otherwise report that as a leak.
    quiet = "ignore:resource_tracker"
    os.environ.update(OPENBLAS_NUM_THREADS="1", PYTHONSAFEPATH="1", PYTHONWARNINGS=quiet)


def _start(set_up: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the service, whose workers end with it.
    threading.Thread(target=_end_with_the_service, name="service-watch", daemon=True).start()
    memory.tune_malloc()
    set_up()


def _end_with_the_service() -> None:
    if service := parent_process():
        service.join()
        os._exit(0)


def _prepared(function: Any, *arguments: Hashable) -> None:
    function(*arguments)
    gc.freeze()
    memory.release()
