import json
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import standardwebhooks
from sqlalchemy import create_engine, text

from devtools.server import Server, checked, free_port, wait_until
from kcnrc.audit.delivery import backoff, retry_after
from kcnrc.errors import InvalidInput
from kcnrc.schemas.common import validated
from kcnrc.schemas.events import NewWebhook


@pytest.fixture
def receiver():
    """Answers with `status` and `headers`, but people's events as their id says."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            person = json.loads(body)["data"]["person_id"] or ""
            status, headers = server.status, server.headers
            server.received.append((body, dict(self.headers)))
            server.people.append(person)
            server.times.append(time.monotonic())
            if person == "trickled":
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
                    while not time.sleep(0.2):
                        self.wfile.write(b"x")
                return
            self.send_response(int(person[:3]) if person[:3].isdecimal() else status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.people, server.times, server.status, server.headers = [], [], [], 204, {}
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def service(tmp_path_factory, new_database):
    """Of its own, with `sql` to reach its tables."""
    settings = new_database()
    with Server(tmp_path_factory.mktemp("webhooks"), **settings) as server:
        url = settings.get("database_url") or f"sqlite:///{next(server.data_dir.glob('*.db'))}"
        engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))

        def sql(statement, **values):
            with engine.begin() as connection:
                connection.execute(text(statement), values)

        server.sql = sql
        checked(server.api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4}))
        yield server
        engine.dispose()
    assert "Traceback" not in server.log.read_text()


def subscribe(api, url):
    """Returns the webhook's id, and a way to read it."""
    fields = {"url": url, "types": ["person.enrolled"], "galleries": [api.gallery or "default"]}
    webhook_id = checked(api.post("/v1/webhooks", json=fields))["id"]
    return webhook_id, lambda: checked(api.get(f"/v1/webhooks/{webhook_id}"))


@pytest.fixture
def webhook(vectors, receiver):
    webhook_id, read = subscribe(vectors, receiver.url)
    yield read
    checked(vectors.delete(f"/v1/webhooks/{webhook_id}"))


def enrol(api, *people):
    for person in people:
        api.enroll(person, [1, 2], allow_lookalike=True)


def test_410_stops_a_webhook_and_nothing_more_is_queued(vectors, receiver, webhook):
    enrol(vectors, "500", "410", "a")
    wait_until(lambda: webhook()["status"] == "stopped")
    witness, _ = subscribe(vectors, receiver.url)
    enrol(vectors, "b")
    wait_until(lambda: "b" in receiver.people)
    enrol(vectors, "c")
    wait_until(lambda: "c" in receiver.people)
    vectors.delete(f"/v1/webhooks/{witness}")
    assert receiver.people[receiver.people.index("410") :] == ["410", "b", "c"]
    assert (webhook()["waiting"], webhook()["last_error"]) == (0, "HTTP 410, stopped")


def test_retry_after_holds_back_new_events_too(vectors, receiver, webhook):
    receiver.status, receiver.headers = 429, {"Retry-After": "3"}
    enrol(vectors, "a")
    wait_until(lambda: webhook()["paused_until"])
    receiver.status = 204
    enrol(vectors, "b")
    assert webhook()["last_error"] == "HTTP 429"
    wait_until(lambda: webhook()["last_error"] is None)
    assert sorted(receiver.people) == ["a", "a", "b"]
    assert receiver.times[1] - receiver.times[0] >= 3


def test_refused_events_hold_up_no_other(vectors, receiver, webhook):
    receiver.headers = {"Retry-After": "600"}
    refused = [f"{status} {number}" for status in (400, 500, 301) for number in range(4)]
    enrol(vectors, *refused, "a")
    wait_until(lambda: "a" in receiver.people and webhook()["waiting"] == len(refused))
    assert receiver.people == [*refused, "a"]
    assert webhook()["last_error"] == "HTTP 301"


@pytest.mark.slow
def test_a_reply_that_never_ends_is_cut_off(vectors, receiver, webhook):
    enrol(vectors, "trickled", "a")
    wait_until(lambda: "a" in receiver.people)
    assert webhook()["last_error"] == "TimeoutError"


def test_waits_double_and_vary():
    for failures, seconds in ((0, 1), (3, 8), (5000, 600)):
        waits = {backoff(failures).total_seconds() / seconds for _ in range(200)}
        assert 0.8 <= min(waits) < 0.9 < 1.1 < max(waits) <= 1.2


def test_retry_after_is_seconds_or_a_date_and_is_bounded():
    date = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    assert retry_after(date).total_seconds() == pytest.approx(600, abs=30)
    assert [retry_after(one).total_seconds() for one in ("7", "9" * 5000)] == [7, 3600]
    assert not any(map(retry_after, ("", "-1", "soon", "nan", "Sun Nov  6 08:49:37 1994", "Sun, 99 Nov 99999 0:0 GMT")))


def test_a_damaged_webhook_blocks_no_other_and_can_be_deleted(service, receiver):
    api = service.api
    damage = [("target", b""), ("target", b"\1" + bytes(60)), ("types", "7")]
    damaged = [subscribe(api, receiver.url)[0] for _ in damage]
    for webhook_id, (column, value) in zip(damaged, damage, strict=True):
        service.sql(f"UPDATE webhooks SET {column} = :value WHERE id = :id", value=value, id=webhook_id)
    sound, _ = subscribe(api, receiver.url)
    enrol(api, "a")
    wait_until(lambda: receiver.people)
    assert [one["status"] for one in api.get("/v1/webhooks").json()["items"]] == ["damaged"] * 3 + ["active"]
    assert all(api.delete(f"/v1/webhooks/{one}").is_success for one in damaged)
    assert [one["id"] for one in api.get("/v1/webhooks").json()["items"]] == [sound]
    assert receiver.people == ["a"]


def test_no_galleries_means_none_and_old_failures_are_given_up(service, receiver):
    api = service.api
    emptied, _ = subscribe(api, receiver.url)
    service.sql("UPDATE webhooks SET galleries = '[]' WHERE id = :id", id=emptied)
    _, unreachable = subscribe(api, f"http://127.0.0.1:{free_port()}/")
    enrol(api, "a")
    wait_until(lambda: unreachable()["last_error"] == "ConnectError")
    assert unreachable()["waiting"] == 1
    service.sql("UPDATE events SET time = :time", time=f"{datetime.now(UTC) - timedelta(days=4):%F %T}")
    wait_until(lambda: unreachable()["waiting"] == 0)
    assert receiver.people == []


@pytest.mark.slow
def test_webhooks_are_signed_and_retried_across_a_crash(tmp_path, database_settings, receiver, orl):
    with Server(tmp_path, **database_settings) as server:
        api, receiver.status = server.api, 500
        webhook = checked(api.post("/v1/webhooks", json={"url": receiver.url, "types": ["identify"]}))
        path = f"/v1/webhooks/{webhook['id']}"
        api.enroll("a", orl[0][0])
        sent = {api.identify(orl[0][0])["event_id"] for _ in range(3)}
        wait_until(lambda: api.get(path).json()["last_error"] == "HTTP 500")
        server.stop(kill=True)
        receiver.received.clear()
        receiver.status = 204
        server.start()
        wait_until(lambda: api.get(path).json()["waiting"] == 0, seconds=40)
        assert "whsec_" not in api.get("/v1/webhooks").text
        assert api.delete(path).is_success
    payloads = [standardwebhooks.Webhook(webhook["secret"]).verify(*message) for message in receiver.received]
    assert {(one["data"]["id"], one["data"]["person_id"]) for one in payloads} == {(event, "a") for event in sent}


@pytest.mark.parametrize("url", ["file:///etc/passwd", "nothing", "http://169.254.0.1/", "http://[fe80::1]/"])
def test_webhook_addresses_are_checked_before_anything_is_stored(url):
    with pytest.raises(InvalidInput, match="url"):
        validated(NewWebhook, {"url": url})
