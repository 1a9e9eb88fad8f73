"""Connections and transactions. All that differs between SQLite and PostgreSQL is here."""

import fcntl
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, make_url

from kcnrc.errors import Conflict, InvalidInput, Unavailable

log = logging.getLogger(__name__)
SCHEMA_REVISION = "2"  # The newest migration.
_SERVICE_NAME = "kcnrc serve"
_WAIT_S = 15
_SQLITE_PRAGMAS = ("synchronous=FULL", "foreign_keys=ON", "secure_delete=ON", "temp_store=MEMORY")
_POSTGRES_ARGUMENTS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 5000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    # A frozen replica must not hold the write lock for ever.
    "options": f"-c lock_timeout={_WAIT_S}s -c idle_in_transaction_session_timeout=60s",
}
# Writers take turns on PostgreSQL too, so that keys and revisions grow in the order of their commits.
_POSTGRES_WRITE = ("BEGIN", "SELECT pg_advisory_xact_lock(461363409507)")


def sqlite_url(path: Path) -> URL:
    return URL.create("sqlite", database=str(path))


def parse_url(text: str) -> URL:
    scheme = text.partition("://")[0].partition("+")[0]
    try:
        if scheme in ("postgresql", "postgres"):
            return make_url(text).set(drivername="postgresql+psycopg")
        if scheme == "sqlite" and make_url(text).database not in (None, "", ":memory:"):
            return make_url(text)
    except (exc.ArgumentError, ValueError):
        pass
    raise InvalidInput("bad_setting", "KCNRC_DATABASE_URL must be postgresql://… or sqlite:///FILE.")


class Database:
    def __init__(self, url: URL, *, serving: bool = False) -> None:
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        if self.file and not self.file.exists():
            self.file.touch(mode=0o600)  # SQLite gives its log files the same mode.
        self._engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            pool_size=16,
            max_overflow=0,
            pool_timeout=_WAIT_S,
            pool_use_lifo=True,
            hide_parameters=True,
            connect_args={"timeout": _WAIT_S}
            if self.file
            else _POSTGRES_ARGUMENTS | {"application_name": _SERVICE_NAME if serving else "kcnrc"},
        )
        self._writing = threading.Lock()  # SQLite's own waiting polls, which is slow.
        if self.file:
            event.listen(self._engine, "connect", _configure_sqlite)
        self._quiet_until = 0.0
        self.needs_scrub = True  # The last process may have been stopped before its own.
        self._open = ExitStack()
        self._open.callback(self._engine.dispose)
        if self.file and serving:
            self._open.enter_context(_locked(self.file, fcntl.LOCK_SH, "A restore or a change of secret is under way."))

    def close(self) -> None:
        self._open.close()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """For work that no running service may see."""
        in_use = "The service is running on this database; stop it, and every replica, first."
        if self.file:
            with _locked(self.file, fcntl.LOCK_EX, in_use):
                yield
            return
        with self.read() as connection:
            services = f"pg_stat_activity WHERE datname = current_database() AND application_name = '{_SERVICE_NAME}'"
            if connection.exec_driver_sql(f"SELECT count(*) FROM {services}").scalar():
                raise Conflict("in_use", in_use)
        yield

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees all that was committed before it."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise _busy() from error
        except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
            raise
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            if time.monotonic() > self._quiet_until:  # An outage fails every request alike.
                self._quiet_until = time.monotonic() + 1
                log.error("The database failed: %s", cause)
            full = "disk is full" in cause or "No space" in cause
            detail = (
                "The database's disk is full."
                if full
                else "The database cannot be reached or written; the log says why."
            )
            raise Unavailable("storage_full" if full else "database_unavailable", detail) from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """All statements see the same moment."""
        with self._transaction("BEGIN" if self.file else "BEGIN ISOLATION LEVEL REPEATABLE READ") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Alone, all or nothing, and on disk when it returns."""
        begin = ("BEGIN IMMEDIATE",) if self.file else _POSTGRES_WRITE
        with self._turn_to_write(), self._transaction(*begin) as connection:
            yield connection

    def migrate(self) -> None:
        """One transaction, so a stop in the middle leaves nothing, and replicas that start together queue."""
        with self.read() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").close()
            if inspect(connection).has_table("alembic_version"):
                found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
                if found == SCHEMA_REVISION:
                    return
        # Loaded only when there is work for it, as it costs a fifth of a second and 15 MB.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", "kcnrc.store:migrations")
        with self.write() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                detail = "The database was written by a newer release of kcnrc; upgrade this one."
                raise Unavailable("database_too_new", detail) from error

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

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=_WAIT_S):
            raise _busy()
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _transaction(self, *begin: str) -> Iterator[Connection]:
        with self.read() as connection:  # Which rolls back whatever is left open.
            for statement in begin:
                connection.exec_driver_sql(statement)
            yield connection
            connection.exec_driver_sql("COMMIT")


@contextmanager
def _locked(database: Path, how: int, refusal: str) -> Iterator[None]:
    # A file of its own: closing another handle on the database would drop SQLite's locks.
    (path := database.with_name(f"{database.name}.lock")).touch(mode=0o600)
    with path.open() as file:
        try:
            fcntl.flock(file, how | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Conflict("in_use", refusal) from None
        yield


def _busy() -> Unavailable:
    return Unavailable("database_busy", "The database is busy; try again.")


def _configure_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}").close()
