"""Records attempts: their events, each door's failures, when it was last heard from, and metrics."""

from contextlib import AbstractContextManager
from datetime import timedelta

from sqlalchemy import Connection

from kcnrc.audit.event_log import EventLog
from kcnrc.auth.throttle import Bucket
from kcnrc.calibration.verdicts import Verdict
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.sources import Attempt, CameraAttempt
from kcnrc.errors import TooOften, TooSlow
from kcnrc.plumbing.metrics import Metrics
from kcnrc.store import doors, events, tables
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow
from kcnrc.store.last_use import LastUse
from kcnrc.store.tables import now

_FAILURES = ("unknown", "ambiguous", "not_live")
_OLDEST_MATCH = timedelta(seconds=1.5)  # Of a camera's frame. Later, someone else may be at the door.


def check_rate(door: DoorRow) -> None:
    """Refuses a door that has failed too often. The budget is per attempt, so attempts must be limited."""
    if seconds := Bucket(door.failures_drain_at, door.paused_until).wait_seconds():
        detail = f"This door failed too often; try again in {seconds} s."
        raise TooOften("too_many_attempts", detail, retry_after=seconds)


class Recorder:
    def __init__(self, database: Database, event_log: EventLog, metrics: Metrics, failures_per_minute: float) -> None:
        self._database, self._event_log, self._metrics = database, event_log, metrics
        self._failures_per_minute = failures_per_minute
        self.last_heard = LastUse(database, tables.doors.c.last_heard_at)

    def transaction(self, verdict: Verdict) -> AbstractContextManager[Connection]:
        """A write, except for `no_face`, which is only counted."""
        return self._database.read() if verdict.decision == "no_face" else self._event_log.write()

    def record(self, connection: Connection, outcome: Outcome) -> None:
        """A door's failures are counted in the database, so that the limit holds across replicas."""
        source, event = outcome.recognition.source, outcome.event
        if isinstance(source, Attempt):
            check_rate(source.door)
        if isinstance(source, CameraAttempt) and event.decision == "match" and now() - event.time > _OLDEST_MATCH:
            raise TooSlow("frame_too_old", "Its frames are judged too slowly.")
        if event.decision != "no_face":
            events.add(connection, [event])
        if isinstance(source, Attempt) and event.decision in _FAILURES:
            check_rate(door := doors.find(connection, source.door.id) or source.door)  # A visit's row may be old.
            bucket = Bucket(door.failures_drain_at).after_failure(self._failures_per_minute)
            doors.change(connection, door.row_id, failures_drain_at=bucket.drains_at, paused_until=bucket.paused_until)
            if bucket.paused_until:
                events.add(connection, [EventRow("key.limited", event.gallery, event.key_id, door=door.id)])

    def count(self, outcome: Outcome) -> None:
        self._metrics.decisions.labels(outcome.event.decision).inc()
        if isinstance(source := outcome.recognition.source, Attempt):
            self._metrics.door_decisions.labels(source.door.id, outcome.event.decision).inc()
            self.last_heard.note(source.door.row_id, outcome.event.time)
