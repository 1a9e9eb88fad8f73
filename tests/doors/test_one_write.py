"""No match follows a change that forbids it, however long recognising has taken."""

import csv
import io
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from devtools.controllers import Controller
from devtools.server import Server, checked, wait_until
from kcnrc.auth.callers import Caller
from kcnrc.doors.sources import CameraAttempt, source_of
from kcnrc.errors import KcnrcError
from kcnrc.gallery.probes import Reading, Upload
from kcnrc.service.wiring import Service
from kcnrc.settings import Settings
from kcnrc.store import doors, galleries, keys, leases
from kcnrc.store.tables import now
from tests.helpers import face

ALWAYS = {day: ["00:00-24:00"] for day in ("mon", "tue", "wed", "thu", "fri", "sat", "sun")}
ADA = [Reading((face(1, 1) / np.linalg.norm(face(1, 1))).astype(np.float32))]
# Each with its request, and what then becomes of a recognition from before it: a reason, or an error's code.
CHANGES = {
    "lockdown": ("PATCH", "doors/{id}", {"mode": "lockdown"}, "lockdown"),
    "suspension": ("PATCH", "people/ada", {"active": False}, "suspended"),
    "end date": ("PATCH", "people/ada", {"valid_until": "2020-01-01T00:00:00Z"}, "expired"),
    "their groups": ("PATCH", "people/ada", {"groups": ["parking"]}, "not_in_group"),
    "its groups": ("PATCH", "doors/{id}", {"allowed_groups": ["lab"], "schedules": {}}, "not_in_group"),
    "hours": ("PATCH", "schedules/{id}", {"weekly": {}}, "outside_schedule"),
    "erasure": ("DELETE", "people/ada", None, "gallery_changed"),
    "erased face": ("DELETE", "people/ada/faces/{face}", None, "gallery_changed"),
    "threshold": ("PATCH", "galleries/{id}", {"threshold": 0.99}, "gallery_changed"),
    "liveness": ("PATCH", "doors/{id}", {"liveness": "enforce"}, "gallery_changed"),
    "zone": ("PATCH", "doors/{id}", {"zone": [0, 0, 0.1, 0.1]}, "gallery_changed"),
}


@pytest.fixture(scope="module")
def replicas(tmp_path_factory, new_database):
    """A running service, and another on its database whose steps the tests take one by one."""
    settings = new_database()
    with Server(tmp_path_factory.mktemp("one-write"), failed_attempts_per_minute=10**6, **settings) as server:
        own = Settings(data_dir=server.data_dir, models_dir=server.data_dir, offline=True, workers=0, **settings)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("kcnrc.service.wiring.threadpool_limits", lambda _: None)  # It would slow other tests.
            service = Service(own)
        with closing(service.database), service.unlocker.running():
            server.settings = settings
            yield server, service
        service.features.default_weights.stop()
        service.liveness_weights.stop()
    assert "Traceback" not in server.log.read_text()


@pytest.fixture
def site(replicas, new_gallery, new_key):
    """An admin's client. Its gallery, door and schedule share an id, and the door admits `ada`."""
    api = new_gallery(replicas[0], features="vectors", threshold=0.4)
    api.face = api.enroll("ada", face(1), groups=["staff"])["faces"][0]["id"]
    api.enroll("bob", face(2))
    checked(api.post("/v1/schedules", json={"id": api.gallery, "timezone": "UTC", "weekly": ALWAYS}))
    rules = {"allowed_groups": ["staff"], "schedules": {"staff": api.gallery}, "liveness": "off"}
    checked(api.post("/v1/doors", json={"id": api.gallery, **rules}))
    api.door = new_key(api, "door", door=api.gallery)
    return api


def caller_at(service, site):
    with service.database.read() as connection:
        key, door, gallery = keys.authenticate(connection, keys.digest_of(site.door.issued["key"]))
    return Caller(key, gallery, door)


def camera_at(service, site):
    """The camera is stored behind the running service's back, so that this replica gets its lease."""
    with service.database.write() as connection:
        door = doors.find(connection, site.gallery)
        doors.change(connection, door.row_id, camera=b"unreadable")
        assert leases.take(connection, door.camera_lease, 3600)
        gallery = galleries.find(connection, site.gallery)
        return CameraAttempt(None, gallery, doors.find(connection, door.id), now())


def decided(service, recognition):
    if isinstance(recognition.source, CameraAttempt):  # However slow the test's own requests were.
        recognition = replace(recognition, source=replace(recognition.source, seen_at=now()))
    try:
        verdict = service.attempts.decide(recognition).verdict
    except KcnrcError as error:
        return error.code
    return verdict.reason or verdict.decision


def matches(api):
    return checked(api.get("/v1/events", params={"gallery": api.gallery, "decision": "match"}))["total"]


@pytest.mark.parametrize("origin", ["key", "camera"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_after_the_recognition_is_obeyed(replicas, site, origin, change):
    service, (method, path, fields, expected) = replicas[1], CHANGES[change]
    source = camera_at(service, site) if origin == "camera" else source_of(caller_at(service, site))
    recognition = service.recogniser.recognise(source, ADA)
    assert decided(service, recognition) == "match"
    checked(site.request(method, f"/v1/{path.format(id=site.gallery, face=site.face)}", json=fields))
    assert (decided(service, recognition), matches(site)) == (expected, 1)


@pytest.mark.parametrize("path", ["keys/{key}", "doors/{id}", "galleries/{id}"])
def test_a_key_that_has_ended_gets_no_match(replicas, site, path):
    service = replicas[1]
    recognition = service.recogniser.recognise(source_of(caller_at(service, site)), ADA)
    checked(site.delete(f"/v1/{path.format(id=site.gallery, key=site.door.issued['id'])}"))
    assert decided(service, recognition) == "invalid_key"


def test_a_camera_that_is_gone_late_or_anothers_gets_no_match(replicas, site):
    service = replicas[1]
    recognition = service.recogniser.recognise(source := camera_at(service, site), ADA)
    late = replace(recognition, source=replace(source, seen_at=now() - timedelta(seconds=1.6)))
    with pytest.raises(KcnrcError, match="too slowly"):
        service.attempts.decide(late)
    with service.database.write() as connection:
        doors.change(connection, source.door.row_id, camera=None)
    assert decided(service, recognition) == "gallery_changed"
    with service.database.write() as connection:
        doors.change(connection, source.door.row_id, camera=source.door.camera)
        leases.end(connection, source.door.camera_lease)
    assert (decided(service, recognition), matches(site)) == ("gallery_changed", 0)


def test_other_changes_cost_nobody_their_match(replicas, site):
    service = replicas[1]
    recognition = service.recogniser.recognise(source_of(caller := caller_at(service, site)), ADA)
    checked(site.delete("/v1/people/bob"))
    site.enroll("cy", face(3))
    checked(site.patch(f"/v1/doors/{site.gallery}", json={"name": "Front"}))
    assert decided(service, recognition) == "match"
    checked(site.patch(f"/v1/galleries/{site.gallery}", json={"threshold": 0.5}))
    outcome = service.attempts.identify(caller, Upload(vectors=[face(1, 1).tolist()]))
    assert (outcome.event.decision, outcome.event.threshold) == ("match", 0.5)


def test_an_error_in_learning_is_logged_and_the_match_answered(replicas, site, monkeypatch, caplog):
    service = replicas[1]
    monkeypatch.setattr("kcnrc.doors.learning.Learner.learn", lambda *_: 1 / 0)
    assert decided(service, service.recogniser.recognise(source_of(caller_at(service, site)), ADA)) == "match"
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("change", ["lockdown", "revocation"])
def test_a_call_that_a_slow_controller_delays_is_withdrawn(site, change):
    has_changed = threading.Event()
    with Controller(auth="MD5", before_challenge=has_changed.wait) as lock:
        checked(site.patch(f"/v1/doors/{site.gallery}", json={"unlock": {"url": lock.url}}))
        assert site.door.who(face(1, 1)) == "ada"
        if change == "lockdown":
            checked(site.patch(f"/v1/doors/{site.gallery}", json={"mode": "lockdown"}))
        else:
            checked(site.delete(f"/v1/keys/{site.door.issued['id']}"))
        threading.Timer(0.06, has_changed.set).start()
        assert "Not sent" in wait_until(lambda: checked(site.get(f"/v1/doors/{site.gallery}"))["unlock_error"])
    assert not lock.calls


def test_under_load_the_trail_has_no_match_inside_a_lockdown(replicas, site, connect):
    server, stopping, rng = replicas[0], threading.Event(), random.Random(0)
    with Server(server.data_dir.parent, **server.settings) as other, ThreadPoolExecutor(4) as pool:

        def keep_trying(replica):
            door = connect(replica, site.door.issued["key"])
            while not stopping.is_set():
                door.identify(face(1, 1))

        clients = [pool.submit(keep_trying, replica) for replica in (server, other) * 2]
        try:
            for number in range(12):
                before = matches(site)
                wait_until(lambda before=before: matches(site) > before)
                site.enroll(f"p{number}", face(10 + number))  # So that attempts wait for a refit.
                checked(site.patch(f"/v1/doors/{site.gallery}", json={"mode": "lockdown"}))
                stopping.wait(rng.uniform(0, 0.1))
                checked(site.patch(f"/v1/doors/{site.gallery}", json={"mode": "normal"}))
        finally:
            stopping.set()
        for client in clients:
            client.result()
    mode, seen = "normal", set()
    for event in csv.DictReader(io.StringIO(site.get("/v1/events/export", params={"door": site.gallery}).text)):
        if event["type"] == "door.updated":
            mode = json.loads(event["detail"])["mode"]
        elif event["decision"]:
            seen.add((mode, event["decision"]))
    assert seen == {("normal", "match"), ("lockdown", "denied")}
