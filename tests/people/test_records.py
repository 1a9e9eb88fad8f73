import sqlite3
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from devtools.server import Server
from kcnrc.schemas.spelling import as_seen
from kcnrc.store import people
from kcnrc.store.cipher import Cipher
from kcnrc.store.database import Database, sqlite_url
from tests.helpers import assert_problem, face

ids = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=20).filter(
    lambda text: text == as_seen(text) and text not in (".", "..")
)


@given(ids)
@example("[test]")
@example("a/b")
@example("a/faces")
@example("50%")
@example("%2F")
@example("../x")
@example("نیک\u200cبخت")
@example("ශ්\u200dරී")
@example("葛\U000e0100城")
@example("👩\u200d🔬")
@example(unicodedata.normalize("NFD", "시험"))
def test_whatever_can_be_created_can_be_read_changed_and_deleted(vectors, person_id):
    stored = vectors.enroll(person_id, face(1))["person_id"]
    path = f"/v1/people/{quote(person_id, safe='')}"
    assert (
        stored == unicodedata.normalize("NFC", person_id) == vectors.get(path).json()["id"] == vectors.who(face(1, 1))
    )
    assert vectors.patch(path, json={"name": "n"}).json()["name"] == "n"
    assert vectors.delete(path).json() == {"erasure": "complete", "faces": 1}
    assert_problem(vectors.get(path), 404, "person_not_found")
    assert vectors.who(face(1)) == "unknown"


@pytest.mark.parametrize("person_id", [".", "..", "", " ", "a\n", "a\0", "x" * 201])
def test_unusable_ids_are_refused(vectors, person_id):
    assert_problem(vectors.send_faces("/v1/enroll", [face(1)], person_id=person_id), 422, naming="person_id")


def test_a_second_enrolment_adds_and_the_same_image_does_not(classic, orl):
    first = classic.enroll("a", orl[0][0], name="kept")["faces"]
    again = classic.enroll("a", orl[0][1], orl[0][0], b"junk", orl[0][1])
    assert [(one["index"], one["new"]) for one in again["faces"]] == [(0, True), (1, False), (3, False)]
    assert again["faces"][1]["id"] == first[0]["id"]
    assert [(one["index"], one["reason"]) for one in again["rejected"]] == [(2, "unreadable_image")]
    person = classic.get("/v1/people/a").json()
    assert (person["name"], len(person["faces"])) == ("kept", 2)


def test_a_refused_enrolment_changes_nothing(classic, orl):
    classic.enroll("a", orl[0][0], name="kept")
    for person_id in "ab":
        assert classic.send_faces("/v1/enroll", [b"junk"], person_id=person_id, name="lost").status_code == 422
    assert [person["name"] for person in classic.get("/v1/people").json()["items"]] == ["kept"]


def test_a_face_can_be_seen_and_removed(classic, orl):
    path = f"/v1/people/a/faces/{classic.enroll('a', orl[0][0])['faces'][0]['id']}"
    classic.enroll("b", orl[1][0])
    assert classic.who(classic.get(f"{path}/image").content) == "a"
    assert_problem(classic.delete(path.replace("/a/", "/b/")), 404, "face_not_found")
    assert classic.delete(path).status_code == 200
    assert classic.who(orl[0][0]) == "unknown"
    assert classic.get("/v1/people/a/faces").json()["total"] == 0


def test_paging_and_search(vectors):
    for number in range(7):
        vectors.enroll(f"p{number}", face(number), name="Odd" if number % 2 else None)

    def walk(**query):
        page = vectors.get("/v1/people", params={"gallery": vectors.gallery, "limit": 2, **query}).json()
        rest = walk(**query | {"cursor": page["next"]}) if page["next"] else []
        return [(person["id"], page["total"]) for person in page["items"]] + rest

    assert walk() == [(f"p{number}", 7) for number in range(7)]
    assert walk(search="oDD") == [("p1", 3), ("p3", 3), ("p5", 3)]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"active": False}, "suspended"),
        ({"valid_from": "2999-01-01T00:00:00+02:00"}, "not_yet_valid"),
        ({"valid_until": "2001-01-01T00:00:00Z"}, "expired"),
    ],
)
def test_standing_holds_on_the_next_request(vectors, fields, reason):
    vectors.enroll("a", face(1), valid_until="9999-12-31T23:59:59-05:00")
    assert vectors.who(face(1)) == "a"
    vectors.patch("/v1/people/a", json=fields)
    answer = vectors.identify(face(1))
    assert (answer["decision"], answer["reason"], answer["person"]) == ("denied", reason, None)


def test_dates_need_an_offset_and_an_order(vectors):
    vectors.enroll("a", face(1), valid_from="2020-01-02T00:00:00Z")
    for moment in ("2030-01-01T00:00:00", "2020-01-01T00:00:00Z"):
        assert_problem(vectors.patch("/v1/people/a", json={"valid_until": moment}), 422, naming="valid_until")


@pytest.mark.parametrize(
    "moment", [20300101, 1893456000, 1893456000.5, "20300101", "1893456000", "-1", "2030-01-01", "2030-01-01+02:00"]
)
def test_a_time_is_never_a_number_or_a_bare_date(vectors, moment):
    vectors.enroll("a", face(1))
    for name in ("valid_from", "valid_until", "retain_until"):
        assert_problem(vectors.patch("/v1/people/a", json={name: moment}), 422, naming=f"{name}: must be an ISO")
        query = {"gallery": vectors.gallery, "person_id": "a", name: moment}
        reply = vectors.post("/v1/enroll", params=query, json={"vectors": [list(face(1))]})
        assert_problem(reply, 422, naming=f"{name}: must be an ISO")
    for name in ("since", "until"):
        assert_problem(vectors.get("/v1/events", params={name: moment}), 422, naming=f"{name}: must be an ISO")


def test_iso_times_are_read(vectors):
    vectors.enroll("a", face(1))
    for moment in (
        "2090-01-01T01:00+01:00",
        "2090-01-01 00:00:00.000z",
        "20891231T2300-01",
        "2090-01-01T05:30:00+0530",
    ):
        assert (
            vectors.patch("/v1/people/a", json={"retain_until": moment}).json()["retain_until"]
            == "2090-01-01T00:00:00Z"
        )
        assert vectors.get("/v1/events", params={"since": moment}).json()["total"] == 0


def test_a_past_retain_until_is_refused(vectors):
    past = {"retain_until": "2020-01-01T00:00:00Z"}
    assert_problem(vectors.send_faces("/v1/enroll", [face(1)], person_id="a", **past), 422, naming="retain_until")
    vectors.enroll("a", face(1))
    assert_problem(vectors.patch("/v1/people/a", json=past), 422, naming="retain_until")
    assert vectors.who(face(1)) == "a"


@pytest.mark.parametrize(
    "name",
    ["a ", " a", "a\xa0b", "a\u200b", "\ufeffa", "a\u200fb", "a\u200db", "a\xadb", "a\u3164", "a\ufe0f", "علی\u200c"],
)
def test_new_ids_and_groups_hold_nothing_unseen(vectors, name):
    vectors.enroll("a", face(1))
    assert_problem(vectors.send_faces("/v1/enroll", [face(2)], person_id=name), 422, naming="person_id")
    assert_problem(vectors.send_faces("/v1/enroll", [face(2)], person_id="b", groups=[name]), 422, naming="groups")
    assert_problem(vectors.patch("/v1/people/a", json={"groups": [name]}), 422, naming="groups")
    key = {"name": "door", "role": "door", "allowed_groups": [name]}
    assert_problem(vectors.post("/v1/keys", json=key), 422, naming="allowed_groups")
    subjects = "/api/v1/recognition/subjects"
    assert vectors.post(subjects, json={"subject": name}).status_code == 400
    assert vectors.put(f"{subjects}/a", json={"subject": name}).status_code == 400
    assert vectors.get(subjects).json()["subjects"] == ["a"]


def test_stored_ids_and_groups_with_stray_spaces_stay_reachable(tmp_path, orl):
    with Server(tmp_path) as server:
        api, name, groups = server.api, "a\u200b ", ["lab\xa0"]
        api.enroll("a", orl[0][0])
        with closing(Database(sqlite_url(server.data_dir / "kcnrc.db"))) as database, database.write() as connection:
            cipher = Cipher.unlock(connection, (server.data_dir / "secret.key").read_text().strip())
            people.save(connection, cipher, 1, replace(people.find(connection, cipher, 1, "a"), id=name, groups=groups))
        path = f"/v1/people/{quote(name)}"
        api.enroll(name, orl[0][1], groups=groups)
        assert api.patch(path, json={"groups": [*groups, "staff"]}).json()["groups"] == [*groups, "staff"]
        assert api.verify(name, orl[0][0])["person"]["id"] == api.get(path).json()["id"] == name
        assert api.delete(path).json()["faces"] == 2


def test_an_enroller_may_record_consent_but_not_change_it(vectors, new_key):
    enroller = new_key(vectors, "enroller")
    enroller.enroll("a", face(1))
    for _ in range(2):
        enroller.enroll("a", face(1), consent="form 1")
    for consent in ("form 2", None):
        reply = enroller.send_faces("/v1/enroll", [face(1)], person_id="a", consent=consent)
        assert_problem(reply, 403, "role_required", "consent")
    vectors.enroll("a", face(1), consent="form 2")


def test_a_restriction_takes_access_away_and_never_gives_any(vectors, new_key):
    enroller = new_key(vectors, "enroller")
    vectors.enroll("a", face(1), groups=["lab", "staff"], valid_from="2020-01-01T00:00:00Z")

    def restrict(**limits):
        return enroller.post("/v1/people/a/restrict", json=limits).json()

    narrow = {"active": False, "groups": ["staff", "vault"], "valid_until": "2019-01-01T00:00:00Z"}
    rehearsed = restrict(**narrow, dry_run=True)
    assert (rehearsed["changed"], vectors.who(face(1))) == (["active", "groups", "valid_until"], "a")
    assert restrict(**narrow) == rehearsed
    assert (rehearsed["person"]["groups"], vectors.who(face(1))) == (["staff"], "denied")
    for wide in (
        {"active": True, "groups": ["lab", "staff"], "valid_from": None, "valid_until": None},
        {"groups": None, "valid_from": "2000-01-01T00:00:00Z", "valid_until": "2090-01-01T00:00:00Z"},
    ):
        assert restrict(**wide) == {"person": rehearsed["person"], "changed": []}
    assert vectors.get("/v1/events", params={"gallery": vectors.gallery, "type": "person.updated"}).json()["total"] == 1
    assert vectors.patch("/v1/people/a", json={"name": "Never came"}).status_code == 200


def test_a_damaged_person_is_denied_blocks_nothing_and_can_be_erased(tmp_path):
    damages = (
        "profile = substr(profile, 1, 20)",
        "profile = profile || 'x'",
        "profile = (SELECT profile FROM people WHERE key = 1)",
        "id_digest = x'00ff'",
        "groups = '[\"la'",
        "groups = '7'",
        "valid_until = 'soon'",
        "active = 'no'",
    )
    numbers = range(1, len(damages) + 1)
    with Server(tmp_path) as server:
        api = server.api
        api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4})
        for number in (0, *numbers):
            api.enroll(f"p{number}", face(number))
        with closing(sqlite3.connect(server.data_dir / "kcnrc.db")) as database, database:
            for number, damage in zip(numbers, damages, strict=True):
                database.execute(f"UPDATE people SET {damage} WHERE key = {number + 1}")
        assert [api.who(face(number)) for number in (0, *numbers)] == ["p0"] + ["denied"] * len(damages)
        assert api.verify("p1", face(1))["decision"] == "denied"
        for route in ("/v1/events", "/v1/model/closest-pairs", "/v1/people/p1/export", "/api/v1/recognition/faces"):
            assert api.get(route).status_code == 200
        assert api.get("/v1/people?search=p0").json()["total"] == 1
        assert_problem(api.patch("/v1/people/p1", json={"active": True}), 409, "person_damaged")
        assert_problem(api.send_faces("/v1/enroll", [face(1, 1)], person_id="p1"), 409, "person_damaged")
        assert api.delete("/v1/people/p1").json()["faces"] == 1
        sound, *damaged = api.get("/v1/people").json()["items"]
        assert (sound["damaged"], [one["damaged"] for one in damaged]) == (False, [True] * (len(damages) - 1))
        for person in damaged:
            assert api.delete(f"/v1/people/{person['id']}").json()["faces"] == 1
        api.enroll("p1", face(1))
        assert [api.who(face(number)) for number in range(3)] == ["p0", "p1", "unknown"]


def test_one_face_sent_under_several_ids_at_once_gets_one(vectors):
    for person in range(20):
        vectors.enroll(f"earlier{person}", face(person))
    for person in range(20, 30):
        with ThreadPoolExecutor(6) as pool:
            sent = [
                pool.submit(vectors.send_faces, "/v1/enroll", [face(person, photo)], person_id=f"{person}-{photo}")
                for photo in range(6)
            ]
        assert sorted(one.result().status_code for one in sent) == [201] + [409] * 5
