"""Acts on a door's decisions: calls its lock, records the answer, and tells Home Assistant."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from kcnrc.audit.event_log import EventLog
from kcnrc.auth.callers import confirm
from kcnrc.doors import management
from kcnrc.doors.devices import unlock_of
from kcnrc.doors.home_assistant import HomeAssistant
from kcnrc.doors.locks.http import HttpControllers
from kcnrc.doors.locks.mqtt import Broker
from kcnrc.doors.locks.sending import Deadline, NotUnlocked, body_of
from kcnrc.doors.sources import Attempt
from kcnrc.errors import Conflict, InvalidInput, KcnrcError
from kcnrc.plumbing.metrics import Metrics
from kcnrc.schemas.locks import Unlock, UnlockResult
from kcnrc.schemas.placeholders import Values, filled
from kcnrc.settings import Settings
from kcnrc.store import doors, keys
from kcnrc.store.cipher import Damaged
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

log = logging.getLogger(__name__)
_MOST_CALLS_PER_DOOR = 16
_NAME_LOOKUP_THREADS = 32
_TEST = "test"
_TOPIC_TAKEN = (
    "Not sent: another installation on the broker has a door with this id, which the default topic would open. "
    "Give this lock a `topic`."
)


class Unlocker:
    """All calls share one event loop on a thread of its own, so none waits for another, and no attempt for any."""

    def __init__(self, store: Store, event_log: EventLog, metrics: Metrics, settings: Settings) -> None:
        self._store, self._event_log, self._metrics = store, event_log, metrics
        self._http = HttpControllers()
        url = settings.mqtt_url.get_secret_value() if settings.mqtt_url else None
        self._broker = Broker(url, settings) if url else None
        self.home_assistant = HomeAssistant(url, settings, store) if url else None
        self._recording = ThreadPoolExecutor(1, "lock-answers")
        self._calls: Counter[int] = Counter()  # Under way, by door.
        self._newest_recorded: dict[int, datetime] = {}  # By door.

    @contextmanager
    def running(self) -> Iterator[None]:
        """Leaving it waits for the calls under way, so that their answers are recorded."""
        loop = self._loop = asyncio.new_event_loop()
        loop.set_default_executor(ThreadPoolExecutor(_NAME_LOOKUP_THREADS, "lock-lookups"))
        thread = threading.Thread(target=loop.run_forever, name="locks", daemon=True)
        thread.start()
        with self._recording, ExitStack() as connections:
            if self._broker and self.home_assistant:
                connections.enter_context(self._broker.running())
                connections.enter_context(self.home_assistant.broker.running())
            try:
                yield
            finally:
                self._start(_other_tasks()).result()
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                loop.close()

    def check(self, lock: Unlock | None) -> None:
        if lock and lock.type == "mqtt" and self._broker is None:
            raise InvalidInput("invalid_field", "unlock: the type `mqtt` needs the service to have KCNRC_MQTT_URL.")

    def act_on(self, attempt: Attempt, event: EventRow, person: PersonRow | None) -> None:
        """Takes a recorded attempt, and returns at once."""
        door = attempt.door
        # A door's key may reach other galleries, and compare any two images. Neither says who may enter here.
        if event.type not in ("identify", "verify") or event.gallery != door.gallery:
            return
        values = _values(door, event, person if event.decision in ("match", "denied") else None)
        deadline = Deadline.after(event.time, partial(self._is_withdrawn, door, attempt.key))
        if event.decision == "match" and door.mode == "normal" and door.unlock:
            self._start(self._unlock(door, event, values, deadline))
        if self.home_assistant:
            self._start(self.home_assistant.announce(door, event, values, deadline))

    def test(self, key: KeyRow, door_id: str) -> Future[UnlockResult]:
        """Unlocks for nobody, on an admin's word."""
        self._event_log.check_writable()
        with self._store.database.read() as connection:
            confirm(connection, key)
            door = management.existing(connection, key, door_id)
        if door.unlock is None:
            raise Conflict("no_lock", "This door has no lock; set its `unlock` first.")
        if door.mode != "normal":
            raise Conflict("door_mode", f"This door is in `{door.mode}` mode; only `normal` unlocks.")
        cause = EventRow(_TEST, door.gallery, key.id)
        deadline = Deadline.after(cause.time, partial(self._is_withdrawn, door, key))
        return self._start(self._unlock(door, cause, _values(door, cause, None), deadline))

    def _is_withdrawn(self, door: DoorRow, key: KeyRow | None) -> bool:
        with self._store.database.read() as connection:
            current, is_revoked = doors.find(connection, door.id), key and not keys.authenticate(connection, key.digest)
        return bool(is_revoked) or current is None or current.mode != door.mode

    def _start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _unlock(self, door: DoorRow, cause: EventRow, values: Values, deadline: Deadline) -> UnlockResult:
        error, status = None, None
        self._calls[door.row_id] += 1
        try:
            status = await self._call(door, values, deadline)
        except NotUnlocked as failure:
            error, status = str(failure), failure.status
        except Exception as failure:  # Its text may quote the address or the reply.
            error = f"The call failed ({type(failure).__name__})."
        self._calls[door.row_id] -= 1
        milliseconds = round((now() - cause.time).total_seconds() * 1000)
        answer = {"error": error, "status": status, "milliseconds": milliseconds}
        is_test = cause.type == _TEST
        detail: dict[str, Any] = {"test": True} if is_test else {"match_event_id": cause.id}
        detail |= {name: value for name, value in answer.items() if value is not None}
        kind = "door.unlock_failed" if error else "door.unlocked"
        event = EventRow(kind, door.gallery, cause.key_id, cause.person, detail=detail, door=door.id)
        if is_test:  # It has no other event for the id that the controller was given.
            event = replace(event, id=cause.id)
        self._metrics.door_unlocks.labels(door.id, "failed" if error else "unlocked").inc()
        await self._loop.run_in_executor(self._recording, self._record, door, cause.time, event, error)
        return UnlockResult(
            unlocked=not error, error=error, status=status, milliseconds=milliseconds, event_id=event.id
        )

    async def _call(self, door: DoorRow, values: Values, deadline: Deadline) -> int | None:
        deadline.seconds_left("the service was not ready")
        if self._calls[door.row_id] > _MOST_CALLS_PER_DOOR:
            raise NotUnlocked(f"Not sent: {_MOST_CALLS_PER_DOOR} earlier calls are still unanswered.")
        try:
            lock = unlock_of(self._store.cipher, door)
        except Damaged:
            lock = None
        if lock is None:
            raise NotUnlocked("Not sent: the stored lock is damaged; set the door's `unlock` again.")
        if lock.type != "mqtt":
            return await self._http.unlock(lock, values, deadline)
        if self._broker is None:
            raise NotUnlocked("Not sent: KCNRC_MQTT_URL is not set.")
        if not lock.topic and self.home_assistant and self.home_assistant.is_anothers(door.id):
            raise NotUnlocked(_TOPIC_TAKEN)
        topic = filled(lock.topic or f"{self._broker.prefix}/doors/{{door}}/unlock", values, str)
        await self._broker.send(topic, body_of(lock, values), deadline)
        return None

    def _record(self, door: DoorRow, decided_at: datetime, event: EventRow, error: str | None) -> None:
        if error:
            log.warning("Door %s was not unlocked. %s", door.id, error)
        try:
            try:
                self._store_error(door, decided_at, error)
            finally:
                self._event_log.keep(event)
            self._event_log.flush()
        except KcnrcError as failure:
            log.error("The answer of door %s's lock is not stored yet: %s", door.id, failure.detail)

    def _store_error(self, door: DoorRow, decided_at: datetime, error: str | None) -> None:
        """An answer that a later call has overtaken, or that came from a lock since replaced, changes nothing."""
        if decided_at < self._newest_recorded.get(door.row_id, decided_at):
            return
        self._newest_recorded[door.row_id] = decided_at
        with self._store.database.write() as connection:
            current = doors.find(connection, door.id)
            if current and current.unlock == door.unlock and current.unlock_error != error:
                doors.change(connection, current.row_id, unlock_error=error)


def _values(door: DoorRow, event: EventRow, person: PersonRow | None) -> Values:
    return {
        "door": door.id,
        "person_id": person.id if person else None,
        "person_name": person.name if person else None,
        "event_id": event.id,
    }


async def _other_tasks() -> None:
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
