"""From settings to an open, migrated database."""

import os

from kcnrc.errors import NotFound
from kcnrc.settings import Settings
from kcnrc.store.database import Database, parse_url, sqlite_url


def open_database(settings: Settings, *, create: bool = True, serving: bool = False) -> Database:
    """Without `create`, a mistyped data folder is an error rather than a new, empty service."""
    given, folder = settings.database_url, settings.data_dir
    if not (create or given or (folder / "kcnrc.db").exists()):
        raise NotFound(
            "no_database", f"{folder.resolve()} holds no database; set KCNRC_DATA_DIR or KCNRC_DATABASE_URL."
        )
    if create:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()) and folder.stat().st_uid == os.getuid():
            folder.chmod(0o700)
    database = Database(
        parse_url(given.get_secret_value()) if given else sqlite_url(folder / "kcnrc.db"), serving=serving
    )
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database
