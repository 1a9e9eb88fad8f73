"""Backup, restore and a change of secret."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection, exc

from kcnrc.errors import Conflict, Unavailable
from kcnrc.service import restoring
from kcnrc.service.restoring import Opened
from kcnrc.settings import Settings
from kcnrc.store import backup_file, copying, events, later_rows, opening, scratch, secret
from kcnrc.store.cipher import Cipher, Damaged, is_initialised
from kcnrc.store.database import Database, DatabaseFailure
from kcnrc.store.events import EventRow
from kcnrc.store.opening import open_database
from kcnrc.store.reencryption import encrypt_all_again
from kcnrc.store.tables import metadata, now

# Garbled text, JSON and times fail as they are converted or used.
_UNREADABLE = (Damaged, DatabaseFailure, exc.SQLAlchemyError, ValueError, TypeError, LookupError, AttributeError)
_NOT_COMPARED = (
    "Whoever was erased or suspended since the backup is back, and keys revoked since work again. Repeat those "
    "changes before you end the lockdown."
)
_WRONG_SECRET = (
    "The secret is missing, or is not the one that this backup was made with. Put that one in {folder}/secret.key or "
    "KCNRC_SECRET_KEY; if it has been rotated since, name a file that holds it with --old-secret."
)


@dataclass
class _Plan:
    report: list[str]
    last_row_ids: dict[str, int] = field(default_factory=dict)  # Of the existing data.
    dropped: dict[str, list[list[int]]] = field(default_factory=dict)
    is_compared: bool = False
    aside: Path | None = None  # Where an unreadable file goes.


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
    with backup_file.opened(path, folder) as copy, closing(Database(url)) as database:
        tell(backup_file.age(copy))
        given = [secret.current(settings, database)] if settings.secret_key or not database.file else []
        known = [*given, *secret.in_data_folder(settings), *old_secrets]
        if not (cipher := secret.try_each(copy, known)):
            raise Unavailable("wrong_secret", _WRONG_SECRET.format(folder=folder))
        backup, running = Opened(copy, cipher), _refusal_unless_alone(database)
        plan = _plan(settings, database, backup, known)
        for line in (*plan.report, *restoring.what_is_missing(backup)):
            tell(line)
        if (plan.aside or any(plan.last_row_ids.values())) and not agree():
            raise Conflict("not_confirmed", "Nothing was restored. To go ahead, add --yes.")
        if running:
            raise running
        if not secret.try_each(copy, [current := secret.current(settings, database)]):
            tell("The backup was made with an earlier secret; its data is encrypted again with the current one.")
            _encrypt_again(copy, cipher, current)
        events.add(copy, [EventRow("backup.restored", detail={"dropped": plan.dropped})])
        if database.file:
            _replace_file(database, database.file.resolve(), copy, plan.aside)
        else:
            database.require_alone()
            with database.write() as target:
                if copying.last_row_ids(target) != plan.last_row_ids:
                    raise Conflict("data_changed", "The data changed meanwhile; run the restore again.")
                copying.replace_all(copy, target)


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


def _plan(settings: Settings, database: Database, backup: Opened, secrets: Sequence[str]) -> _Plan:
    """Amends the backup with the existing data. No part of a file that cannot be read whole is trusted."""
    plan = _Plan(["There is no later data here to compare it with."])
    if not database.file or opening.holds_data(database.file):
        backup.connection.exec_driver_sql("BEGIN")
        try:
            plan = _compare(settings, database, backup, secrets)
        except _UNREADABLE as error:
            # A full disk, a lock or an outage is no damage: the data could be read later.
            if not database.file or re.search("is full|is locked", str(error.__cause__)):
                raise
            backup.connection.exec_driver_sql("ROLLBACK")
            aside = Path(f"{database.file.resolve()}.unreadable-{now():%Y%m%dT%H%M%S%f}")
            plan = _Plan([f"The existing database cannot be read, and is moved to {aside}."], aside=aside)
        else:
            backup.connection.exec_driver_sql("COMMIT")
    if not plan.is_compared:
        plan.report += [_NOT_COMPARED, *restoring.lock_doors_down(backup, None)]
    return plan


def _compare(settings: Settings, database: Database, backup: Opened, secrets: Sequence[str]) -> _Plan:
    with database.read() as live:
        if database.file and live.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
            raise Damaged
    database.migrate()
    with database.consistent_read() as live:
        plan = _Plan(["This replaces the existing data."], copying.last_row_ids(live))
        if not any(plan.last_row_ids.values()):
            return replace(plan, report=["There is no later data here to compare it with."])
        secret.promote_next(settings, live)
        current = secret.current(settings, database)
        if settings.secret_key and not secret.try_each(backup.connection, [current]) and is_initialised(live):
            Cipher.unlock(live, current)  # A mistyped secret must not become the new one.
        cipher = secret.try_each(live, secrets)
        if database.file and not (cipher and plan.last_row_ids.keys() <= metadata.tables.keys()):
            raise Damaged
        if cipher and cipher.installation == backup.cipher.installation:
            plan.is_compared, plan.dropped = True, later_rows.to_drop(backup.connection, live)
            plan.report += restoring.keep_what_was_taken_away(backup, Opened(live, cipher))
            plan.report += restoring.lock_doors_down(backup, Opened(live, cipher))
        else:
            later_rows.keep_keys(backup.connection, live)
            plan.report += ["That data is of another installation, or under another secret, and is lost."]
    return plan


def _replace_file(database: Database, file: Path, source: Connection, aside: Path | None) -> None:
    with backup_file.built_from(source, file.parent) as new:
        database.disconnect()  # Which moves the log's changes into the old file, in case the rest fails.
        if aside:
            with file.open("rb") as unreadable:
                scratch.publish(unreadable, aside)
        for suffix in ("-wal", "-shm", "-journal"):  # SQLite would apply them to the new one.
            if (log := Path(f"{file}{suffix}")).exists():
                log.replace(f"{aside}{suffix}") if aside else log.unlink()
        scratch.publish(new, file)


def _encrypt_again(connection: Connection, old: Cipher, new_secret: str) -> None:
    new = old.with_new_data_key()
    encrypt_all_again(connection, old, new)
    new.store(connection, new_secret)
