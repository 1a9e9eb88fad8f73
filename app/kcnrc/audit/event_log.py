"""Writes events, and knows whether that works."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, delete, insert

from kcnrc.errors import Unavailable
from kcnrc.store import events, tables
from kcnrc.store.database import Database, DatabaseFailure
from kcnrc.store.events import EventRow

_TRIAL_EVERY_S, _TRIAL_WHILE_FAILING_S, _TRIAL_STUCK_S = 5, 1, 3


class EventLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, EventRow] = {}
        self._trial_lock = threading.Lock()
        self._trying = False
        self._tried_at = -float("inf")
        self._failure: tuple[str, str] | None = None  # The last failed write's code and detail, until a trial works.

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A write whose failure makes the service unready."""
        try:
            with self._database.write() as connection:
                yield connection
        except DatabaseFailure as error:
            self._failure = error.code, error.detail
            raise

    def keep(self, event: EventRow) -> None:
        """For what has happened already, and so is kept until a `flush` gets through."""
        self._waiting[event.id] = event

    def flush(self) -> None:
        if batch := self._waiting.copy():
            with self.write() as connection:
                stored = events.stored_ids(connection, list(batch))  # A commit may outlive its connection.
                if new := [event for event in batch.values() if event.id not in stored]:
                    events.add(connection, new)
            for event_id in batch:
                self._waiting.pop(event_id, None)

    def check_writable(self) -> None:
        """Raises while events cannot be stored. However often it is called, it writes once a second at most."""
        with self._trial_lock:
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
        with self.write() as connection:
            connection.execute(insert(tables.events).values(key=-1, **vars(trial)))
            connection.execute(delete(tables.events).where(tables.events.c.key == -1))
        self._failure = None
