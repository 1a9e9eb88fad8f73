"""Opens the data folder and the database, and gets every gallery ready to serve."""

import logging
import os
import secrets
from pathlib import Path

from threadpoolctl import threadpool_limits

from kcnrc.engine.priors import read_priors
from kcnrc.errors import InvalidInput, Unavailable
from kcnrc.gallery import switching
from kcnrc.gallery.event_log import EventLog
from kcnrc.gallery.service import Service
from kcnrc.schemas.galleries import GallerySettings
from kcnrc.settings import Settings
from kcnrc.store import galleries
from kcnrc.store.cipher import Cipher, is_initialised
from kcnrc.store.database import Database, parse_url, sqlite_url
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import DEFAULT_GALLERY
from kcnrc.vision.catalogue import Catalogue

log = logging.getLogger(__name__)
SECRET_FILE = "secret.key"
CLASSIC_NOTICE = (
    "This gallery uses `classic` features, which turn more genuine people away than `sface`. To switch, run "
    '`kcnrc models pull`, then PATCH /v1/galleries/{id} with {{"features": "sface"}}.'
)


def open_database(settings: Settings) -> Database:
    """Migrated to this release's schema."""
    settings.data_dir.mkdir(parents=True, exist_ok=True)
    if not any(settings.data_dir.iterdir()) and settings.data_dir.stat().st_uid == os.getuid():
        settings.data_dir.chmod(0o700)
    given = settings.database_url
    database = Database(parse_url(given.get_secret_value()) if given else sqlite_url(settings.data_dir / "kcnrc.db"))
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database


def unlock(settings: Settings, database: Database) -> Cipher:
    path = settings.data_dir / SECRET_FILE
    with database.write() as connection:
        if settings.secret_key:
            return Cipher.unlock(connection, settings.secret_key.get_secret_value())
        if database.file is None:
            raise InvalidInput("missing_secret", "With PostgreSQL, set KCNRC_SECRET_KEY, alike on every replica.")
        if not path.exists():
            if is_initialised(connection):
                detail = f"The database is encrypted, but {path} is missing. Put it back, or set KCNRC_SECRET_KEY."
                raise InvalidInput("missing_secret", detail)
            write_private(path, secrets.token_urlsafe(32))
        return Cipher.unlock(connection, path.read_text(encoding="utf-8-sig").strip())


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, readable by its owner alone, and on disk on return."""
    partial = path.with_name(f".{path.name}.partial")
    with open(partial, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def open_service(settings: Settings) -> Service:
    threadpool_limits(1)  # Requests run side by side, and a refit must leave cores to them.
    database = open_database(settings)
    try:
        catalogue = Catalogue(settings.models_dir, settings.spare_models_dir)
        priors = read_priors(settings.statistics_file)
        service = Service(settings, database, unlock(settings, database), catalogue, priors, EventLog(database))
        with database.write() as connection:
            if galleries.find(connection, DEFAULT_GALLERY) is None:
                galleries.add(connection, DEFAULT_GALLERY, settings=GallerySettings().model_dump())
            rows = galleries.every(connection)
        _choose_default_features(service, rows)
        for row in rows:
            _warm(service, row)
    except BaseException:
        database.close()
        raise
    return service


def check_ready(service: Service) -> None:
    """Raises unless the database answers and every gallery can decide."""
    with service.database.read() as connection:
        rows = galleries.every(connection)
    for row in rows:
        service.pipeline(row)


def _choose_default_features(service: Service, rows: list[GalleryRow]) -> None:
    needed = any(row.features in (None, "sface") or row.next_features == "sface" for row in rows)
    try:
        service.catalogue.pull("sface", download=needed and not service.settings.offline)
    except Unavailable as error:
        if error.code == "weights_missing":
            service.default_features = "classic"
        if needed:
            log.warning("%s", error.detail)


def _warm(service: Service, row: GalleryRow) -> None:
    features = service.features(row)
    try:
        if features != "sface":
            service.catalogue.pull(features, download=not service.settings.offline)
        row = switching.follow_upgrade(service, row)
        service.pipeline(row)
        census = service.live(row).current(row).census
    except Unavailable as error:
        log.error("Gallery %s is not ready: %s", row.id, error.detail)
        return
    log.info("Gallery %s: %d people, %d faces, features %s.", row.id, census.people, census.faces, features)
    if features == "classic":
        log.warning("%s", CLASSIC_NOTICE.format(id=row.id))
