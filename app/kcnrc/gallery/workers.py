"""Reads pictures in other processes while requests overlap, as one interpreter cannot keep several cores busy.

Workers hold the networks and nothing else. Galleries, limits, metrics and cameras stay in the service's process.
"""

import gc
import logging
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from kcnrc.errors import KcnrcError
from kcnrc.gallery.probes import Reading
from kcnrc.plumbing import memory
from kcnrc.plumbing.cpu import activity, usable_cores
from kcnrc.vision import runtime
from kcnrc.vision.catalogue import Catalogue
from kcnrc.vision.decode import Picture
from kcnrc.vision.pipeline import Pipeline

log = logging.getLogger(__name__)
Read = Callable[[Picture, Pipeline], Reading]  # It must be one that can be pickled.
_MOST_WORKERS = 8  # More would only wait for the service's own process.
_OVERLAPS_TO_START, _WITHIN_S = 20, 5  # A passing overlap is not worth the memory.
_ANSWERING_S = 30


@dataclass
class _Worker:
    process: "subprocess.Popen[bytes]"
    pipe: Connection

    def ask(self, request: object) -> Any:
        self.pipe.send(request)
        if not self.pipe.poll(_ANSWERING_S):
            raise TimeoutError
        return self.pipe.recv()

    def end(self) -> None:
        self.process.kill()
        self.process.wait()
        self.pipe.close()


class Workers:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._wanted = min(cores, _MOST_WORKERS) if (cores := usable_cores()) > 1 else 0
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._started = self._ready = self._reading = 0
        self._overlaps, self._counted_from = 0, 0.0

    def read(self, read: Read, picture: Picture, pipeline: Pipeline, *, with_liveness: bool = False) -> Reading:
        """A lone picture is read here, on all cores. So is a heavy one, whose memory only this process can bound."""
        with self._lock:
            self._reading += 1
            if self._reading > 1:
                self._note_overlap(pipeline)
        try:
            with activity.working() as alone:
                worker = None if alone or picture.is_heavy else self._take()
                found = worker and self._ask(worker, (read, picture, pipeline.version, with_liveness))
            if isinstance(found, KcnrcError):
                raise found
            return _with_embedder(found, pipeline.embedder) if found else read(picture, pipeline)
        finally:
            with self._lock:
                self._reading -= 1

    def _take(self) -> _Worker | None:
        while self._ready:
            with suppress(queue.Empty):
                return self._idle.get(timeout=1)
        return None

    def _ask(self, worker: _Worker, request: object) -> Any:
        """None if the worker could not do it."""
        try:
            answer = worker.ask(request)
        except (OSError, EOFError):
            log.warning("A worker process has ended or hangs; another will start when it is needed.")
            worker.end()
            with self._lock:
                self._started, self._ready = self._started - 1, self._ready - 1
            return None
        self._idle.put(worker)
        return answer

    def _note_overlap(self, pipeline: Pipeline) -> None:
        if time.monotonic() > self._counted_from + _WITHIN_S:
            self._overlaps, self._counted_from = 0, time.monotonic()
        self._overlaps += 1
        if self._overlaps == _OVERLAPS_TO_START and (missing := self._wanted - self._started):
            self._started = self._wanted
            threading.Thread(target=self._start, args=(missing, pipeline.version), daemon=True).start()

    def _start(self, count: int, version: str) -> None:
        """They take work only once all are ready, as fewer would be slower than this process's threads."""
        ready = []
        for worker in [self._spawn(version) for _ in range(count)]:
            try:
                worker.pipe.recv()
            except (OSError, EOFError):
                log.error("A worker process failed to start, and is not tried again.")
                worker.end()
            else:
                ready.append(worker)
        with self._lock:
            self._ready += len(ready)
        for worker in ready:
            self._idle.put(worker)

    def _spawn(self, version: str) -> _Worker:
        ours, theirs = Pipe()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("KCNRC_")}
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, version, *self._catalogue.folders],
                stdin=theirs.fileno(),
                env=environment | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the service. A worker ends when its pipe closes.
            )
        return _Worker(process, ours)


def _with_embedder(reading: Reading, embedder: Any) -> Reading:
    """Networks cannot cross between processes."""
    if sighting := reading.sighting:
        return replace(reading, sighting=replace(sighting, face=replace(sighting.face, embedder=embedder)))
    return reading


def _answer(catalogue: Catalogue, read: Read, picture: Picture, version: str, with_liveness: bool) -> object:
    try:
        pipeline = catalogue.pipeline(version.partition("/")[0])
        liveness = catalogue.liveness() if with_liveness else None
    except KcnrcError:
        return None
    if pipeline.version != version:  # Its model card has changed since the service read it.
        return None
    try:
        reading = read(picture, pipeline)
    except KcnrcError as error:
        return error
    surroundings = reading.sighting and reading.sighting.face.surroundings
    if liveness and surroundings and reading.vector is not None and not surroundings.complaint():
        liveness(surroundings)  # Which keeps its score.
    return _with_embedder(reading, None)


def _work(version: str, *folders: str) -> None:
    memory.tune_malloc()
    runtime.keep_to_one_core()
    pipe, catalogue = Connection(sys.stdin.fileno()), Catalogue(*map(Path, folders))
    catalogue.pipeline(version.partition("/")[0])
    with suppress(KcnrcError):
        catalogue.liveness()
    gc.freeze()
    memory.release()
    with suppress(EOFError, ConnectionError):
        pipe.send(None)
        while True:
            pipe.send(_answer(catalogue, *pipe.recv()))


if __name__ == "__main__":
    _work(*sys.argv[1:])
