import unicodedata
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.helpers import assert_problem, face

ids = st.text(st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=20).filter(
    lambda text: text.strip() and text not in (".", "..")
)


@given(ids)
@example("[test]")
@example("a/b")
@example("a/faces")
@example("50%")
@example("%2F")
@example("../x")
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
