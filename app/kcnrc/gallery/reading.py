"""Reads pictures: a lone one here on all cores, and overlapping ones in workers, a core each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from kcnrc.errors import Unavailable
from kcnrc.gallery.probes import Reading
from kcnrc.plumbing.cpu import activity, usable_cores
from kcnrc.plumbing.workers import Workers
from kcnrc.vision import runtime
from kcnrc.vision.catalogue import Catalogue
from kcnrc.vision.decode import Picture
from kcnrc.vision.pipeline import NO_PIXELS, Pipeline

Read = Callable[[Picture, Pipeline], Reading]


class Needs(NamedTuple):
    """What is wanted of a picture besides its vector."""

    liveness: bool = False
    crop: bool = False


class PictureReader:
    def __init__(self, workers: Workers, catalogue: Catalogue) -> None:
        self._workers, self._folders, self._has_cores = workers, tuple(catalogue.folders), usable_cores() > 1

    def read(self, read: Read, picture: Picture, pipeline: Pipeline, needs: Needs) -> Reading:
        """A heavy picture stays here too, as only one process can bound their memory."""
        with activity.working() as alone:
            if self._has_cores and not (alone or picture.is_heavy):
                job = partial(_read_in_worker, self._folders, pipeline.version, read, picture, needs)
                if reading := self._workers.quick_job(job, (_loaded, self._folders, pipeline.version, needs.liveness)):
                    return _with_face(reading, embedder=pipeline.embedder)
        return read(picture, replace(pipeline, keeps_surroundings=needs.liveness))


def _read_in_worker(folders: tuple[Path, ...], version: str, read: Read, picture: Picture, needs: Needs) -> Reading:
    reading = read(picture, _loaded(folders, version, needs.liveness))
    surroundings = reading.sighting and reading.sighting.face.surroundings
    if surroundings and reading.vector is not None and not surroundings.complaint():
        with suppress(Unavailable):  # The service then says that the weights are missing.
            _catalogue(folders).liveness()(surroundings)  # Which keeps its score.
    return _with_face(reading, embedder=None, **({} if needs.crop else {"crop": NO_PIXELS}))


def _loaded(folders: tuple[Path, ...], version: str, with_liveness: bool) -> Pipeline:
    if (pipeline := _catalogue(folders).pipeline(version.partition("/")[0])).version != version:
        raise Unavailable("pipeline_changed", "The model card has changed since the service read it.")
    if with_liveness:
        with suppress(Unavailable):
            _catalogue(folders).liveness()
    return replace(pipeline, keeps_surroundings=with_liveness)


@cache
def _catalogue(folders: tuple[Path, ...]) -> Catalogue:
    runtime.keep_to_one_core()
    return Catalogue(*folders)


def _with_face(reading: Reading, **changes: Any) -> Reading:
    """Networks cannot cross between processes, and pixels are slow to."""
    if sighting := reading.sighting:
        return replace(reading, sighting=replace(sighting, face=replace(sighting.face, **changes)))
    return reading
