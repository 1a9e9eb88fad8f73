"""With the real compreface-sdk."""

import base64
import warnings

import pytest
from PIL import Image

from tests.helpers import camera_frame, saved

with warnings.catch_warnings(action="ignore"):  # Its old dependencies warn on import.
    from compreface import CompreFace

NOBODY = [{"subject": "unknown", "similarity": 0}]
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")


@pytest.fixture
def sdk(server, classic, new_key):
    def connect(role="admin", service="recognition"):
        liveness = "off" if role == "door" else None
        key = new_key(classic, role, liveness, galleries=[classic.gallery]).issued["key"]
        return getattr(CompreFace("http://127.0.0.1", str(server.port)), f"init_face_{service}")(key)

    return connect


def names(reply):
    return [one["subjects"][0]["subject"] for one in reply["result"]]


def test_every_call_of_the_sdk(sdk, orl, orl_folder):
    recognition = sdk()
    faces, subjects, photo, other = recognition.get_face_collection(), recognition.get_subjects(), orl[0][0], orl[1][0]
    assert recognition.recognize(photo)["result"][0]["subjects"] == NOBODY
    assert subjects.add("empty") == {"subject": "empty"}
    assert subjects.add("empty")["code"] == 43
    added = faces.add(str(orl_folder / "s1/1.pgm"), "first", {"det_prob_threshold": 0.8})
    assert faces.list()["faces"] == [added]

    options = {
        "limit": 0,
        "det_prob_threshold": 0.8,
        "prediction_count": 1,
        "face_plugins": "landmarks,age",
        "status": True,
    }
    reply = recognition.recognize(photo, options)
    (found,) = reply["result"]
    assert (names(reply), len(found["landmarks"])) == (["first"], 5)
    assert 0.8 < found["subjects"][0]["similarity"] <= 1
    assert found["box"]["x_min"] < found["box"]["x_max"]
    assert "execution_time" in found
    assert "plugins_versions" in reply
    assert recognition.recognize(other, {"status": False})["result"][0]["subjects"] == NOBODY
    assert recognition.recognize(saved(Image.new("L", (99, 99))))["code"] == 28
    assert [faces.verify(one, added["image_id"])["result"][0]["subject"] for one in (photo, other)] == [
        "first",
        "unknown",
    ]
    assert len(sdk("door", "detection").detect(saved(camera_frame(photo, other)))["result"]) == 2
    compare = sdk("door", "verification").verify
    same, different = (compare(photo, one)["result"][0]["face_matches"][0]["similarity"] for one in (photo, other))
    assert same > 0.8 > 0.4 > different

    assert subjects.update("first", "renamed") == subjects.update("renamed", "empty") == {"updated": True}
    assert (subjects.list(), names(recognition.recognize(photo))) == ({"subjects": ["empty"]}, ["empty"])
    assert faces.delete(added["image_id"]) == added | {"subject": "empty"}
    assert faces.delete(added["image_id"])["code"] == 44
    faces.add(other, "second")
    assert (faces.delete_all("second"), faces.delete_all("second")) == ({"deleted": 1}, {"deleted": 0})
    assert (subjects.delete("empty"), subjects.delete("empty")["code"]) == ({"subject": "empty"}, 42)
    faces.add(other, "third")
    assert (subjects.delete_all(), subjects.list()) == ({"deleted": 1}, {"subjects": []})


def test_a_door_names_the_prominent_face_alone_and_nobody_is_named_twice(sdk, classic, orl):
    for name, photos in (("a", orl[0]), ("b", orl[1])):
        classic.enroll(name, saved(camera_frame(photos[0])))
    frame = saved(camera_frame(orl[0][0], orl[1][0]))
    assert (names(sdk().recognize(frame)), names(sdk("door").recognize(frame))) == (["a", "b"], ["a", "unknown"])
    assert names(sdk().recognize(saved(camera_frame(orl[0][0], orl[0][0])))) == ["a", "unknown"]
    assert classic.get("/v1/events", params={"gallery": classic.gallery, "decision": "match"}).json()["total"] == 4


def test_the_dialect_bypasses_no_rule(sdk, classic, orl):
    recognition, photo = sdk("enroller"), orl[0][0]
    faces, admin = recognition.get_face_collection(), sdk().get_subjects()
    classic.enroll("barred", photo, active="false")
    faces.delete_all("barred")  # As clients do before each training.
    assert "image_id" in faces.add(photo, "barred")
    assert recognition.recognize(photo)["result"][0]["subjects"] == NOBODY
    admin.add("clean")
    refusals = [
        faces.add(photo, "clean"),
        faces.add(orl[1][0], "Unknown"),
        admin.update("barred", "clean"),
        faces.delete_all(""),
    ]
    assert [reply["code"] for reply in refusals] == [26] * 4
    door = sdk("door")
    forbidden = [
        door.get_face_collection().add(photo, "x"),
        door.get_subjects().list(),
        recognition.get_subjects().delete_all(),
    ]
    assert [reply["code"] for reply in forbidden] == [10] * 3
    assert classic.delete("/api/v1/recognition/subjects/").status_code == 400
    assert classic.model()["people"] == 1


def test_the_wire(server, classic, vectors, connect, orl):
    path, body = "/api/v1/recognition/recognize/", {"file": base64.b64encode(orl[0][0]).decode()}

    def outcome(api, **request):
        response = api.post(path, **request)
        return response.status_code, response.json().get("code")

    assert outcome(classic, json=body, params={"gallery": classic.gallery, "face_plugins": "undefined"}) == (200, None)
    assert outcome(classic, json=body, params={"gallery": classic.gallery, "detect_faces": "false"}) == (400, 26)
    assert outcome(classic, json={"file": "é"}) == (400, 21)
    assert outcome(classic, json={}) == (400, 34)
    assert outcome(vectors, json=body) == (400, 26)
    assert outcome(connect(server, "wrong"), json=body) == (404, 10)
    assert outcome(classic, json=body, headers={"Authorization": ""}) == (400, 20)
