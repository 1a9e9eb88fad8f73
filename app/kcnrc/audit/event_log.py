"""Records decisions. Threads that need theirs on disk share one commit."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, delete, insert

from kcnrc.errors import Unavailable
from kcnrc.store import events, tables
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow

_MOST_WAITING = 10_000
_TRIAL_EVERY_S, _TRIAL_WHILE_FAILING_S, _TRIAL_STUCK_S = 5, 1, 3


class EventLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, EventRow] = {}
        self._queue_lock = threading.Lock()
        self._unsure = False
        self._flushing = threading.Lock()
        self._trying = False
        self._tried_at = -float("inf")
        self._failure: tuple[str, str] | None = None  # The last failed write's code and detail, until a trial works.

    def record_soon(self, event: EventRow) -> None:
        with self._queue_lock:
            if len(self._waiting) >= _MOST_WAITING:
                raise Unavailable("audit_backlog", "Events cannot be stored, so no decision is given.")
            self._waiting[event.id] = event

    def record_now(self, event: EventRow) -> None:
        """Commits the event, with any others that are waiting."""
        with self._queue_lock:
            self._waiting[event.id] = event
        with self._flushing:
            try:
                if event.id in self._waiting:
                    self._flush()
            except Exception:
                with self._queue_lock:  # It will not be answered, so it must not be recorded later.
                    del self._waiting[event.id]
                raise

    def flush(self) -> None:
        with self._flushing:
            self._flush()

    def check_writable(self) -> None:
        """Raises while events cannot be stored. However often it is called, it writes once a second at most."""
        with self._queue_lock:
            waited = time.monotonic() - self._tried_at
            if self._trying and waited > _TRIAL_STUCK_S:
                raise Unavailable("database_busy", "The database takes no writes.")
            due = not self._trying and waited > (_TRIAL_WHILE_FAILING_S if self._failure else _TRIAL_EVERY_S)
            if due:
                self._trying, self._tried_at = True, time.monotonic()
        if due:
            try:
                self._trial_write()
            finally:
                self._trying = False
        if failure := self._failure:
            raise Unavailable(*failure)

    def _trial_write(self) -> None:
        """Stores and deletes an event larger than a decision's, under a row id that uses up no sequence number."""
        trial = EventRow("trial", detail={"filler": secrets.token_hex(2048)})
        with self._write() as connection:
            connection.execute(insert(tables.events).values(key=-1, **vars(trial)))
            connection.execute(delete(tables.events).where(tables.events.c.key == -1))
        self._failure = None

    @contextmanager
    def _write(self) -> Iterator[Connection]:
        try:
            with self._database.write() as connection:
                yield connection
        except Unavailable as error:
            self._failure = error.code, error.detail
            raise

    def _flush(self) -> None:
        with self._queue_lock:
            batch = list(self._waiting.values())
        if batch:
            unsure, self._unsure = self._unsure, True
            with self._write() as connection:
                # A commit may have got through although its connection broke.
                stored = events.stored_ids(connection, [event.id for event in batch]) if unsure else set()
                if new := [event for event in batch if event.id not in stored]:
                    events.add(connection, new)
            self._unsure = False
            with self._queue_lock:
                for event in batch:
                    del self._waiting[event.id]
