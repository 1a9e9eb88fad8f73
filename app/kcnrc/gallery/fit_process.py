"""Fits models in another process while doors are in use, because a fit in this one holds up their interpreter."""

import logging
import os
import pickle
import queue
import socket
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from logging.handlers import QueueHandler
from typing import Any

from sqlalchemy import URL

from kcnrc.calibration.priors import Prior
from kcnrc.gallery.new_model import NewModel, fit
from kcnrc.plumbing.cpu import run_only_when_idle
from kcnrc.plumbing.processes import start_child
from kcnrc.store.cipher import Cipher
from kcnrc.store.database import Database
from kcnrc.store.encrypted import Store

log = logging.getLogger(__name__)
_IN_USE_S = 300  # After an attempt.
_KEPT_S = 30  # After a fit, as the next often follows.
# It runs only on idle cores. If it is starved, the service fits the model after this long.
_PATIENCE_S, _FACES_A_SECOND = 10, 4000


class _Child:
    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._process = start_child(__name__, stdin=theirs.fileno())
        run_only_when_idle(self._process.pid)

    def ask(self, request: object, timeout_s: float) -> tuple[NewModel | None, list[logging.LogRecord]]:
        self._socket.settimeout(timeout_s)
        self._socket.sendall(pickle.dumps(request))
        with self._socket.makefile("rb") as answer:  # From a file, arrays are read straight into place.
            return pickle.load(answer)  # type: ignore[no-any-return]

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()


class FitProcess:
    def __init__(self, store: Store, priors: Mapping[str, Prior]) -> None:
        self._request = store.database.url, store.cipher, priors
        self._child: _Child | None = None
        self._busy = threading.Lock()
        self._attempt_at = self._fitted_at = -float("inf")

    def note_attempt(self) -> None:
        self._attempt_at = time.monotonic()

    @property
    def doors_are_in_use(self) -> bool:
        return time.monotonic() < self._attempt_at + _IN_USE_S

    def fit(self, gallery: int, faces: int) -> NewModel | None:
        """None if the caller should fit it itself: no door would notice, or the process is busy or has failed."""
        if not self.doors_are_in_use or not self._busy.acquire(blocking=False):
            return None
        try:
            self._child = self._child or _Child()
            new, records = self._child.ask((*self._request, gallery), _PATIENCE_S + faces / _FACES_A_SECOND)
        except (OSError, EOFError, pickle.UnpicklingError):
            log.warning("The fitting process has ended or is slow, so this model is fitted in the service's own.")
            self._end()
            return None
        finally:
            self._fitted_at = time.monotonic()
            self._busy.release()
        for record in records:
            logging.getLogger(record.name).handle(record)
        return new

    def end_if_idle(self) -> None:
        if time.monotonic() > self._fitted_at + _KEPT_S and self._busy.acquire(blocking=False):
            try:
                self._end()
            finally:
                self._busy.release()

    def _end(self) -> None:
        if child := self._child:
            self._child = None
            child.end()


def _fit(url: URL, cipher: Cipher, priors: Mapping[str, Prior], gallery: int) -> NewModel | None:
    with suppress(Exception), closing(Database(url)) as database:  # The service then fits it, and reports the cause.
        return fit(Store(database, cipher), priors, gallery)
    return None


def _work() -> None:
    service = socket.socket(fileno=sys.stdin.fileno())
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logging.basicConfig(format="%(message)s", handlers=[QueueHandler(records)])
    logging.captureWarnings(True)

    def answer(request: tuple[Any, ...]) -> None:
        new = _fit(*request)
        with suppress(ConnectionError), service.makefile("wb") as answers:
            pickle.dump((new, [records.get() for _ in range(records.qsize())]), answers, protocol=5)

    # This thread keeps listening, so that a fit does not hold the database open after the service has ended.
    with suppress(EOFError, ConnectionError, pickle.UnpicklingError), service.makefile("rb") as requests:
        while True:
            threading.Thread(target=answer, args=[pickle.load(requests)]).start()
    os._exit(0)


if __name__ == "__main__":
    _work()
