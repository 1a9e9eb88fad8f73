"""Records attempts: their events, each door's failures, when it was last heard from, and metrics."""

from datetime import datetime

from kcnrc.audit.event_log import EventLog
from kcnrc.auth.throttle import Bucket
from kcnrc.errors import TooOften
from kcnrc.plumbing.metrics import Metrics
from kcnrc.store import doors, events
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow

_FAILURES = ("unknown", "ambiguous", "not_live")


def check_rate(door: DoorRow) -> None:
    """Refuses a door that has failed too often. The budget is per attempt, so attempts must be limited."""
    if seconds := Bucket(door.failures_drain_at, door.paused_until).wait_seconds():
        detail = f"This door failed too often; try again in {seconds} s."
        raise TooOften("too_many_attempts", detail, retry_after=seconds)


class Recorder:
    def __init__(self, database: Database, event_log: EventLog, metrics: Metrics, failures_per_minute: float) -> None:
        self._database, self._event_log, self._metrics = database, event_log, metrics
        self._failures_per_minute = failures_per_minute
        self._heard: dict[int, datetime] = {}  # By door, until it is stored.

    def record(self, event: EventRow, door: DoorRow | None) -> None:
        """A match is on disk when this returns, and `no_face` is only counted. Look-ups and trials have no `door`."""
        if event.decision == "match":
            self._event_log.record_now(event)
        elif door and event.decision in _FAILURES:
            self._record_failure(event, door)
        elif event.decision != "no_face":
            self._event_log.record_soon(event)
        self._metrics.decisions.labels(event.decision).inc()
        if door:
            self._metrics.door_decisions.labels(door.id, event.decision).inc()
            self._heard[door.row_id] = event.time

    def store_last_heard(self) -> None:
        if self._heard:
            with self._database.write() as connection:
                while self._heard:
                    doors.note_heard(connection, *self._heard.popitem())

    def _record_failure(self, event: EventRow, door: DoorRow) -> None:
        """Counts it in the database, so that the limit holds across replicas."""
        with self._database.write() as connection:
            door = doors.find(connection, door.id) or door
            check_rate(door)  # Again, for attempts that were sent together.
            bucket = Bucket(door.failures_drain_at).after_failure(self._failures_per_minute)
            doors.change(connection, door.row_id, failures_drain_at=bucket.drains_at, paused_until=bucket.paused_until)
            limited = EventRow("key.limited", event.gallery, event.key_id, door=door.id)
            events.add(connection, [event, limited] if bucket.paused_until else [event])
