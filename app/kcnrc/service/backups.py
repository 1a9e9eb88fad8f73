"""Backup, restore and a change of secret."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from sqlalchemy import Connection

from kcnrc.errors import Conflict, Unavailable
from kcnrc.service import restore_report
from kcnrc.settings import Settings
from kcnrc.store import backup_file, copying, events, opening, restore_merge, salvage, scratch, secret
from kcnrc.store.cipher import Cipher, is_initialised
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow
from kcnrc.store.opening import open_database
from kcnrc.store.reencryption import encrypt_all_again
from kcnrc.store.tables import now

_WRONG_SECRET = (
    "The secret is missing, or is not the one that this backup was made with. Put that one in {folder}/secret.key or "
    "KCNRC_SECRET_KEY; if it has been rotated since, name a file that holds it with --old-secret."
)


def back_up(settings: Settings, path: Path) -> None:
    """Writes a consistent backup, atomically. The service may be running."""
    if path.exists():
        raise Conflict("file_exists", f"{path} exists already; name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(open_database(settings, create=False)) as live, ExitStack() as stack:
        with live.consistent_read() as source:
            file = stack.enter_context(backup_file.built_from(source, path.parent, now()))
        scratch.publish(file, path)


def restore(
    settings: Settings, path: Path, tell: Callable[[str], None], agree: Callable[[], bool], old_secrets: Sequence[str]
) -> None:
    """Restores a backup. Over existing data, it gives `tell` what will happen, and then asks `agree`."""
    url, folder = opening.database_url(settings), settings.data_dir
    opening.make_data_folder(folder)
    with backup_file.opened(path, folder) as backup, closing(Database(url)) as database:
        tell(restore_report.age(backup))
        given = [secret.current(settings, database)] if settings.secret_key or not database.file else []
        known = [*given, *secret.in_data_folder(settings), *old_secrets]
        if not (cipher := secret.try_each(backup, known)):
            raise Unavailable("wrong_secret", _WRONG_SECRET.format(folder=folder))
        running = _refusal_unless_alone(database)
        with salvage.opened(database, folder) as live:
            last_row_ids, merged = live.last_row_ids, None
            if not live.is_empty():
                live_cipher = None
                with live.tolerating_damage():
                    live_cipher = secret.try_each(live.connection, known)
                    if not running:
                        secret.promote_next(settings, live.connection)
                merged = restore_merge.merge(backup, live, cipher, live_cipher)
            current = secret.current(settings, database)
            rotated = not secret.try_each(backup, [current])
            if rotated and settings.secret_key:
                with live.tolerating_damage():
                    if is_initialised(live.connection):  # A mistyped secret must not become the new one.
                        Cipher.unlock(live.connection, current)
        for line in restore_report.changes(merged, backup, cipher) if merged else [restore_report.NOTHING_TO_MERGE]:
            tell(line)
        if merged and not agree():
            raise Conflict("not_confirmed", "Nothing was restored. To go ahead, add --yes.")
        if running:
            raise running
        if rotated:
            tell("The backup was made with an earlier secret; its data is encrypted again with the current one.")
            _encrypt_again(backup, cipher, current)
        events.add(backup, [EventRow("backup.restored", detail={"dropped": merged.dropped} if merged else None)])
        if database.file:
            _replace_file(database, database.file.resolve(), backup)
        else:
            database.require_alone()
            with database.write() as target:
                if copying.last_row_ids(target) != last_row_ids:
                    raise Conflict("data_changed", "The data changed meanwhile; run the restore again.")
                copying.replace_all(backup, target)


def rotate_secret(settings: Settings) -> Path | None:
    """Encrypts all data under a new secret. Returns the file that keeps the old one, if there is one."""
    with closing(open_database(settings, create=False)) as database:
        database.require_alone()
        old = secret.unlock(settings, database)
        with database.write() as connection:
            _encrypt_again(connection, old, secret.stage_next(settings))
            events.add(connection, [EventRow("secret.rotated")])
        with database.write() as connection:
            kept = secret.promote_next(settings, connection)
        database.scrub()
    return kept


def _refusal_unless_alone(database: Database) -> Conflict | None:
    """The error to raise later if the database is in use, so that a restore can be previewed meanwhile."""
    try:
        database.require_alone()
    except Conflict as refusal:
        return refusal
    return None


def _replace_file(database: Database, file: Path, source: Connection) -> None:
    """Replaces the SQLite file with a new one, as the old one may be damaged anywhere."""
    with backup_file.built_from(source, file.parent) as new:
        database.disconnect()  # Which moves the log's changes into the old file, in case the rest fails.
        for suffix in ("-wal", "-shm", "-journal"):  # SQLite would apply them to the new one.
            file.with_name(file.name + suffix).unlink(missing_ok=True)
        scratch.publish(new, file)


def _encrypt_again(connection: Connection, old: Cipher, new_secret: str) -> None:
    new = old.with_new_data_key()
    encrypt_all_again(connection, old, new)
    new.store(connection, new_secret)
