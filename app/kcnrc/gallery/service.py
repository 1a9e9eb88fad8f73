"""The parts that the product's rules work with, and who is asking."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from sqlalchemy import Connection

from kcnrc.engine.priors import statistics_key
from kcnrc.engine.thresholds import Prior
from kcnrc.errors import NotFound, Unavailable
from kcnrc.gallery import keys
from kcnrc.gallery.default_weights import DefaultWeights
from kcnrc.gallery.event_log import EventLog
from kcnrc.gallery.live import GalleryChanged, LiveGallery
from kcnrc.gallery.metrics import Metrics
from kcnrc.gallery.snapshot import recipe_of
from kcnrc.gallery.throttle import Throttle
from kcnrc.settings import Settings
from kcnrc.store import galleries
from kcnrc.store.cipher import Cipher
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow
from kcnrc.vision.catalogue import VECTORS, Catalogue
from kcnrc.vision.pipeline import Pipeline

T = TypeVar("T")
_RETRIES = 3


def no_such_gallery() -> NotFound:
    return NotFound("gallery_not_found", "gallery: there is none with that id; GET /v1/galleries lists them.")


@dataclass(frozen=True)
class Caller:
    """A key, and the gallery as it stood when the key was checked."""

    key: KeyRow
    gallery: GalleryRow

    def record(self, connection: Connection, kind: str, person: int | None = None, **detail: Any) -> None:
        keys.record(connection, self.key, EventRow(kind, self.gallery.id, person=person, detail=detail or None))


@dataclass
class Service:
    settings: Settings
    database: Database
    cipher: Cipher
    catalogue: Catalogue
    priors: Mapping[str, Prior]
    events: EventLog
    metrics: Metrics = field(default_factory=Metrics)
    scrubbed_revisions: dict[int, int] = field(default_factory=dict)  # By gallery.
    _live: dict[tuple[int, str], LiveGallery] = field(default_factory=dict)
    _live_lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.default_weights = DefaultWeights(self.catalogue)
        self.failed_attempts = Throttle(self.settings.failed_attempts_per_minute)
        self.failed_authentications = Throttle(self.settings.failed_authentications_per_minute)

    def live(self, row: GalleryRow) -> LiveGallery:
        with self._live_lock:
            if (row.key, row.epoch) not in self._live:
                self._live[row.key, row.epoch] = LiveGallery(self.database, self.cipher, self.priors, row)
            return self._live[row.key, row.epoch]

    def forget_all_but(self, rows: list[GalleryRow]) -> None:
        with self._live_lock:
            for gone in self._live.keys() - {(row.key, row.epoch) for row in rows}:
                del self._live[gone]

    def features(self, row: GalleryRow) -> str:
        return row.features or ("classic" if self.default_weights.missing else "sface")

    def pipeline(self, row: GalleryRow) -> Pipeline | None:
        """None for a gallery of the caller's own vectors."""
        if self.features(row) == VECTORS:
            return None
        pipeline = self.catalogue.pipeline(self.features(row))
        if row.pipeline not in (None, pipeline.version):
            cure = row.switch_error or "Its faces are being embedded again; try again shortly."
            raise Unavailable("pipeline_changed", f"Gallery {row.id} was made by {row.pipeline}. {cure}")
        return pipeline

    def prior(self, row: GalleryRow) -> Prior | None:
        """For the gallery's settings, even before it has a face or a model."""
        pipeline = row.pipeline or self.catalogue.version(self.features(row))
        return self.priors.get(statistics_key(pipeline, recipe_of(row)))

    def confirmed(self, caller: Caller) -> Caller:
        """Checks the key again and reads the gallery afresh, after an upload that may have taken long."""
        with self.database.read() as connection:
            keys.confirm(connection, caller.key)
            latest = self.reread(caller.gallery, connection)
        if (latest.epoch, self.features(latest)) != (caller.gallery.epoch, self.features(caller.gallery)):
            raise GalleryChanged
        return replace(caller, gallery=latest)

    def reread(self, row: GalleryRow, connection: Connection | None = None) -> GalleryRow:
        if connection is None:
            with self.database.read() as connection:
                return self.reread(row, connection)
        if latest := galleries.get(connection, row.key):
            return latest
        raise no_such_gallery()

    def retrying(self, caller: Caller, work: Callable[[Caller], T]) -> T:
        for _ in range(_RETRIES):
            try:
                return work(caller)
            except GalleryChanged:
                caller = replace(caller, gallery=self.reread(caller.gallery))
        return work(caller)
