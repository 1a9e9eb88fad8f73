import asyncio
import json
import sqlite3
import threading
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools import controllers
from devtools.controllers import AXIS_DOOR, TOKEN, UNIFI_DOOR, Controller, self_signed
from devtools.server import ADMIN_KEY, Server, checked, wait_until
from kcnrc.cli import locks as cli
from kcnrc.client import AsyncClient, Client
from kcnrc.doors.locks.http import HttpControllers
from kcnrc.doors.locks.presets import command_for
from kcnrc.doors.locks.sending import Deadline, NotUnlocked
from kcnrc.errors import InvalidInput, Unavailable
from kcnrc.schemas.common import validated
from kcnrc.schemas.locks import Unlock
from kcnrc.store.tables import now
from tests.helpers import assert_problem, face


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Controller() as proxy:
        running = Server(tmp_path_factory.mktemp("server"), log_level="debug")
        running.environment |= {"http_proxy": proxy.url, "all_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        with running:
            yield running
    assert not proxy.requests
    assert "Traceback" not in running.log.read_text()


@pytest.fixture
def controller():
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Controller(*arguments, **options))


@pytest.fixture
def new_door(vectors, new_key):
    """A door key's client, at a door with that lock where `ada` is enrolled."""
    vectors.enroll("ada", face(1), name='Ada "A" & Co')

    def create(unlock, name="front", **fields):
        door_id = f"{vectors.gallery}-{name}"
        checked(vectors.post("/v1/doors", json={"id": door_id, "unlock": unlock, **fields}))
        door = new_key(vectors, "door", door=door_id)
        door.id, door.path = door_id, f"/v1/doors/{door_id}"
        return door

    return create


def answers(admin, door, at_least=0):
    def stored():
        events = checked(admin.get("/v1/events", params={"door": door.id}))["items"]
        return [event for event in reversed(events) if event["type"].startswith("door.unlock")]

    wait_until(lambda: len(stored()) >= at_least)
    return stored()


def test_a_match_unlocks_once_and_the_answer_is_an_event(server, vectors, new_door, controller):
    lock = controller()
    door = new_door({"type": "http", "url": f"{lock.url}/open"})
    match = door.identify(face(1, 1))
    (event,) = answers(vectors, door, 1)
    assert (event["type"], event["person_id"]) == ("door.unlocked", "ada")
    assert event["detail"]["match_event_id"] == match["event_id"]
    (call,) = lock.calls
    assert (call.method, call.path, call.headers["content-type"]) == ("POST", "/open", "application/json")
    assert json.loads(call.body) == {"door": door.id, "person_id": "ada", "event_id": match["event_id"]}
    door.verify("ada", face(1, 2))
    assert len(answers(vectors, door, 2)) == len(lock.calls) == 2
    assert f'kcnrc_door_unlocks_total{{door="{door.id}",result="unlocked"}} 2' in server.api.get("/metrics").text


def test_nothing_else_unlocks(server, vectors, new_door, new_gallery, new_key, connect, controller):
    lock, annex = controller(), new_gallery(server, features="vectors", threshold=0.4)
    annex.enroll("eve", face(2))
    door = new_door({"url": lock.url})
    assert door.who(face(3)) == "unknown"
    assert door.verify("ada", face(3))["decision"] == "unknown"
    assert vectors.who(face(1, 1)) == "ada"
    assert checked(vectors.send_faces(f"/v1/identify?door={door.id}", [face(1, 1)]))["decision"] == "match"
    both = new_key(server.api, "door", galleries=[vectors.gallery, annex.gallery]).issued
    checked(
        server.api.patch(f"/v1/doors/{both['door']}", json={"gallery": vectors.gallery, "unlock": {"url": lock.url}})
    )
    assert connect(server, both["key"], annex.gallery).who(face(2)) == "eve"
    for change, decision in (
        ({"mode": "observe"}, "ada"),
        ({"mode": "lockdown"}, "denied"),
        ({"mode": "normal", "allowed_groups": ["staff"]}, "denied"),
    ):
        checked(vectors.patch(door.path, json=change))
        assert door.who(face(1, 1)) == decision
    checked(vectors.post(f"{door.path}/unlock"))
    assert [event["detail"].get("test") for event in answers(vectors, door)] == [True]
    assert len(lock.requests) == 1


def test_two_like_images_unlock_nothing(classic, new_key, controller, orl):
    lock = controller()
    checked(classic.post("/v1/doors", json={"id": "compare", "liveness": "off", "unlock": {"url": lock.url}}))
    key = new_key(classic, "door", door="compare").issued["key"]
    files = {"source_image": orl[0][0], "target_image": orl[0][0]}
    checked(classic.post("/api/v1/verification/verify", files=files, headers={"x-api-key": key, "Authorization": ""}))
    (event,) = checked(classic.get("/v1/events", params={"type": "compare", "door": "compare"}))["items"]
    assert event["decision"] == "match"
    checked(classic.post("/v1/doors/compare/unlock"))
    assert len(lock.requests) == 1


@pytest.mark.parametrize(
    ("fields", "answer", "auth"),
    [
        ({"type": "shelly"}, controllers.shelly, "SHA-256"),
        ({"type": "2n"}, controllers.two_n, "MD5"),
        ({"type": "axis", "output": AXIS_DOOR}, controllers.axis, "basic"),
        ({"type": "unifi", "output": UNIFI_DOOR, "token": TOKEN}, controllers.unifi, "bearer"),
        ({"type": "hikvision"}, controllers.hikvision, "MD5"),
    ],
)
def test_presets_unlock_and_notice_a_refusal(vectors, new_door, controller, fields, answer, auth):
    lock = controller(answer, auth=auth)
    door = new_door(fields | {"url": lock.url, "output": 7})
    assert not checked(vectors.post(f"{door.path}/unlock"))["unlocked"]
    checked(vectors.patch(door.path, json={"unlock": fields | {"url": lock.url}}))
    assert checked(vectors.post(f"{door.path}/unlock"))["unlocked"]
    lock.answer = lambda _: (200, "<html>Some other device</html>")
    assert not checked(vectors.post(f"{door.path}/unlock"))["unlocked"]
    assert len(lock.calls) == 3


@pytest.mark.parametrize(("auth", "sent"), [("basic", [True]), ("digest", [False]), (None, [False, True])])
def test_auth_says_whether_a_password_goes_out_as_basic(vectors, new_door, controller, auth, sent):
    lock = controller(auth="basic")
    door = new_door({"url": lock.url, "auth": auth})
    assert checked(vectors.post(f"{door.path}/unlock"))["unlocked"] == sent[-1]
    assert ["authorization" in request.headers for request in lock.requests] == sent


def test_a_self_signed_controller_needs_verify_tls_off(vectors, new_door, controller, tmp_path):
    lock = controller(certificate=self_signed(tmp_path), auth="MD5")
    door = new_door({"url": lock.url})
    assert "verify_tls" in checked(vectors.post(f"{door.path}/unlock"))["error"]
    checked(vectors.patch(door.path, json={"unlock": {"url": lock.url, "verify_tls": False}}))
    assert checked(vectors.post(f"{door.path}/unlock"))["unlocked"]


def test_a_failure_shows_until_a_success_and_gives_no_secret_away(server, vectors, new_door, controller):
    lock = controller(lambda request: (500, f"{request.target} {request.headers} {request.body}"), auth="basic")
    url = f"{lock.url}/path-secret/{{person_name}}?key=query-secret"
    body = {"pin": "body-secret", "who": "{person_name}"}
    door = new_door({"url": url, "method": "put", "headers": {"X-Key": "header-secret"}, "body": body})
    door.identify(face(1, 1))
    assert answers(vectors, door, 1)[0]["type"] == "door.unlock_failed"
    assert "HTTP 500" in vectors.get(door.path).json()["unlock_error"]
    (call,) = lock.calls
    assert call.target == "/path-secret/Ada%20%22A%22%20%26%20Co?key=query-secret"
    assert (call.headers["x-key"], json.loads(call.body)["who"]) == ("header-secret", 'Ada "A" & Co')
    routes = door.path, "/v1/doors", "/v1/events", "/v1/people/ada/export", "/metrics"
    shown = server.log.read_text() + "".join(vectors.get(route).raise_for_status().text for route in routes)
    assert not [word for word in ("-secret", "hunter2", controllers.USER) if word in shown]
    lock.answer = lambda _: (307, "")
    assert "redirects" in checked(vectors.post(f"{door.path}/unlock"))["error"]
    lock.answer = lambda _: (204, "")
    door.identify(face(1, 1))
    answers(vectors, door, 3)
    assert vectors.get(door.path).json()["unlock_error"] is None
    assert len(lock.calls) == 3


def test_a_hanging_controller_holds_up_no_reply_and_no_other_door(vectors, new_door, controller):
    release = threading.Event()
    slow, quick = controller(lambda _: (release.wait(30), (200, ""))[1]), controller()
    stuck, other = new_door({"url": slow.url}, "stuck"), new_door({"url": quick.url}, "other")
    stuck.identify(face(1, 1))
    wait_until(lambda: slow.calls)
    other.identify(face(1, 1))
    assert answers(vectors, other, 1)[0]["type"] == "door.unlocked"
    assert not answers(vectors, stuck)
    assert "did not answer" in answers(vectors, stuck, 1)[0]["detail"]["error"]
    release.set()
    assert len(slow.calls) == 1


def test_calls_do_not_pile_up_at_a_controller(vectors, new_door, controller):
    release = threading.Event()
    lock = controller(lambda _: (release.wait(30), (200, ""))[1])
    door = new_door({"url": lock.url})
    for _ in range(17):
        door.identify(face(1, 1))
    assert "unanswered" in answers(vectors, door, 1)[0]["detail"]["error"]
    release.set()
    answers(vectors, door, 17)
    assert len(lock.calls) == 16
    assert "unanswered" in vectors.get(door.path).json()["unlock_error"]  # The older answers do not clear it.


def test_a_damaged_lock_fails_but_the_attempt_is_answered(server, vectors, new_door, controller):
    door = new_door({"url": controller().url})
    with closing(sqlite3.connect(server.data_dir / "kcnrc.db", timeout=30)) as database, database:
        database.execute("UPDATE doors SET unlock = zeroblob(80) WHERE id = ?", [door.id])
    assert door.who(face(1, 1)) == "ada"
    assert "damaged" in answers(vectors, door, 1)[0]["detail"]["error"]


def test_a_late_digest_challenge_is_not_answered(vectors, new_door, controller):
    lock = controller(auth="MD5", before_challenge=lambda: time.sleep(2.1))
    door = new_door({"url": lock.url})
    door.identify(face(1, 1))
    assert "Not sent" in answers(vectors, door, 1)[0]["detail"]["error"]
    assert (len(lock.requests), lock.calls) == (1, [])


def test_an_old_decision_or_a_slow_connection_sends_nothing(tmp_path):
    lock = Controller(certificate=self_signed(tmp_path))  # It shakes hands only once it is entered.

    def unlock(age_s):
        deadline = Deadline.after(now() - timedelta(seconds=age_s))
        values = dict.fromkeys(("door", "person_id", "event_id"))
        return asyncio.run(HttpControllers().unlock(Unlock(url=lock.url, verify_tls=False), values, deadline))

    with pytest.raises(NotUnlocked, match="Not sent"):
        unlock(1.5)
    with lock:
        with pytest.raises(NotUnlocked, match="Not sent"):
            unlock(2.01)
        assert unlock(0) == 200
    assert len(lock.requests) == 1


def test_the_test_unlock(server, vectors, new_door, new_key, controller, capsys):
    lock = controller()
    door, bare = new_door({"url": lock.url}), new_door(None, "bare")
    own = new_key(vectors, "admin", galleries=[vectors.gallery])
    result = checked(own.post(f"{door.path}/unlock"))
    (event,) = answers(vectors, door)
    assert (event["id"], event["key_id"], event["person_id"]) == (result["event_id"], own.issued["id"], None)
    assert_problem(door.post(f"{door.path}/unlock"), 403)
    foreign = new_key(server.api, "admin", galleries=["default"])
    assert_problem(foreign.post(f"{door.path}/unlock"), 403)
    assert_problem(vectors.post(f"{bare.path}/unlock"), 409, "no_lock")
    for mode in ("observe", "lockdown"):
        checked(vectors.patch(door.path, json={"mode": mode}))
        assert_problem(vectors.post(f"{door.path}/unlock"), 409, "door_mode", mode)
    assert len(lock.calls) == 1
    checked(vectors.patch(door.path, json={"mode": "normal"}))

    async def unlock():
        async with AsyncClient(server.url, ADMIN_KEY) as client:
            return await client.unlock_door(door.id)

    assert asyncio.run(unlock()).status == 200
    cli.unlock(door.id, server.url, ADMIN_KEY)
    assert "Unlocked" in capsys.readouterr().out
    lock.answer = lambda _: (503, "")
    with pytest.raises(Unavailable, match="HTTP 503"):
        cli.unlock(door.id, server.url, ADMIN_KEY)
    assert len(lock.calls) == 4


def test_the_client_never_tries_an_unlock_again(monkeypatch):
    with Controller() as gone:
        pass
    with Client(gone.url, "key") as client, monkeypatch.context() as patch:
        patch.setattr(time, "sleep", lambda _: pytest.fail("It waited to try again."))
        with pytest.raises(Unavailable):
            client.unlock_door("front")


def test_mqtt_needs_a_broker(vectors):
    reply = vectors.post("/v1/doors", json={"id": "mqtt", "unlock": {"type": "mqtt"}})
    assert_problem(reply, 422, naming="KCNRC_MQTT_URL")


URL = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("fields", "naming"),
    [
        ({}, "needs `url`"),
        ({"url": "ftp://u:secret@127.0.0.1/"}, "http://"),
        ({"url": "http://u:secret@169.254.0.7/"}, "link-local"),
        ({"url": "http://{person_id}.invalid/"}, "path and query"),
        ({"url": URL + "/{person}"}, "{person_id}"),
        ({"url": URL, "body": "{{door}}"}, "{door}"),
        ({"url": URL, "body": '{"secret": {person_id}}'}, "inside quotes"),
        ({"url": URL, "method": "GET", "body": "secret"}, "GET"),
        ({"url": URL, "headers": {"A": "secret\r\nB: c"}}, "printable"),
        ({"url": URL, "headers": {"Content-Length": "1"}}, "Content-Length"),
        ({"url": URL, "token": "secret\n"}, "token"),
        ({"url": URL, "auth": "digest"}, "user:password"),
        ({"url": "http://u:secret@127.0.0.1:9", "token": "secret"}, "only one"),
        ({"url": URL, "topic": "a"}, "no `topic`"),
        ({"type": "mqtt", "url": URL}, "no `url`"),
        ({"type": "mqtt", "topic": "a/#"}, "+ or #"),
        ({"type": "mqtt", "topic": "a/{person_id}"}, "{door}"),
        ({"type": "shelly", "url": URL + "/rpc"}, "path"),
        ({"type": "shelly", "url": URL, "output": "0&on=false"}, "number"),
        ({"type": "shelly", "url": URL, "seconds": 0}, "seconds"),
        ({"type": "unifi", "url": URL}, "`output` and `token`"),
    ],
)
def test_bad_locks_are_refused_without_repeating_them(fields, naming):
    with pytest.raises(InvalidInput) as refusal:
        validated(Unlock, fields)
    assert naming in refusal.value.detail
    assert "secret" not in refusal.value.detail


@given(
    st.text(st.sampled_from("\"'\\<>&=%+/?#{} é😀") | st.characters(categories=["L"]), min_size=1) | st.just("{door}")
)
def test_a_persons_id_stays_text(person_id):
    def command(body):
        lock = Unlock(url=URL + "/a/{person_id}?b={person_id}", headers={"X-Who": "{person_id}"}, body=body)
        return command_for(Unlock.model_validate_json(lock.model_dump_json()), {"person_id": person_id, "door": "d"})

    assert json.loads(command({"who": "{person_id}"}).body) == {"who": person_id}
    element = ElementTree.fromstring(command("<a b='{person_id}'>{person_id}</a>").body)
    assert element.text == element.get("b") == person_id
    form = command("who={person_id}")
    assert parse_qsl(form.body.decode()) == [("who", person_id)]
    path, query = form.target.split("?")
    assert (list(map(unquote, path.split("/"))), parse_qsl(query)) == (["", "a", person_id], [("b", person_id)])
    assert form.headers["x-who"].isascii()
    assert unquote(form.headers["x-who"]) == person_id


def test_the_unlock_option():
    assert cli.parse_unlock(f"shelly:{URL}") == {"type": "shelly", "url": URL}
    assert cli.parse_unlock(URL) == {"type": "http", "url": URL}
    assert cli.parse_unlock("mqtt") == {"type": "mqtt"}
    assert cli.parse_unlock("mqtt:a/b:c") == {"type": "mqtt", "topic": "a/b:c"}
    assert cli.parse_unlock(' {"type": "2n"}') == {"type": "2n"}
    for bad in ("shelly:u:secret@host", '{"token": "secret"', "mqtt://u:secret@host", ""):
        with pytest.raises(InvalidInput, match="--unlock") as refusal:
            cli.parse_unlock(bad)
        assert "secret" not in refusal.value.detail
