"""Shows the doors to Home Assistant by MQTT discovery, each with an event entity and its availability."""

import hashlib
import json
import logging
from contextlib import suppress
from typing import get_args

from paho.mqtt.client import MQTTMessage, topic_matches_sub

from kcnrc.doors.devices import camera_status
from kcnrc.doors.locks.mqtt import OFFLINE, ONLINE, Broker
from kcnrc.doors.locks.sending import Deadline, NotUnlocked
from kcnrc.errors import KcnrcError
from kcnrc.schemas.placeholders import Values
from kcnrc.schemas.reasons import Decision
from kcnrc.settings import Settings
from kcnrc.store import doors, leases
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow

log = logging.getLogger(__name__)
_EVENT_TYPES = [decision for decision in get_args(Decision) if decision != "no_face"]


class HomeAssistant:
    """Every replica corrects what the broker retains from the database, so none needs to know of the others.

    Each discovery message names its installation, which alone changes or removes it.
    """

    def __init__(self, url: str, settings: Settings, store: Store) -> None:
        self._database, self._prefix = store.database, settings.mqtt_prefix
        self._installation = store.cipher.installation
        # A connection of its own, as each has one last will, and other installations share the usual status topic.
        self.broker = Broker(url, settings, f"{self._prefix}/installations/{self._installation}/status")
        self._configs = f"{settings.mqtt_discovery_prefix}/event/{self._prefix}"
        self._birth_topic = f"{settings.mqtt_discovery_prefix}/status"
        self._watched = f"{self._configs}/+/config", self._topic("+", "availability")
        self._retained: dict[str, bytes] = {}
        self._knows_retained = self._must_repeat = False
        self.broker.on_connected, self.broker.on_message = self._connected, self._received

    def publish_doors(self) -> None:
        """Publishes what has changed, and removes what is left of deleted doors."""
        if not (self.broker.is_connected() and self._knows_retained):
            return
        retained = self._retained.copy()  # Before the doors are read, or another replica's new door would be removed.
        with self._database.read() as connection:
            rows, running = doors.every(connection), leases.holders(connection)
        wanted: dict[str, bytes] = {}
        for topic, config in retained.items():
            if _owner(config) == self._installation:
                wanted |= {topic: b"", json.loads(config)["availability"][-1]["topic"]: b""}
        for door in rows:
            camera, name = camera_status(door, running), self._name(door.id)
            is_blind = camera is not None and camera.state in ("down", "frozen")
            wanted[self._topic(name, "availability")] = OFFLINE if is_blind else ONLINE
            wanted[self._config_topic(name)] = self._config(door, name)
            if name != door.id and self._config_topic(name) not in retained:
                log.warning("Another installation on the broker has a door %s, so this one is %s.", door.id, name)
        must_repeat, self._must_repeat = self._must_repeat, False
        for topic, payload in wanted.items():
            if must_repeat or retained.get(topic) != payload:
                self._note(topic, payload)
                self.broker.retain(topic, payload)

    async def announce(self, door: DoorRow, event: EventRow, values: Values, deadline: Deadline) -> None:
        """As promptly as an unlock, or not at all, since an automation may act on it."""
        if event.decision in _EVENT_TYPES and self._knows_retained:
            fields = {"event_type": event.decision, **values, "reason": event.reason, "mode": door.mode}
            with suppress(NotUnlocked, KcnrcError):
                payload = json.dumps(fields).encode()
                await self.broker.send(self._topic(self._name(door.id), "event"), payload, deadline)

    def is_anothers(self, door_id: str) -> bool:
        return _owner(self._retained.get(self._config_topic(door_id), b"")) not in (None, self._installation)

    def _name(self, door_id: str) -> str:
        """A door's name in topics: its id, unless another installation had that first."""
        qualified = f"{door_id}-{self._installation}"
        return qualified if self.is_anothers(door_id) or self._config_topic(qualified) in self._retained else door_id

    def _topic(self, name: str, kind: str) -> str:
        return f"{self._prefix}/doors/{name}/{kind}"

    def _config_topic(self, name: str) -> str:
        return f"{self._configs}/{_object_id(name)}/config"

    def _config(self, door: DoorRow, name: str) -> bytes:
        identifier = f"{self._prefix}/{name}"
        device = {"identifiers": [identifier], "name": door.name or door.id, "manufacturer": "kcnrc"}
        config = {
            "name": "Decision",
            "unique_id": f"{identifier}/decision",
            "state_topic": self._topic(name, "event"),
            "event_types": _EVENT_TYPES,
            "availability": [{"topic": self.broker.status_topic}, {"topic": self._topic(name, "availability")}],
            "availability_mode": "all",
            "device": device | {"serial_number": self._installation},
            "origin": {"name": "kcnrc"},
        }
        return json.dumps(config).encode()

    def _connected(self) -> None:
        self._knows_retained = False
        self._retained.clear()
        self.broker.subscribe(self._birth_topic, *self._watched)

    def _received(self, message: MQTTMessage) -> None:
        topic = message.topic
        if topic == self._birth_topic:
            self._must_repeat |= message.payload == ONLINE
        elif topic == self.broker.status_topic:  # The last subscription, so the others' messages have come.
            self._knows_retained = True
        elif any(topic_matches_sub(watched, topic) for watched in self._watched):
            self._note(topic, bytes(message.payload))

    def _note(self, topic: str, payload: bytes) -> None:
        if payload:
            self._retained[topic] = payload
        else:
            self._retained.pop(topic, None)


def _owner(config: bytes) -> str | None:
    """The installation that a discovery message names. Release 0.2.0 named none."""
    try:
        return str(json.loads(config)["device"]["serial_number"])
    except ValueError, LookupError, TypeError:
        return None


def _object_id(door_id: str) -> str:
    """Home Assistant ignores a topic with a dot. The digest keeps `a.b` apart from `a_b`."""
    if "." not in door_id:
        return door_id
    return f"{door_id.replace('.', '_')}-{hashlib.sha256(door_id.encode()).hexdigest()[:8]}"
