"""Connections and transactions. They behave alike on SQLite and PostgreSQL."""

import fcntl
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, make_url

# Loaded only when there is work for it, as it costs a fifth of a second and 15 MB.
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError

from kcnrc.errors import Conflict, InvalidInput, Unavailable
from kcnrc.store import postgresql

log = logging.getLogger(__name__)
SCHEMA_REVISION = "9"  # The newest migration.
_WAIT_S = postgresql.LOCK_WAIT_S
# Without `fullfsync`, a commit on macOS stops at the drive's cache.
_SQLITE_PRAGMAS = ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY")


class DatabaseFailure(Unavailable):
    """The database itself failed, and not what was asked of it."""


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def file_of(url: URL) -> Path | None:
    return Path(url.database or "") if url.get_backend_name() == "sqlite" else None


def lock_file(database: Path) -> Path:
    """The file that processes lock. Closing another handle on the database itself would drop SQLite's locks."""
    return database.with_name(f"{database.name}.lock")


def parse_url(text: str) -> URL:
    scheme = text.partition("://")[0].partition("+")[0]
    try:
        if scheme in ("postgresql", "postgres"):
            return make_url(text).set(drivername="postgresql+psycopg")
        if scheme == "sqlite" and make_url(text).database not in (None, "", ":memory:"):
            return make_url(text)
    except exc.ArgumentError, ValueError:
        pass
    raise InvalidInput("bad_setting", "KCNRC_DATABASE_URL must be postgresql://… or sqlite:///FILE.")


class Database:
    def __init__(self, url: URL, *, serving: bool = False) -> None:
        self.url, self.file = url, file_of(url)
        self._open = ExitStack()
        if self.file:
            lock_file(self.file).touch(mode=0o600)
            self._lock = self._open.enter_context(lock_file(self.file).open())
            if not self._take_lock(fcntl.LOCK_SH):
                self._open.close()
                raise Conflict("in_use", "A restore or a change of secret is under way.")
            if not self.file.exists():
                self.file.touch(mode=0o600)  # SQLite gives its log files the same mode.
        self._engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            pool_size=16,
            max_overflow=0,
            pool_timeout=_WAIT_S,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args={"timeout": _WAIT_S} if self.file else postgresql.connect_arguments(url),
        )
        self._writing = threading.Lock()  # SQLite's own waiting polls, which is slow.
        configure = _configure_sqlite if self.file else partial(postgresql.configure, serving=serving)
        event.listen(self._engine, "connect", configure)
        self._quiet_until = 0.0
        self.needs_scrub = True  # The last process may have been stopped before its own.
        self._open.callback(self._engine.dispose)

    def close(self) -> None:
        self._open.close()

    def disconnect(self) -> None:
        """Closes the connections, and keeps the lock."""
        self._engine.dispose()

    def require_alone(self) -> None:
        """Raises if a service uses the database. With SQLite, it then keeps other processes out until `close`."""
        if self.file:
            alone = self._take_lock(fcntl.LOCK_EX)
        else:
            with self.consistent_read() as connection:
                alone = not postgresql.is_service_running(connection)
        if not alone:
            detail = "The service or another command is running on this database; stop it, and every replica, first."
            raise Conflict("in_use", detail)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees all that was committed before it."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise _busy() from error
        except exc.IntegrityError, exc.ProgrammingError, exc.DataError:
            raise
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if time.monotonic() > self._quiet_until:  # An outage fails every request alike.
                self._quiet_until = time.monotonic() + 1
                log.error("The database failed: %s", cause)
            raise failure(cause) from error

    @contextmanager
    def consistent_read(self) -> Iterator[Connection]:
        """A read transaction in which all statements see the same moment."""
        with self._transaction("BEGIN" if self.file else postgresql.BEGIN_CONSISTENT_READ) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """An exclusive, atomic, durable write transaction."""
        begin = "BEGIN IMMEDIATE" if self.file else postgresql.BEGIN_WRITE
        with self._turn_to_write(), self._transaction(begin) as connection:
            yield connection

    def migrate(self) -> None:
        """Upgrades the schema in one transaction, so replicas that start together take turns."""
        with self.read() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").close()
            if is_migrated(connection):
                return
        with self.write() as connection:
            upgrade(connection)

    def scrub(self) -> bool:
        """Empties SQLite's log, which still holds deleted rows. False if a reader is in the way."""
        self.needs_scrub = self.file is not None
        if not self.file:
            return True
        with self._turn_to_write(), self.read() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout=50").close()  # Doors wait meanwhile.
            try:
                self.needs_scrub = bool(connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0])
                return not self.needs_scrub
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={_WAIT_S * 1000}").close()

    def _take_lock(self, how: int) -> bool:
        try:
            fcntl.flock(self._lock, how | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=_WAIT_S):
            raise _busy()
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.read() as connection:  # Which rolls back whatever is left open.
            connection.exec_driver_sql(begin)
            yield connection
            connection.exec_driver_sql("COMMIT")


def is_migrated(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() == SCHEMA_REVISION


def upgrade(connection: Connection) -> None:
    """Runs the migrations that the database lacks."""
    if not connection.in_transaction():
        connection.begin()  # Or Alembic, which cannot see the driver's transaction, would commit it.
    config = Config()
    config.set_main_option("script_location", "kcnrc.store:migrations")
    config.attributes["connection"] = connection
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        detail = "The database was written by a newer release of kcnrc; upgrade this one."
        raise Unavailable("database_too_new", detail) from error


def failure(cause: str) -> DatabaseFailure:
    """Turns the driver's message into an error for callers."""
    if "disk is full" in cause or "No space" in cause:
        return DatabaseFailure("storage_full", "The database's disk is full.")
    if "malformed" in cause or "not a database" in cause:
        return DatabaseFailure("database_unavailable", "The database is damaged; run `kcnrc restore BACKUP`.")
    return DatabaseFailure("database_unavailable", "The database cannot be reached or written; the log says why.")


def _busy() -> DatabaseFailure:
    return DatabaseFailure("database_busy", "The database is busy; try again.")


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()
