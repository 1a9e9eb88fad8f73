"""The secret that encrypts faces at rest: from the environment, or a private file in the data folder.

A new secret is on disk as `secret.key.next` before anything is encrypted with it, and becomes `secret.key` after the
commit. So a stop at any moment loses nothing, and `secret.key` shows that there has been data.
"""

import io
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from kcnrc.errors import InvalidInput, Unavailable
from kcnrc.settings import Settings
from kcnrc.store import galleries, opening, scratch
from kcnrc.store.cipher import Cipher, is_initialised
from kcnrc.store.database import Database
from kcnrc.store.opening import SECRET_FILE

_NEXT_FILE = f"{SECRET_FILE}.next"
_OLD_PREFIX = f"{SECRET_FILE}.old."


def unlock(settings: Settings, database: Database) -> Cipher:
    """Opens the database's keys, making them on the first start."""
    with database.write() as connection:
        if not is_initialised(connection):
            if galleries.every(connection):
                raise Unavailable("database_lost", "The database has lost its keyring; run `kcnrc restore BACKUP`.")
            if database.file and (signs := opening.signs_of_earlier_data(settings, database.file)):
                raise opening.data_lost(database.file, signs)
            generate = database.file and not settings.secret_key
            Cipher.unlock(connection, _stage(settings) if generate else current(settings, database))
    with database.write() as connection:  # Replicas that share the folder take turns.
        promote_next(settings, connection)
        if database.file and settings.secret_key:
            opening.note_first_start(database.file)
        return Cipher.unlock(connection, current(settings, database))


def current(settings: Settings, database: Database) -> str:
    if settings.secret_key:
        return settings.secret_key.get_secret_value().strip()
    if not database.file:
        raise InvalidInput("missing_secret", "With PostgreSQL, set KCNRC_SECRET_KEY, alike on every replica.")
    if not (path := settings.data_dir / SECRET_FILE).exists():
        detail = f"The data is encrypted, but {path} is missing. Put it back, or set KCNRC_SECRET_KEY."
        raise InvalidInput("missing_secret", detail)
    return read(path)


def in_data_folder(settings: Settings) -> list[str]:
    """The old secrets that are kept there, and unless the environment names another, the current one."""
    pattern = f"{_OLD_PREFIX}*" if settings.secret_key else f"{SECRET_FILE}*"
    return [read(path) for path in sorted(settings.data_dir.glob(pattern)) if path.is_file()]


def try_each(connection: Connection, candidates: Iterable[str]) -> Cipher | None:
    """The database's keys, if one of the secrets opens them."""
    if is_initialised(connection):
        for candidate in candidates:
            with suppress(Unavailable):
                return Cipher.unlock(connection, candidate)
    return None


def stage_next(settings: Settings) -> str:
    """The secret that a rotation changes to."""
    given = settings.new_secret_key.get_secret_value().strip() if settings.new_secret_key else ""
    if not settings.secret_key:
        return _stage(settings, given)
    if not given:
        raise InvalidInput("missing_secret", "Set KCNRC_NEW_SECRET_KEY to the secret that replaces KCNRC_SECRET_KEY.")
    return given


def promote_next(settings: Settings, connection: Connection) -> Path | None:
    """Makes the staged secret current, if the data is encrypted with it. Returns the file that keeps the old one."""
    path, staged = settings.data_dir / SECRET_FILE, settings.data_dir / _NEXT_FILE
    if settings.secret_key or not staged.exists() or not try_each(connection, [read(staged)]):
        return None
    old = None
    if path.exists():
        numbers = [one.name.removeprefix(_OLD_PREFIX) for one in path.parent.glob(f"{_OLD_PREFIX}*")]
        last = max((int(number) for number in numbers if number.isdecimal()), default=0)
        old = path.replace(path.with_name(f"{_OLD_PREFIX}{last + 1}"))
    staged.replace(path)
    scratch.sync_folder(path.parent)
    return old


def write_private(path: Path, text: str) -> None:
    """Writes a line atomically and durably, to a file that only its owner can read."""
    scratch.publish(io.BytesIO(f"{text}\n".encode()), path)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()


def _stage(settings: Settings, given: str = "") -> str:
    write_private(settings.data_dir / _NEXT_FILE, new := given or secrets.token_urlsafe(32))
    return new
