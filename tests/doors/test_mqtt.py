import json
import re
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from devtools.controllers import Controller, self_signed
from devtools.mosquitto import Listener, Mosquitto
from devtools.server import Server, checked, wait_until
from kcnrc.doors.locks.mqtt import Broker
from kcnrc.errors import InvalidInput
from kcnrc.settings import Settings
from tests.conftest import needs
from tests.helpers import face

STATUS = "kcnrc/status"


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    needs(Mosquitto.program(), "mosquitto")
    folder = tmp_path_factory.mktemp("broker")
    with Mosquitto(folder, self_signed(folder)) as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory, broker):
    with Server(tmp_path_factory.mktemp("server"), mqtt_url=broker.url, mqtt_ca_file=broker.certificate) as running:
        yield running
    assert not re.search("Traceback|hunter2|installer", running.log.read_text())


@pytest.fixture
def door(vectors, new_key, broker):
    """A door key's client, at a door with an MQTT lock, once Home Assistant could know of it."""
    vectors.enroll("ada", face(1))
    checked(vectors.post("/v1/doors", json={"id": vectors.gallery, "name": "Front", "unlock": {"type": "mqtt"}}))
    client = new_key(vectors, "door", door=vectors.gallery)
    client.id, client.path = vectors.gallery, f"/v1/doors/{vectors.gallery}"
    client.topic, client.config = f"kcnrc/doors/{client.id}", f"homeassistant/event/kcnrc/{client.id}/config"
    with Listener(broker) as listener:
        wait_until(lambda: listener.last(client.config))
    return client


def unlock_error(admin, door):
    return checked(admin.get(door.path))["unlock_error"]


def unlocks_until_a_test(admin, door, listener):
    """Whom the door has opened for. The test unlock, which is for nobody, follows anything that was waiting."""
    wait_until(lambda: checked(admin.post(f"{door.path}/unlock"))["unlocked"])
    wait_until(lambda: b"null" in (listener.last(f"{door.topic}/unlock") or b""))
    return [json.loads(payload)["person_id"] for payload in listener.on(f"{door.topic}/unlock")][:-1]


def test_a_match_unlocks_and_decisions_are_announced_but_not_retained(vectors, door, broker):
    with Listener(broker) as listener:
        checked(vectors.send_faces(f"/v1/identify?door={door.id}", [face(1, 1)]))
        match = door.identify(face(1, 1))
        door.identify(face(2))
        wait_until(lambda: len(listener.on(f"{door.topic}/event")) == 2)
        assert unlocks_until_a_test(vectors, door, listener) == ["ada"]
        config = json.loads(listener.last(door.config))
        events = [json.loads(payload) for payload in listener.on(config["state_topic"])]
    assert [(event["event_type"], event["person_id"]) for event in events] == [("match", "ada"), ("unknown", None)]
    assert events[0]["event_id"] == match["event_id"]
    assert {"match", "unknown"} <= set(config["event_types"])
    assert [listener.last(one["topic"]) for one in config["availability"]] == [b"online", b"online"]
    with Listener(broker) as late:
        assert unlocks_until_a_test(vectors, door, late) == []
        assert not late.on(config["state_topic"])


def test_a_topic_and_body_of_ones_own_and_a_forbidden_topic(vectors, door, broker):
    with Listener(broker) as listener:
        checked(vectors.patch(door.path, json={"unlock": {"type": "mqtt", "topic": "relay/{door}", "body": "ON"}}))
        assert checked(vectors.post(f"{door.path}/unlock"))["unlocked"]
        assert wait_until(lambda: listener.on(f"relay/{door.id}")) == [b"ON"]
    checked(vectors.patch(door.path, json={"unlock": {"type": "mqtt", "topic": "forbidden/open"}}))
    assert "allowed" in checked(vectors.post(f"{door.path}/unlock"))["error"]


def test_a_stalled_broker_delivers_nothing_when_it_wakes(vectors, door, broker):
    with Listener(broker) as listener:
        broker.process.send_signal(signal.SIGSTOP)
        try:
            assert door.who(face(1, 1)) == "ada"
            assert "Not sent" in wait_until(lambda: unlock_error(vectors, door))
        finally:
            broker.process.send_signal(signal.SIGCONT)
        assert unlocks_until_a_test(vectors, door, listener) == []
        assert not listener.on(f"{door.topic}/event")


def test_a_controller_that_was_away_gets_no_old_unlock(vectors, door, broker):
    with Listener(broker, session="relay"):
        pass
    door.identify(face(1, 1))
    wait_until(lambda: checked(vectors.get("/v1/events", params={"type": "door.unlocked"}))["items"])
    time.sleep(2.1)
    with Listener(broker, session="relay") as returned:
        assert unlocks_until_a_test(vectors, door, returned) == []


def test_a_returning_broker_gets_the_doors_again_but_no_unlock(server, vectors, door, broker):
    broker.kill()
    try:
        assert door.who(face(1, 1)) == "ada"
        assert "Not sent" in wait_until(lambda: unlock_error(vectors, door))
        server.process.send_signal(signal.SIGSTOP)  # So that the listener is there first.
    finally:
        broker.start()
    with Listener(broker) as listener:
        server.process.send_signal(signal.SIGCONT)
        wait_until(lambda: listener.last(door.config) and listener.last(STATUS) == b"online")
        assert unlocks_until_a_test(vectors, door, listener) == []
    assert unlock_error(vectors, door) is None


def test_discovery_follows_the_doors_and_home_assistants_restart(vectors, door, broker):
    with Listener(broker) as listener:
        wait_until(lambda: listener.on(door.config))
        listener.client.publish("homeassistant/status", "online")
        wait_until(lambda: len(listener.on(door.config)) > 1)
        checked(vectors.post("/v1/doors", json={"id": "a.b"}))
        (topic,) = wait_until(lambda: {one.topic for one in listener.messages if b"kcnrc/a.b" in one.payload})
        assert re.fullmatch(r"homeassistant/event/kcnrc/[\w-]+/config", topic)
        checked(vectors.delete(door.path))
        wait_until(lambda: listener.last(door.config) == listener.last(f"{door.topic}/availability") == b"")
        left_over = "homeassistant/event/kcnrc/deleted-meanwhile/config"
        ours = listener.on(door.config)[0].replace(door.id.encode(), b"deleted-meanwhile")
        listener.client.publish(left_over, ours, retain=True)
        wait_until(lambda: listener.last(left_over) == b"")


def test_two_installations_touch_only_their_own_doors(vectors, door, broker, tmp_path, connect):
    def config_of(name):
        (message, *_) = wait_until(lambda: [one for one in listener.messages if f'"{name}"'.encode() in one.payload])
        return message.topic, json.loads(message.payload)

    unmarked = "homeassistant/event/kcnrc/of-an-older-release/config"
    with Listener(broker) as listener, Server(tmp_path, mqtt_url=broker.url, mqtt_ca_file=broker.certificate) as other:
        listener.client.publish(unmarked, "{}", retain=True)
        ours = json.loads(wait_until(lambda: listener.last(door.config)))
        checked(other.api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4}))
        checked(other.api.post("/v1/doors", json={"id": "own", "name": "Their own"}))
        checked(other.api.post("/v1/doors", json={"id": door.id, "name": "Their namesake", "unlock": {"type": "mqtt"}}))
        key = checked(other.api.post("/v1/keys", json={"name": "a", "role": "door", "door": door.id}))["key"]
        (own_topic, _), (topic, theirs) = config_of("Their own"), config_of("Their namesake")
        assert own_topic == "homeassistant/event/kcnrc/own/config"
        assert all(theirs[name] != ours[name] for name in ("unique_id", "state_topic", "availability"))
        assert "another installation" in checked(other.api.post(f"{door.path}/unlock"))["error"]
        connect(other, key).identify(face(2))
        wait_until(lambda: listener.on(theirs["state_topic"]))
        checked(other.api.delete(f"/v1/doors/{door.id}"))
        wait_until(lambda: listener.last(topic) == listener.last(theirs["availability"][1]["topic"]) == b"")
        other.stop(kill=True)
        wait_until(lambda: listener.last(theirs["availability"][0]["topic"]) == b"offline")
        checked(vectors.patch(door.path, json={"name": "Renamed"}))
        config_of("Renamed")
        assert [len(listener.on(one)) for one in (door.config, own_topic, unmarked, ours["state_topic"])] == [
            2,
            1,
            1,
            0,
        ]
        assert [listener.on(one["topic"]) for one in ours["availability"]] == [[b"online"]] * 2


def test_a_door_whose_camera_is_down_is_unavailable(server, vectors, door, broker):
    with Listener(broker) as listener, Controller(lambda _: (503, "")) as camera:
        checked(vectors.patch(door.path, json={"camera": {"url": camera.url}}))
        with closing(sqlite3.connect(server.data_dir / "kcnrc.db", timeout=30)) as database, database:
            database.execute("""UPDATE doors SET camera_status = '{"state": "down"}' WHERE id = ?""", [door.id])
        wait_until(lambda: listener.last(f"{door.topic}/availability") == b"offline")
        checked(vectors.patch(door.path, json={"camera": None}))
        wait_until(lambda: listener.last(f"{door.topic}/availability") == b"online")


@pytest.mark.slow
def test_the_service_is_available_until_its_last_replica_ends(server, broker, tmp_path):
    with Listener(broker) as listener:
        # They share the topic, which is all that the will concerns.
        with Server(tmp_path, mqtt_url=broker.url, mqtt_ca_file=broker.certificate) as other:
            wait_until(lambda: "Connected to the MQTT" in other.log.read_text())
            other.stop(kill=True)
        wait_until(lambda: listener.on(STATUS)[-2:] == [b"offline", b"online"])
        server.stop()
        try:
            wait_until(lambda: listener.last(STATUS) == b"offline")
        finally:
            server.start()


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # paho drops the socket of a failed handshake unclosed.
@pytest.mark.parametrize(("trusted", "naming"), [(False, "certificate is not trusted"), (True, "not authorized")])
def test_an_untrusted_or_refusing_broker_is_named_in_the_log(broker, caplog, trusted, naming):
    settings = Settings(mqtt_ca_file=broker.certificate if trusted else None)
    with Broker(broker.url.replace("hunter2", "hunter3"), settings).running():
        wait_until(lambda: naming in caplog.text)
    assert "hunter" not in caplog.text


def test_a_bad_address_is_refused_without_repeating_it():
    with pytest.raises(InvalidInput, match=r"KCNRC_MQTT_URL.*mqtts://") as refusal:
        Broker("tcp://user:hunter2@127.0.0.1", Settings())
    assert "hunter2" not in refusal.value.detail
