"""Backup, restore and a change of secret. A backup is a SQLite file with the service's own schema."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection

from kcnrc.errors import Conflict, InvalidInput, Unavailable
from kcnrc.gallery import secret
from kcnrc.settings import Settings
from kcnrc.store import copying, events, keys, people
from kcnrc.store.cipher import Cipher, is_initialised
from kcnrc.store.database import Database, sqlite_url
from kcnrc.store.events import EventRow
from kcnrc.store.opening import open_database
from kcnrc.store.resealing import reseal_all

_SQLITE_MAGIC = b"SQLite format 3\0"


def back_up(settings: Settings, path: Path) -> None:
    """One consistent moment, while the service runs. The file appears whole or not at all."""
    if path.exists():
        raise Conflict("file_exists", f"{path} exists already; name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        closing(open_database(settings, create=False)) as live,
        tempfile.TemporaryDirectory(dir=path.parent) as scratch,
    ):
        partial = Path(scratch) / "backup"
        with closing(Database(sqlite_url(partial))) as copy:
            copy.migrate()
            with live.snapshot() as source, copy.write() as target:
                copying.replace_all(source, target)
            copy.scrub()
        partial.replace(path)
        secret.sync_folder(path.parent)


def restore(settings: Settings, path: Path, agree: Callable[[list[str]], bool]) -> None:
    """Over existing data, `agree` is first shown what that would undo."""
    with closing(open_database(settings)) as live, _opened_copy(path, settings.data_dir) as backup:
        with backup.write() as connection:
            cipher = secret.unlock(settings, connection)
        with backup.snapshot() as source:
            with live.snapshot() as current:
                losses = _losses(source, current, cipher) if is_initialised(current) else None
            if losses is not None and not agree(losses):
                raise Conflict("not_confirmed", "Nothing was restored. To go ahead, add --yes.")
            with live.alone(), live.write() as target:
                if losses is not None and _losses(source, target, cipher) != losses:
                    raise Conflict("data_changed", "The data changed meanwhile; run the restore again.")
                copying.replace_all(source, target)
                events.add(target, [EventRow("backup.restored")])
        live.scrub()


def rotate_secret(settings: Settings) -> Path | None:
    """Returns the file that holds the new secret, unless the secret comes from the environment."""
    with closing(open_database(settings, create=False)) as database, database.alone():
        with database.write() as connection:
            old = secret.unlock(settings, connection)
            new_secret, new = secret.stage_next(settings), old.with_new_data_key()
            reseal_all(connection, old, new)
            new.store(connection, new_secret)
            events.add(connection, [EventRow("secret.rotated")])
        path = secret.promote_next(settings)
        database.scrub()
    return path


@contextmanager
def _opened_copy(path: Path, scratch_parent: Path) -> Iterator[Database]:
    """A copy, so that migrating an older backup leaves the file as it was."""
    not_a_backup = InvalidInput("bad_backup", f"{path} is not a whole backup made by `kcnrc backup`.")
    with path.open("rb") as file:
        if file.read(len(_SQLITE_MAGIC)) != _SQLITE_MAGIC:
            raise not_a_backup
    with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
        copy = Path(shutil.copyfile(path, Path(scratch) / "backup"))
        with closing(Database(sqlite_url(copy))) as database:
            try:
                database.migrate()
                with database.read() as connection:
                    sound = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
                    if not (sound and is_initialised(connection)):
                        raise not_a_backup
            except Unavailable as error:
                raise error if error.code == "database_too_new" else not_a_backup from None
            yield database


def _losses(backup: Connection, live: Connection, cipher: Cipher) -> list[str]:
    undone, lines = copying.what_a_restore_undoes(backup, live), []
    for what, person_keys in (
        ("the erasure of", undone.erased),
        ("the suspension of", undone.suspended),
        ("changed dates, groups or standing of", undone.otherwise_changed),
        ("the erasure of faces of", undone.with_erased_faces),
    ):
        lines += [f"undo {what} {people.by_keys(backup, cipher, [key])[key].id!r}" for key in person_keys]
    lines += [
        f"undo the revocation of key {key.name!r} ({key.id})"
        for key in keys.every(backup)
        if key.id in undone.revoked_keys
    ]
    lines += [f"undo the deletion of webhook {one}" for one in undone.deleted_webhooks]
    return lines + [
        f"lose what is newer than the backup: {count} of the {name}" for name, count in undone.newer.items() if count
    ]
