"""Records attempts: their events, each door's failures, when it was last heard from, and metrics."""

from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kcnrc.audit.event_log import EventLog
from kcnrc.calibration.verdicts import Verdict
from kcnrc.doors import failures
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.sources import Attempt, CameraAttempt
from kcnrc.errors import TooSlow
from kcnrc.plumbing.metrics import Metrics
from kcnrc.store import doors, events, tables
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow, Selection
from kcnrc.store.last_use import LastUse
from kcnrc.store.tables import now

_FAILURES = ("unknown", "ambiguous", "not_live")
_AFTER_A_SPOOF = timedelta(seconds=3)
_OLDEST_MATCH = timedelta(seconds=1.5)  # Of a camera's frame. Later, someone else may be at the door.


class Recorded(NamedTuple):
    has_event: bool = True
    retry_after: int = 0  # In seconds, if the answer is 429.


class Recorder:
    def __init__(self, database: Database, event_log: EventLog, metrics: Metrics, failures_per_minute: float) -> None:
        self._database, self._event_log, self._metrics = database, event_log, metrics
        self._failures_per_minute = failures_per_minute
        self.last_heard = LastUse(database, tables.doors.c.last_heard_at)

    def transaction(self, verdict: Verdict) -> AbstractContextManager[Connection]:
        """A write, except for `no_face`, which is only counted."""
        return self._database.read() if verdict.decision == "no_face" else self._event_log.write()

    def record(self, connection: Connection, outcome: Outcome) -> Recorded:
        """A door's failures are counted in the database, so that its limits hold across replicas."""
        source, event = outcome.recognition.source, outcome.event
        if isinstance(source, CameraAttempt) and event.decision == "match" and now() - event.time > _OLDEST_MATCH:
            raise TooSlow("frame_too_old", "Its frames are judged too slowly.")
        if isinstance(source, Attempt) and _is_retried_spoof(connection, source.door, outcome):
            return Recorded(False, failures.pause_seconds(source.door) or 1)
        if isinstance(source, Attempt) and event.decision in _FAILURES:
            # A visit's row may be old.
            return self._record_failure(connection, doors.find(connection, source.door.id) or source.door, outcome)
        if event.decision != "no_face":
            events.add(connection, [event])
        return Recorded()

    def _record_failure(self, connection: Connection, door: DoorRow, outcome: Outcome) -> Recorded:
        """Past the limit for a minute it has no event, so that a flood cannot fill the disk."""
        event, pause = outcome.event, failures.pause_seconds(door)
        columns: dict[str, Any] = failures.after_failure(door, self._failures_per_minute)
        doors.change(connection, door.row_id, **columns)
        if has_event := not pause or outcome.verdict.person is not None:
            events.add(connection, [event])
        was_tight, is_tight = (failures.share_of_budget(one) < 1 for one in (door, replace(door, **columns)))
        if columns.get("paused_until") or is_tight > was_tight:
            events.add(connection, [EventRow("key.limited", event.gallery, event.key_id, door=door.id)])
        return Recorded(has_event, pause or int(was_tight))

    def count(self, outcome: Outcome) -> None:
        self._metrics.decisions.labels(outcome.event.decision).inc()
        if isinstance(source := outcome.recognition.source, Attempt):
            self._metrics.door_decisions.labels(source.door.id, outcome.event.decision).inc()
            self.last_heard.note(source.door.row_id, outcome.event.time)


def _is_retried_spoof(connection: Connection, door: DoorRow, outcome: Outcome) -> bool:
    """A print is a clear match too. At a door that is over its limit, it must not get endless tries at liveness."""
    if not (outcome.verdict.person and failures.pause_seconds(door)):
        return False
    spoofs = {"door": door.id, "person": outcome.verdict.person, "decision": "not_live"}
    return any(now() - one["time"] < _AFTER_A_SPOOF for one in events.newest_first(connection, Selection(spoofs), 1))
