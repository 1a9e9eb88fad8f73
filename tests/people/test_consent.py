"""No face is kept of someone who refuses, or of a leaver whose time is up."""

from datetime import UTC, datetime, timedelta

import pytest

from devtools.server import checked, wait_until
from kcnrc.schemas.consent import is_refusal
from tests.helpers import assert_problem, face

REFUSALS = ["no", "No.", " NO ", "n", "FALSE", "0", "Nein", "withdrawn", "Withdrawn 2027-01-03", "opted out", "opt-out"]
REFUSALS += ["refused", "declined by email", "revoked", "not given", "no consent", "Consent: no", "no, see HR"]
REFERENCES = [
    "yes",
    "Form 12",
    "No. 1234",
    "N-2231",
    "2027-01-03",
    "note 7",
    "valid until revoked",
    "not withdrawn",
    "",
]


def test_refusals_are_told_from_references():
    assert [one for one in REFUSALS if not is_refusal(one)] == []
    assert [one for one in REFERENCES if is_refusal(one)] == []


def test_a_refusal_stores_nothing(vectors):
    assert_problem(vectors.send_faces("/v1/enroll", [face(1)], person_id="a", consent="No"), 409, "no_consent")
    assert_problem(vectors.get("/v1/people/a"), 404)


@pytest.mark.parametrize("way", ["patch", "restrict", "enroll", "roster"])
def test_a_withdrawal_erases_the_faces_until_an_admin_notes_new_consent(vectors, new_key, way):
    vectors.enroll("a", face(1), face(1, 1), consent="form 7")
    enroller, refusal = new_key(vectors, "enroller"), {"consent": "withdrawn"}
    {
        "patch": lambda: vectors.patch("/v1/people/a", json=refusal),
        "restrict": lambda: enroller.post("/v1/people/a/restrict", json=refusal),
        "enroll": lambda: enroller.send_faces("/v1/enroll", [face(1, 2)], person_id="a", **refusal),
        "roster": lambda: enroller.post("/v1/roster", json={"rows": [{"person_id": "a", **refusal}]}),
    }[way]()
    assert (checked(vectors.get("/v1/people/a"))["faces"], vectors.who(face(1, 3))) == ([], "unknown")
    erased = checked(vectors.get("/v1/events"))["items"]
    assert [len(one["detail"]["faces"]) for one in erased if one["type"] == "face.erased"] == [2]
    assert_problem(vectors.send_faces("/v1/enroll", [face(1)], person_id="a"), 409, "no_consent")
    assert_problem(enroller.send_faces("/v1/enroll", [face(1)], person_id="a", consent="yes"), 403)
    vectors.enroll("a", face(1), consent="form 8")
    assert vectors.who(face(1, 3)) == "a"


def test_leavers_faces_are_erased_after_the_gallerys_days(vectors):
    def faces():
        return {one["id"] for one in checked(vectors.get("/v1/people"))["items"] if one["faces"]}

    for number, days in enumerate((31, 29, -5)):
        vectors.enroll(str(days), face(number), valid_until=(datetime.now(UTC) - timedelta(days=days)).isoformat())
    vectors.enroll("suspended", face(7), active=False)
    checked(vectors.patch(f"/v1/galleries/{vectors.gallery}", json={"erase_leavers_after_days": 30}))
    wait_until(lambda: faces() == {"29", "-5", "suspended"})
    assert_problem(vectors.send_faces("/v1/enroll", [face(0)], person_id="31"), 409, "access_ended")
    checked(vectors.patch(f"/v1/galleries/{vectors.gallery}", json={"erase_leavers_after_days": 0}))
    wait_until(lambda: faces() == {"-5"})
    vectors.enroll("31", face(0), valid_until=None)
    assert vectors.who(face(0, 1)) == "31"
