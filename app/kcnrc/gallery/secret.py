"""The secret that encrypts faces at rest: from the environment, or a private file in the data folder."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from kcnrc.errors import InvalidInput, Unavailable
from kcnrc.settings import Settings
from kcnrc.store.cipher import Cipher, is_initialised

FILE = "secret.key"
_NEXT_FILE = "secret.key.next"


def unlock(settings: Settings, connection: Connection) -> Cipher:
    """Needs a write, as the first start makes the keys."""
    if settings.secret_key:
        return Cipher.unlock(connection, settings.secret_key.get_secret_value().strip())
    if connection.dialect.name != "sqlite":
        raise InvalidInput("missing_secret", "With PostgreSQL, set KCNRC_SECRET_KEY, alike on every replica.")
    path, staged = settings.data_dir / FILE, settings.data_dir / _NEXT_FILE
    if staged.exists():  # A rotation was cut short, before or after its commit.
        with suppress(Unavailable):
            cipher = Cipher.unlock(connection, _read(staged))
            promote_next(settings)
            return cipher
    if not path.exists():
        if is_initialised(connection):
            detail = f"The data is encrypted, but {path} is missing. Put it back, or set KCNRC_SECRET_KEY."
            raise InvalidInput("missing_secret", detail)
        write_private(path, secrets.token_urlsafe(32))
    return Cipher.unlock(connection, _read(path))


def stage_next(settings: Settings) -> str:
    """The new secret, on disk before anything is encrypted with it."""
    given = settings.new_secret_key.get_secret_value().strip() if settings.new_secret_key else ""
    if settings.secret_key:
        if not given:
            raise InvalidInput(
                "missing_secret", "Set KCNRC_NEW_SECRET_KEY to the secret that replaces KCNRC_SECRET_KEY."
            )
        return given
    write_private(settings.data_dir / _NEXT_FILE, new := given or secrets.token_urlsafe(32))
    return new


def promote_next(settings: Settings) -> Path | None:
    return None if settings.secret_key else (settings.data_dir / _NEXT_FILE).replace(settings.data_dir / FILE)


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, readable by its owner alone, and on disk on return."""
    partial = path.with_name(f".{path.name}.partial")
    with open(partial, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()
