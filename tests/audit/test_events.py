import base64
import csv
import json
from datetime import UTC, datetime, timedelta

from devtools.server import Server, wait_until
from tests.helpers import face


def events(api, path="", **query):
    return api.get(f"/v1/events{path}", params={"gallery": api.gallery, **query})


def test_decisions_and_changes_are_recorded_and_lose_the_name_at_erasure(vectors, new_key):
    door = new_key(vectors, "door")
    vectors.enroll("a name", face(1), name="a name")
    answer = door.identify(face(1))
    door.identify(face(2))
    vectors.patch("/v1/people/a name", json={"active": False, "name": "a name"})
    items = events(vectors).json()["items"]
    assert sorted(one["type"] for one in items) == [
        "gallery.created",
        "identify",
        "identify",
        "person.enrolled",
        "person.updated",
    ]
    (match,) = events(vectors, decision="match", person_id="a name", key_id=door.issued["id"]).json()["items"]
    assert (match["id"], match["score"], match["threshold"]) == (answer["event_id"], answer["score"], 0.4)
    assert (match["model_version"], match["key_name"]) == (answer["model"]["version"], "a door")
    assert events(vectors, until=items[-1]["time"]).json()["total"] == 0

    first = events(vectors, limit=3).json()
    assert first["items"] + events(vectors, cursor=first["next"]).json()["items"] == items
    vectors.delete("/v1/people/a name")
    assert events(vectors).json()["total"] == 6
    assert "a name" not in events(vectors).text + events(vectors, "/export").text


def test_csv_keeps_text_as_text(vectors):
    vectors.enroll('=cmd("x"),y', face(1))
    rows = list(csv.DictReader(events(vectors, "/export").content.decode("utf-8-sig").splitlines()))
    assert [(row["type"], row["person_id"]) for row in rows] == [
        ("gallery.created", ""),
        ("person.enrolled", '\'=cmd("x"),y'),
    ]


def test_the_stream_follows_resumes_and_ends_with_its_key(vectors, new_key):
    def data(lines):
        return (json.loads(line.removeprefix("data: ")) for line in lines if line.startswith("data: "))

    watcher = new_key(vectors, "admin")
    with watcher.stream("GET", "/v1/events/stream") as response:
        live = data(response.iter_lines())
        vectors.enroll("a", face(1))
        first = next(live)
        answer = vectors.identify(face(2))
        assert (first["person_id"], next(live)["id"]) == ("a", answer["event_id"])
        vectors.delete(f"/v1/keys/{watcher.issued['id']}")
        assert list(live) == []
    with vectors.stream("GET", "/v1/events/stream", headers={"Last-Event-ID": str(first["sequence"])}) as response:
        assert next(data(response.iter_lines()))["id"] == answer["event_id"]


def test_the_stream_can_be_resumed_before_its_first_event(vectors):
    with vectors.stream("GET", "/v1/events/stream") as response:
        lines = response.iter_lines()
        (name, _, opening), end = next(lines).partition(": "), next(lines)
    assert (name, end) == ("id", "")
    missed = vectors.identify(face(1))["event_id"]
    with vectors.stream("GET", "/v1/events/stream", headers={"Last-Event-ID": opening}) as response:
        assert missed in next(line for line in response.iter_lines() if line.startswith("data: "))


def test_a_persons_export_holds_everything(classic, orl):
    classic.enroll("a", orl[0][0], consent="form 7")
    classic.identify(orl[0][0])
    export = classic.get("/v1/people/a/export").json()
    assert export["person"]["consent"] == "form 7"
    assert [event["type"] for event in export["events"]] == ["person.enrolled", "identify", "person.exported"]
    assert classic.who(base64.b64decode(export["faces"][0]["jpeg_base64"])) == "a"
    assert export["faces"][0]["vector"]


def test_retention_purges_people_and_events(tmp_path, database_settings, orl):
    with Server(tmp_path, event_retention_days=2 / 86400, **database_settings) as server:
        api = server.api
        api.enroll("visitor", orl[0][0], retain_until=(datetime.now(UTC) + timedelta(seconds=1)).isoformat())
        api.enroll("staff", orl[1][0])
        wait_until(lambda: api.get("/v1/events?type=person.erased").json()["total"])
        assert [person["id"] for person in api.get("/v1/people").json()["items"]] == ["staff"]
        wait_until(lambda: api.get("/v1/events").json()["total"] == 0)


def test_logs_and_metrics_tell_of_requests_but_not_of_people(server, vectors):
    vectors.enroll("private-id", face(1))
    vectors.identify(face(1))
    assert (
        vectors.get("/v1/people/private-id", headers={"X-Request-ID": "trace-1"}).headers["x-request-id"] == "trace-1"
    )
    wait_until(lambda: "trace-1" in server.log.read_text())
    lines, metrics = [json.loads(line) for line in server.log.read_text().splitlines()], vectors.get("/metrics").text
    assert [line["message"] for line in lines if line.get("request_id") == "trace-1"] == [
        "GET /v1/people/{person_id} 200"
    ]
    assert 'kcnrc_decisions_total{decision="match"}' in metrics
    assert not any(private in str(lines) + metrics for private in ("private-id", "scratch-admin-key", "scratch-secret"))
