"""The one pool of worker processes. They do what would hold up the interpreter that answers doors.

Whatever no worker takes or finishes is done in the service's own process, so a dead or frozen one loses nothing.
"""

import gc
import logging
import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cached_property, partial
from multiprocessing import parent_process
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any, TypeVar

from kcnrc.errors import KcnrcError
from kcnrc.plumbing import memory
from kcnrc.plumbing.cpu import activity

T = TypeVar("T")
log = logging.getLogger(__name__)
Preparation = tuple[Hashable, ...]  # A function and its arguments, such as one that loads networks.
_QUICK_JOB_S, _QUICK_WAIT_S = 3, 0.2
_PREPARING_S, _PAUSE_AFTER_FAILED_START_S = 60, 10


class _Worker(SpawnContext):
    """An executor with one process, so that a failure breaks no other worker's job. It starts with its first."""

    def __init__(self, set_up: Callable[[], None]) -> None:
        self._set_up = set_up
        self.process: SpawnProcess | None = None
        self.prepared: set[Preparation] = set()

    def Process(self, **options: Any) -> SpawnProcess:  # type: ignore[override]
        """The executor gets its process here, as it has no way of its own to kill a frozen one."""
        self.process = SpawnProcess(name="worker", **options)
        return self.process

    @cached_property
    def executor(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, self, _start, (self._set_up,))

    def kill(self) -> None:
        if self.process and self.process.pid:
            self.process.kill()


class Workers:
    def __init__(self, count: int, set_up: Callable[[], None]) -> None:
        """`set_up` runs first in each process. It and all jobs must be ones that can be pickled."""
        self._set_up, self._all = set_up, {_Worker(set_up) for _ in range(count)}
        self._on_quick_jobs: set[_Worker] = set()
        self._preparing = threading.Lock()
        self._idle: queue.LifoQueue[_Worker] = queue.LifoQueue()  # Last in first out, so that few are ever started.
        for worker in self._all:
            self._idle.put(worker)

    def long_job(self, job: Callable[[], T], seconds: float) -> T | None:
        """None if no worker became free, or then finished, within that time."""
        with activity.working():
            worker = self._take(seconds if self._all else 0)
            return self._run(worker, job, seconds) if worker else None

    def quick_job(self, job: Callable[[], T], preparation: Preparation) -> T | None:
        """For what a door may wait on. It waits only behind other quick jobs, and never for a worker to get ready."""
        if (worker := self._take(_QUICK_WAIT_S if self._on_quick_jobs else 0)) is None:
            return None
        if preparation in worker.prepared:
            self._on_quick_jobs.add(worker)
            return self._run(worker, job, _QUICK_JOB_S)
        if self._preparing.acquire(blocking=False):  # One at a time, so that a passing overlap starts only one.
            threading.Thread(target=self._prepare, args=(worker, preparation), name="worker-start", daemon=True).start()
        else:
            self._idle.put(worker)
        return None

    def close(self) -> None:
        workers, self._all = self._all, set()
        for worker in list(workers):
            worker.kill()

    def _take(self, wait_s: float) -> _Worker | None:
        try:
            return self._idle.get(timeout=wait_s)
        except queue.Empty:
            return None

    def _prepare(self, worker: _Worker, preparation: Preparation) -> None:
        worker.prepared.add(preparation)
        self._run(worker, partial(_prepared, *preparation), _PREPARING_S)
        if worker not in self._all:
            time.sleep(_PAUSE_AFTER_FAILED_START_S)
        self._preparing.release()

    def _run(self, worker: _Worker, job: Callable[[], T], seconds: float) -> T | None:
        next_idle = worker
        try:
            return worker.executor.submit(job).result(seconds)
        except (BrokenExecutor, OSError) as error:  # A timeout is an OSError.
            worker.kill()
            if worker in self._all:
                log.warning("A worker process is replaced, as it has ended or hangs (%s).", type(error).__name__)
                self._all.add(next_idle := _Worker(self._set_up))
                self._all.discard(worker)
        except KcnrcError:
            pass  # The service meets it too, and reports it.
        except Exception:
            log.exception("A job failed in a worker process, and is done in the service's own.")
        finally:
            self._on_quick_jobs.discard(worker)
            if next_idle in self._all:
                self._idle.put(next_idle)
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
