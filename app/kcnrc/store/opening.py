"""From settings to an open, migrated database."""

import os
from pathlib import Path

from sqlalchemy import URL

from kcnrc.errors import NotFound, Unavailable
from kcnrc.settings import Settings
from kcnrc.store import scratch
from kcnrc.store.database import Database, file_of, lock_file, parse_url, sqlite_url

SECRET_FILE = "secret.key"


def open_database(settings: Settings, *, create: bool = True, serving: bool = False) -> Database:
    """Opens and migrates the database. Without `create`, a mistyped data folder is an error."""
    url, folder = database_url(settings), settings.data_dir
    scratch.sweep(folder)
    if file := file_of(url):
        signs = signs_of_earlier_data(settings, file)  # First, as another replica may be starting too.
        if not holds_data(file):
            if signs:
                raise data_lost(file, signs)
            if not create and not settings.database_url:
                detail = f"{folder.resolve()} holds no database; set KCNRC_DATA_DIR or KCNRC_DATABASE_URL."
                raise NotFound("no_database", detail)
    if create:
        make_data_folder(folder)
    database = Database(url, serving=serving)
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database


def database_url(settings: Settings) -> URL:
    given = settings.database_url
    return parse_url(given.get_secret_value()) if given else sqlite_url(settings.data_dir / "kcnrc.db")


def make_data_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    scratch.sweep(folder)
    if not any(folder.iterdir()) and folder.stat().st_uid == os.getuid():
        folder.chmod(0o700)


def holds_data(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def signs_of_earlier_data(settings: Settings, file: Path) -> list[Path]:
    """Files that are written only after a first start has committed."""
    return [path for path in (settings.data_dir / SECRET_FILE, lock_file(file)) if holds_data(path)]


def note_first_start(file: Path) -> None:
    """Marks the folder as used, for a service that has no secret file to show it."""
    if not holds_data(lock_file(file)):
        lock_file(file).write_text(f"{file.name} has held data.\n")


def data_lost(file: Path, signs: list[Path]) -> Unavailable:
    return Unavailable(
        "database_lost",
        f"{file} is missing or empty, but this folder has been in use. Put the file back, or run "
        f"`kcnrc restore BACKUP`. To start with no data instead, move away {' and '.join(map(str, signs))}.",
    )
