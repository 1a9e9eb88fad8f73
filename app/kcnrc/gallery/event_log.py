"""Records decisions. Threads that need theirs on disk share one commit."""

import threading

from kcnrc.errors import Unavailable
from kcnrc.store import events
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow

_MOST_WAITING = 10_000


class EventLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, EventRow] = {}
        self._queue_lock = threading.Lock()
        self._unsure = False
        self._flushing = threading.Lock()

    def record_soon(self, event: EventRow) -> None:
        with self._queue_lock:
            if len(self._waiting) >= _MOST_WAITING:
                raise Unavailable("audit_backlog", "Events cannot be stored, so no decision is given.")
            self._waiting[event.id] = event

    def record_now(self, event: EventRow) -> None:
        """Returns only once the event is committed."""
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

    def _flush(self) -> None:
        with self._queue_lock:
            batch = list(self._waiting.values())
        if batch:
            unsure, self._unsure = self._unsure, True
            with self._database.write() as connection:
                # A commit may have got through although its connection broke.
                stored = events.stored_ids(connection, [event.id for event in batch]) if unsure else set()
                if new := [event for event in batch if event.id not in stored]:
                    events.add(connection, new)
            self._unsure = False
            with self._queue_lock:
                for event in batch:
                    del self._waiting[event.id]
