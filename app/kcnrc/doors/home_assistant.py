"""Shows the doors to Home Assistant by MQTT discovery, each with an event entity and its availability."""

import hashlib
import json
from contextlib import suppress
from typing import get_args

from paho.mqtt.client import MQTTMessage, topic_matches_sub

from kcnrc.doors.devices import camera_status
from kcnrc.doors.locks.mqtt import OFFLINE, ONLINE, Broker
from kcnrc.doors.locks.sending import Deadline, NotUnlocked
from kcnrc.errors import KcnrcError
from kcnrc.schemas.placeholders import Values
from kcnrc.schemas.reasons import Decision
from kcnrc.store import doors, leases
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow

_EVENT_TYPES = [decision for decision in get_args(Decision) if decision != "no_face"]


class HomeAssistant:
    """Every replica corrects what the broker retains from the database, so none needs to know of the others."""

    def __init__(self, broker: Broker, database: Database, discovery_prefix: str) -> None:
        self._broker, self._database = broker, database
        self._configs = f"{discovery_prefix}/event/{broker.prefix}"
        self._birth_topic = f"{discovery_prefix}/status"
        self._own_topics = f"{self._configs}/+/config", self._topic("+", "availability")
        self._retained: dict[str, bytes | None] = {}  # None for what must be published again.
        broker.on_connected, broker.on_message = self._connected, self._received

    def publish_doors(self) -> None:
        """Publishes what has changed, and removes what is left of deleted doors."""
        if not self._broker.is_connected():
            return
        retained = self._retained.copy()  # Before the doors are read, or another replica's new door would be removed.
        with self._database.read() as connection:
            rows, running = doors.every(connection), leases.holders(connection)
        wanted = dict.fromkeys(retained, b"")
        for door in rows:
            camera = camera_status(door, running)
            is_blind = camera is not None and camera.state in ("down", "frozen")
            wanted[self._topic(door.id, "availability")] = OFFLINE if is_blind else ONLINE
            wanted[f"{self._configs}/{_object_id(door.id)}/config"] = self._config(door)
        for topic, payload in wanted.items():
            if retained.get(topic) != payload:
                self._note(topic, payload)
                self._broker.retain(topic, payload)

    async def announce(self, door: DoorRow, event: EventRow, values: Values, deadline: Deadline) -> None:
        """As promptly as an unlock, or not at all, since an automation may act on it."""
        if event.decision in _EVENT_TYPES:
            fields = {"event_type": event.decision, **values, "reason": event.reason, "mode": door.mode}
            with suppress(NotUnlocked, KcnrcError):
                payload = json.dumps(fields).encode()
                await self._broker.send(self._topic(door.id, "event"), payload, deadline)

    def _topic(self, door_id: str, name: str) -> str:
        return f"{self._broker.prefix}/doors/{door_id}/{name}"

    def _config(self, door: DoorRow) -> bytes:
        identifier = f"{self._broker.prefix}/{door.id}"
        config = {
            "name": "Decision",
            "unique_id": f"{identifier}/decision",
            "state_topic": self._topic(door.id, "event"),
            "event_types": _EVENT_TYPES,
            "availability": [{"topic": self._broker.status_topic}, {"topic": self._topic(door.id, "availability")}],
            "availability_mode": "all",
            "device": {"identifiers": [identifier], "name": door.name or door.id, "manufacturer": "kcnrc"},
            "origin": {"name": "kcnrc"},
        }
        return json.dumps(config).encode()

    def _connected(self) -> None:
        self._retained.clear()
        self._broker.subscribe(self._birth_topic, *self._own_topics)

    def _received(self, message: MQTTMessage) -> None:
        topic = message.topic
        if topic == self._birth_topic:
            if message.payload == ONLINE:
                self._retained = dict.fromkeys(self._retained.copy())
        elif any(topic_matches_sub(own, topic) for own in self._own_topics):
            self._note(topic, bytes(message.payload))

    def _note(self, topic: str, payload: bytes) -> None:
        if payload:
            self._retained[topic] = payload
        else:
            self._retained.pop(topic, None)


def _object_id(door_id: str) -> str:
    """Home Assistant ignores a topic with a dot. The digest keeps `a.b` apart from `a_b`."""
    if "." not in door_id:
        return door_id
    return f"{door_id.replace('.', '_')}-{hashlib.sha256(door_id.encode()).hexdigest()[:8]}"
