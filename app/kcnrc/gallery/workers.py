"""Reads pictures in other processes while requests overlap, as one interpreter cannot keep several cores busy.

Workers hold the networks and nothing else. Galleries, limits, metrics and cameras stay in the service's process.
"""

import gc
import logging
import queue
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

from kcnrc.errors import KcnrcError
from kcnrc.gallery.probes import Reading
from kcnrc.plumbing import memory
from kcnrc.plumbing.cpu import activity, usable_cores
from kcnrc.plumbing.processes import start_child
from kcnrc.vision import runtime
from kcnrc.vision.catalogue import Catalogue
from kcnrc.vision.decode import Picture
from kcnrc.vision.liveness import LivenessNetworks
from kcnrc.vision.pipeline import NO_PIXELS, Pipeline

log = logging.getLogger(__name__)
Read = Callable[[Picture, Pipeline], Reading]  # It must be one that can be pickled.
_MOST_WORKERS = 8  # More would only wait for the service's own process.
_OVERLAPS_TO_START, _WITHIN_S = 20, 5  # A passing overlap is not worth the memory.
_PLACES = 2  # At each worker, so that its next picture is waiting when it finishes one.
_ANSWERING_S = 30


class Needs(NamedTuple):
    """What is wanted of a picture besides its vector."""

    liveness: bool = False
    crop: bool = False

    def of(self, pipeline: Pipeline) -> Pipeline:
        return pipeline if self.liveness else replace(pipeline, keeps_surroundings=False)


class _Worker:
    def __init__(self, version: str, folders: list[Path]) -> None:
        self._pipe, theirs = Pipe()
        self._sending, self._receiving = threading.Lock(), threading.Lock()
        self.has_ended = False
        with theirs:
            self._process = start_child(__name__, version, *folders, stdin=theirs.fileno())

    def ask(self, request: object) -> Any:
        """None if it could not answer. Several threads may ask, and each gets the answer to its own request."""
        try:
            with ExitStack() as turn:
                with self._sending:
                    self._pipe.send(request)
                    turn.enter_context(self._receiving)
                try:
                    if self.has_ended or not self._pipe.poll(_ANSWERING_S):
                        raise TimeoutError
                    return self._pipe.recv()
                except BaseException:
                    self.has_ended = True  # While it is still this thread's turn, or the next would get its answer.
                    raise
        except (OSError, EOFError):
            log.warning("A worker process has ended or hangs, so its picture is read in the service's own.")
            self.has_ended = True
            self._process.kill()
            self._process.wait()
            return None


class Workers:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._wanted = min(cores, _MOST_WORKERS) if (cores := usable_cores()) > 1 else 0
        self._workers: list[_Worker] = []
        self._places: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_starting = False
        self._reading, self._overlaps, self._counted_from = 0, 0, 0.0

    def read(self, read: Read, picture: Picture, pipeline: Pipeline, needs: Needs) -> Reading:
        """A lone picture is read here, on all cores. So is a heavy one, whose memory only this process can bound."""
        with self._lock:
            self._reading += 1
            if self._reading > 1:
                self._note_overlap(pipeline)
        try:
            with activity.working() as alone:
                found = None if alone or picture.is_heavy else self._ask((read, picture, pipeline.version, needs))
            if isinstance(found, KcnrcError):
                raise found
            return _with_face(found, embedder=pipeline.embedder) if found else read(picture, needs.of(pipeline))
        finally:
            with self._lock:
                self._reading -= 1

    def _ask(self, request: object) -> Any:
        while not all(worker.has_ended for worker in self._workers):
            with suppress(queue.Empty):
                worker = self._places.get(timeout=1)
                try:
                    return None if worker.has_ended else worker.ask(request)
                finally:
                    if not worker.has_ended:
                        self._places.put(worker)
        return None

    def _note_overlap(self, pipeline: Pipeline) -> None:
        if time.monotonic() > self._counted_from + _WITHIN_S:
            self._overlaps, self._counted_from = 0, time.monotonic()
        self._overlaps += 1
        if self._overlaps == _OVERLAPS_TO_START and not self._is_starting:
            self._workers = [worker for worker in self._workers if not worker.has_ended]
            if missing := self._wanted - len(self._workers):
                self._is_starting = True
                threading.Thread(target=self._start, args=(missing, pipeline.version), daemon=True).start()

    def _start(self, count: int, version: str) -> None:
        """They take work only once all are ready, as fewer would be slower than this process's threads."""
        started = [_Worker(version, self._catalogue.folders) for _ in range(count)]
        ready = [worker for worker in started if worker.ask(None)]
        with self._lock:
            self._workers = [*self._workers, *ready]
            self._wanted -= count - len(ready)  # One that cannot start is not tried again.
            self._is_starting = False
        for worker in ready * _PLACES:
            self._places.put(worker)


def _with_face(reading: Reading, **changes: Any) -> Reading:
    """Networks cannot cross between processes, and pixels are slow to."""
    if sighting := reading.sighting:
        return replace(reading, sighting=replace(sighting, face=replace(sighting.face, **changes)))
    return reading


def _answer(catalogue: Catalogue, read: Read, picture: Picture, version: str, needs: Needs) -> object:
    try:
        pipeline = catalogue.pipeline(version.partition("/")[0])
    except KcnrcError:
        return None
    if pipeline.version != version:  # Its model card has changed since the service read it.
        return None
    try:
        reading = read(picture, needs.of(pipeline))
    except KcnrcError as error:
        return error
    surroundings = reading.sighting and reading.sighting.face.surroundings
    if surroundings and reading.vector is not None and not surroundings.complaint():
        loading = _loading_liveness(catalogue)
        if loading.done() and not loading.exception():  # If not, the service scores it.
            loading.result()(surroundings)  # Which keeps its score.
    return _with_face(reading, embedder=None, **({} if needs.crop else {"crop": NO_PIXELS}))


@cache
def _loading_liveness(catalogue: Catalogue) -> Future[LivenessNetworks]:
    """From the first picture that needs it, so that a worker for an import starts sooner and stays smaller."""
    return ThreadPoolExecutor(1).submit(catalogue.liveness)


def _work(version: str, *folders: str) -> None:
    memory.tune_malloc()
    runtime.keep_to_one_core()
    pipe, catalogue = Connection(sys.stdin.fileno()), Catalogue(*map(Path, folders))
    catalogue.pipeline(version.partition("/")[0])
    gc.freeze()
    memory.release()
    with suppress(EOFError, ConnectionError):
        pipe.recv()
        pipe.send("ready")
        while True:
            pipe.send(_answer(catalogue, *pipe.recv()))


if __name__ == "__main__":
    _work(*sys.argv[1:])
