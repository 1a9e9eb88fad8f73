"""Opens the data folder and the database, builds the service's parts, and gets every gallery ready."""

import logging
from contextlib import suppress
from functools import partial

from threadpoolctl import threadpool_limits

from kcnrc.audit.event_log import EventLog
from kcnrc.auth.throttle import AddressThrottle
from kcnrc.calibration.priors import read_priors
from kcnrc.cameras.leases import Cameras
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.learning import Learner
from kcnrc.doors.liveness import LivenessCheck
from kcnrc.doors.memory import DoorMemory
from kcnrc.doors.recognition import Recogniser
from kcnrc.doors.recording import Recorder
from kcnrc.doors.unlocking import Unlocker
from kcnrc.errors import Unavailable
from kcnrc.gallery import screening
from kcnrc.gallery.features import Features
from kcnrc.gallery.management import GalleryManager
from kcnrc.gallery.models import Models
from kcnrc.gallery.switching import Switcher
from kcnrc.people import keeping
from kcnrc.people.directory import Directory
from kcnrc.people.enrolment import Enroller
from kcnrc.plumbing import logs
from kcnrc.plumbing.cpu import usable_cores
from kcnrc.plumbing.metrics import Metrics
from kcnrc.plumbing.workers import Workers
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.settings import Settings
from kcnrc.store import galleries, secret, tables
from kcnrc.store.encrypted import Store
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.last_use import LastUse
from kcnrc.store.opening import open_database
from kcnrc.store.tables import DEFAULT_GALLERY
from kcnrc.vision.catalogue import LIVENESS, VECTORS, Catalogue
from kcnrc.vision.default_weights import DefaultWeights

log = logging.getLogger(__name__)
_MOST_WORKERS = 8  # More would only wait for the service's own process.


class Service:
    def __init__(self, settings: Settings) -> None:
        threadpool_limits(1)  # Requests run side by side, and a refit must leave cores to them.
        priors = read_priors(settings.statistics_file)
        self.settings, self.metrics = settings, Metrics()
        count = min(usable_cores(), _MOST_WORKERS) if settings.workers is None else settings.workers
        self.workers = workers = Workers(count, partial(logs.set_up, settings.log_level, settings.log_format))
        self.database = database = open_database(settings, serving=True)
        self.store = store = Store(database, secret.unlock(settings, database), workers)
        self.features = features = Features(Catalogue(settings.models_dir, settings.spare_models_dir), workers)
        self.models = models = Models(store, priors)
        self.switcher = Switcher(store, features, models)
        self.galleries = GalleryManager(store, features, models, self.switcher)
        self.enroller = Enroller(store, features, models)
        self.event_log = EventLog(database)
        self.recorder = Recorder(database, self.event_log, self.metrics, settings.failed_attempts_per_minute)
        self.door_memory = DoorMemory(store)
        self.unlocker = Unlocker(store, self.event_log, self.metrics, settings)
        self.liveness = LivenessCheck(store, features.catalogue)
        self.recogniser = Recogniser(features, models, self.door_memory, self.liveness)
        learner = Learner(store, self.door_memory, self.liveness)
        self.attempts = Attempts(store, features, self.recogniser, self.recorder, self.unlocker, learner)
        self.cameras = Cameras(store, self.recogniser, self.attempts)
        self.directory, self.key_use = Directory(store), LastUse(database, tables.keys.c.last_used_at)
        self.bad_keys = AddressThrottle(settings.failed_authentications_per_minute)

        with database.write() as connection:
            if galleries.find(connection, DEFAULT_GALLERY) is None:
                galleries.add(connection, DEFAULT_GALLERY, settings=GallerySettings().model_dump())
            rows = galleries.every(connection)
        needed = any(row.features in (None, "sface") or row.next_features == "sface" or row.fell_back for row in rows)
        features.default_weights.get(download=needed and not settings.offline)
        self.liveness_weights = DefaultWeights(features.catalogue, LIVENESS)
        if any(row.features != VECTORS for row in rows):
            self.liveness_weights.get(download=not settings.offline, wait=False)
            with suppress(Unavailable):
                features.catalogue.liveness()
        for row in rows:
            try:
                self._load(row)
            except Unavailable as error:
                log.error("Gallery %s is not ready: %s", row.id, error.detail)

    def check_ready(self) -> None:
        """Raises unless the database answers, events can be stored and every gallery can decide."""
        with self.database.read() as connection:
            self.store.cipher.check_current(connection)
            rows = galleries.every(connection)
        self.event_log.check_writable()
        for row in rows:
            self.features.pipeline(row)

    def _load(self, row: GalleryRow) -> None:
        if screening.is_due(row):
            with self.database.write() as connection:
                keeping.erase_refusers(connection, self.store.cipher, row)
                row = screening.screen(connection, self.store.cipher, galleries.latest(connection, row))
        if (name := self.features.name(row)) != "sface":
            self.features.catalogue.pull(name, download=not self.settings.offline)
        row = self.switcher.follow_upgrade(row)
        self.features.pipeline(row)
        state = self.models.live(row).current(row)
        self.models.finish_erasure(row, state)
        log.info("Gallery %s: %d people, %d faces, features %s.", row.id, state.size.people, state.size.faces, name)
        if notice := self.features.notice(row):
            log.warning("%s", notice)
