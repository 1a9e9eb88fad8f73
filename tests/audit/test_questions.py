"""What the audit trail answers: who changed what, who used a badge, who saw a face, and what a refused face was."""

import csv
import io
from contextlib import closing
from datetime import datetime, timedelta

import pytest
from sqlalchemy import func, select, update

from devtools.server import ADMIN_KEY, Server, checked, wait_until
from kcnrc import Client
from kcnrc.settings import Settings
from kcnrc.store import tables
from kcnrc.store.opening import open_database
from tests.helpers import assert_problem, face, opened, saved


def events(api, **filters):
    return checked(api.get("/v1/events", params=({"gallery": api.gallery} if api.gallery else {}) | filters))["items"]


def test_a_change_says_from_what_to_what_and_an_erasure_leaves_no_name(vectors, new_key):
    admin = new_key(vectors, "admin")
    vectors.enroll("id-4711", face(1), name="Old Name", groups=["staff"], metadata={"desk": "Attic", "car": "Red"})
    fields = {"name": "New Name", "groups": [], "metadata": {"car": "Red"}, "consent": "form-4711", "active": True}
    checked(admin.patch("/v1/people/id-4711", json=fields))
    event = events(vectors)[0]
    assert (event["key_id"], event["person_name"]) == (admin.issued["id"], "New Name")
    assert event["detail"]["changes"] == {
        "name": {"from": "Old Name", "to": "New Name"},
        "groups": {"from": ["staff"], "to": []},
        "metadata.desk": {"from": "Attic", "to": None},
        "consent": {"from": None, "to": "form-4711"},
    }
    checked(vectors.delete("/v1/people/id-4711"))
    assert list(events(vectors)[1]["detail"]["changes"]) == ["groups"]
    for route in ("/v1/events", "/v1/events/export"):
        assert not [word for word in ("Name", "-4711", "Attic", "desk") if word in vectors.get(route).text]


def test_changes_to_doors_and_galleries_say_so_too_without_passwords(vectors):
    door = f"/v1/doors/{vectors.gallery}"
    checked(
        vectors.post(
            "/v1/doors", json={"id": vectors.gallery, "unlock": {"type": "shelly", "url": "http://127.0.0.1:9"}}
        )
    )
    checked(
        vectors.patch(
            door,
            json={
                "mode": "observe",
                "rotation": 0,
                "unlock": {"type": "shelly", "url": "http://u:hunter2@127.0.0.1:7"},
            },
        )
    )
    checked(vectors.patch(f"/v1/galleries/{vectors.gallery}", json={"threshold": 0.5}))
    of_gallery, of_door = (event["detail"]["changes"] for event in events(vectors)[:2])
    assert of_gallery == {"threshold": {"from": 0.4, "to": 0.5}}
    assert (set(of_door), of_door["mode"]) == ({"mode", "unlock"}, {"from": "normal", "to": "observe"})
    assert "hunter2" not in vectors.get("/v1/events").text


def test_a_failed_verify_shows_who_used_the_badge(vectors, new_key):
    door = new_key(vectors, "door")
    vectors.enroll("owner", face(1))
    vectors.enroll("borrower", face(2), name="Bo")
    answers = [door.verify("owner", face(person, 1)) for person in (1, 2, 3)]
    assert "borrower" not in str(answers)
    told = [
        (one["person_id"], one["detail"]["face"], one["other_person_name"]) for one in events(vectors, type="verify")
    ]
    assert told == [
        ("owner", "not_recognised", None),
        ("owner", "other_person", "Bo"),
        ("owner", "claimed_person", None),
    ]
    assert [one["id"] for one in events(vectors, type="verify", person_id="borrower")] == [answers[1]["event_id"]]
    checked(vectors.delete("/v1/people/borrower"))
    assert "borrower" not in vectors.get("/v1/events").text


def test_an_auditor_reads_events_and_nothing_else(server, vectors, new_key):
    auditor = new_key(vectors, "auditor", galleries=[vectors.gallery])
    vectors.enroll("a", face(1))
    assert events(auditor) == events(vectors)
    assert_problem(auditor.get("/v1/events", params={"gallery": "default"}), 403)
    allowed = set()
    for path, operations in checked(server.api.get("/openapi.json"))["paths"].items():
        for method, operation in operations.items():
            needs_key = operation.get("security") != [] and not path.endswith("/stream")
            if needs_key and auditor.request(method, path.replace("{", "").replace("}", "")).status_code != 403:
                allowed.add(f"{method} {path}")
    assert allowed == {f"get /v1/{one}" for one in ("events", "events/export", "events/{event_id}/snapshot", "keys/me")}


def test_an_export_has_the_filters_a_time_zone_and_names(server, vectors):
    vectors.enroll("a", face(1), name="=Zoë")
    vectors.identify(face(1))
    with Client(server.url, ADMIN_KEY, gallery=vectors.gallery) as client:
        text = client.export_events(decision="match", timezone="Asia/Kathmandu").decode("utf-8-sig")
        (row,) = csv.DictReader(io.StringIO(text))
        assert (row["person_name"], row["time"][-6:]) == ("'=Zoë", "+05:45")
        assert datetime.fromisoformat(row["time"]) == client.events().items[0].time
    assert_problem(vectors.get("/v1/events/export", params={"timezone": "Mars"}), 422, naming="timezone")


def test_reading_a_face_is_an_event(classic, orl, new_key):
    enroller, face_id = new_key(classic, "enroller"), classic.enroll("a", orl[0][0])["faces"][0]["id"]
    assert enroller.get(f"/v1/people/a/faces/{face_id}/image").is_success
    event = events(classic)[0]
    assert (event["type"], event["person_id"], event["key_id"]) == ("face.read", "a", enroller.issued["id"])


@pytest.fixture
def front(sface, new_key):
    door = new_key(sface, "door", liveness="off", galleries=[sface.gallery])
    door.keep = lambda days: checked(sface.patch(f"/v1/doors/{door.issued['door']}", json={"snapshot_days": days}))
    return door


def snapshot(api, answer):
    return api.get(f"/v1/events/{answer['event_id']}/snapshot")


def test_snapshots_are_of_refusals_at_doors_that_ask_and_for_admins_and_auditors(sface, front, orl, new_key):
    sface.enroll("a", orl[0][0])
    by_default = front.identify(orl[1][0])
    front.keep(7)
    match, look_up, stranger = front.identify(orl[0][1]), sface.identify(orl[1][0]), front.identify(orl[1][0])
    assert [snapshot(sface, one).status_code for one in (by_default, match, look_up)] == [404] * 3
    assert [one["id"] for one in events(sface) if one["has_snapshot"]] == [stranger["event_id"]]
    auditor = new_key(sface, "auditor")
    assert min(opened(snapshot(auditor, stranger).content).size) > 50
    assert (events(sface)[0]["type"], events(sface)[0]["key_id"]) == ("snapshot.read", auditor.issued["id"])
    assert [snapshot(api, stranger).status_code for api in (front, new_key(sface, "enroller"))] == [403] * 2
    elsewhere = new_key(sface, "auditor", galleries=["default"])
    assert (
        elsewhere.get(f"/v1/events/{stranger['event_id']}/snapshot", params={"gallery": "default"}).status_code == 404
    )
    front.keep(0)
    front.keep(7)
    assert snapshot(sface, stranger).status_code == 404


def test_an_erasure_takes_every_snapshot_of_the_person(sface, front, orl):
    front.keep(7)
    before_enrolment, stranger = front.identify(orl[0][1]), front.identify(orl[2][0])
    sface.enroll("a", orl[0][0], active=False)
    sface.enroll("b", orl[1][0])
    dark = saved(opened(orl[0][0]).point(lambda level: level // 12))
    theirs = [before_enrolment, front.identify(orl[0][2]), front.verify("b", orl[0][2]), front.identify(dark)]
    assert [one["decision"] for one in theirs] == ["unknown", "denied", "unknown", "low_quality"]
    assert [snapshot(sface, one).status_code for one in theirs] == [200] * 4
    checked(sface.delete("/v1/people/a"))
    assert [snapshot(sface, one).status_code for one in (*theirs, stranger)] == [404] * 4 + [200]


def test_a_snapshot_is_encrypted_and_goes_when_its_days_are_up(tmp_path, database_settings, orl, new_key):
    with Server(tmp_path, **database_settings) as server:
        door = new_key(server.api, "door", liveness="off")
        checked(server.api.patch(f"/v1/doors/{door.issued['door']}", json={"snapshot_days": 2}))
        old, recent = door.identify(orl[0][0]), door.identify(orl[1][0])
        with closing(open_database(Settings(data_dir=server.data_dir, **database_settings))) as database:
            with database.write() as connection:
                assert b"JFIF" not in b"".join(connection.scalars(select(tables.snapshots.c.jpeg)))
                for answer, hours in ((old, 49), (recent, 47)):
                    aged = update(tables.snapshots).values(created_at=tables.now() - timedelta(hours=hours))
                    connection.execute(aged.where(tables.snapshots.c.event == answer["event_id"]))
            assert [snapshot(server.api, one).status_code for one in (old, recent)] == [404, 200]
            with database.read() as connection:
                wait_until(lambda: connection.scalar(select(func.count()).select_from(tables.snapshots)) == 1)
