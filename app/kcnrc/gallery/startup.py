"""Opens the data folder and the database, and gets every gallery ready to serve."""

import logging

from threadpoolctl import threadpool_limits

from kcnrc.engine.priors import read_priors
from kcnrc.errors import Unavailable
from kcnrc.gallery import erasure, screening, secret, switching
from kcnrc.gallery.event_log import EventLog
from kcnrc.gallery.service import Service
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.settings import Settings
from kcnrc.store import galleries
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.opening import open_database
from kcnrc.store.tables import DEFAULT_GALLERY
from kcnrc.vision.catalogue import Catalogue

log = logging.getLogger(__name__)
CLASSIC_NOTICE = (
    "This gallery uses `classic` features, which turn more genuine people away than `sface`. Run `kcnrc models pull`. "
    'If `classic` was chosen, then PATCH /v1/galleries/{id} with {{"features": "sface"}}; if not, it changes by itself.'
)


def open_service(settings: Settings) -> Service:
    threadpool_limits(1)  # Requests run side by side, and a refit must leave cores to them.
    database = open_database(settings, serving=True)
    try:
        catalogue = Catalogue(settings.models_dir, settings.spare_models_dir)
        priors = read_priors(settings.statistics_file)
        cipher = secret.unlock(settings, database)
        with database.write() as connection:
            if galleries.find(connection, DEFAULT_GALLERY) is None:
                galleries.add(connection, DEFAULT_GALLERY, settings=GallerySettings().model_dump())
            rows = galleries.every(connection)
        service = Service(settings, database, cipher, catalogue, priors, EventLog(database))
        needed = any(row.features in (None, "sface") or row.next_features == "sface" or row.fell_back for row in rows)
        service.default_weights.get(download=needed and not settings.offline)
        for row in rows:
            _warm(service, row)
    except BaseException:
        database.close()
        raise
    return service


def check_ready(service: Service) -> None:
    """Raises unless the database answers, events can be stored and every gallery can decide."""
    with service.database.read() as connection:
        service.cipher.check_current(connection)
        rows = galleries.every(connection)
    service.events.check_writable()
    for row in rows:
        service.pipeline(row)


def _warm(service: Service, row: GalleryRow) -> None:
    features = service.features(row)
    try:
        if screening.is_due(row):
            with service.database.write() as connection:
                row = screening.screen(connection, service.cipher, service.reread(row, connection))
        if features != "sface":
            service.catalogue.pull(features, download=not service.settings.offline)
        row = switching.follow_upgrade(service, row)
        service.pipeline(row)
        snapshot = service.live(row).current(row)
        erasure.finish(service, row, snapshot)
    except Unavailable as error:
        log.error("Gallery %s is not ready: %s", row.id, error.detail)
        return
    census = snapshot.census
    log.info("Gallery %s: %d people, %d faces, features %s.", row.id, census.people, census.faces, features)
    if features == "classic":
        log.warning("%s", CLASSIC_NOTICE.format(id=row.id))
