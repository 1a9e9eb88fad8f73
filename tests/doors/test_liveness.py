import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from devtools.faces import people_of
from devtools.server import Server, checked
from kcnrc.calibration.liveness import attempt_score, door_threshold
from tests.helpers import assert_problem, face, opened, saved


@pytest.fixture(scope="module")
def prints(face_sets):
    return people_of(face_sets / "prints")


@pytest.fixture(scope="module")
def msu(face_sets):
    return {name: {photo.stem: photo for photo in photos} for name, photos in people_of(face_sets / "msu").items()}


@pytest.fixture
def door_at(new_key):
    def create(admin, **fields):
        client = new_key(admin, "door", galleries=[admin.gallery or "default"])
        client.path = f"/v1/doors/{client.issued['door']}"
        checked(admin.patch(client.path, json=fields))
        return client

    return create


def test_a_print_is_not_live_and_only_the_admin_learns_whose(sface, webcam, prints, door_at):
    name, door = next(iter(prints)), door_at(sface)
    unknown = door.identify(prints[name][0])
    sface.enroll(name, *webcam[name][:3])
    assert (door.identify(webcam[name][3])["liveness"], door.who(webcam[name][3])) == ("live", name)
    answers = [door.identify(prints[name][0]), door.verify(name, *prints[name][:5]), unknown]
    for answer in answers:
        assert (answer["decision"], answer["liveness"], answer["person"], answer["score"]) == (
            "not_live",
            "spoof",
            None,
            None,
        )
    (event,) = sface.get("/v1/events", params={"id": answers[0]["event_id"]}).json()["items"]
    assert (event["decision"], event["person_id"]) == ("not_live", name)

    file = {"file": prints[name][0].read_bytes()}
    assert door.post("/api/v1/recognition/recognize", files=file).json()["result"][0]["subjects"][0]["similarity"] == 0
    pair = {"source_image": webcam[name][0].read_bytes(), "target_image": file["file"]}
    assert (
        door.post("/api/v1/verification/verify", files=pair).json()["result"][0]["face_matches"][0]["similarity"] == 0
    )
    for client, liveness in (
        (sface, "spoof"),
        (door_at(sface, liveness="report"), "spoof"),
        (door_at(sface, liveness="off"), None),
    ):
        answer = client.identify(prints[name][0])
        assert (answer["decision"], answer["liveness"]) == ("match", liveness)
    assert sface.identify(prints[list(prints)[1]][0])["liveness"] is None  # A look-up without a match.


def test_prints_fail_and_live_frames_pass_and_other_faces_lift_no_print(sface, face_sets, webcam, prints, door_at):
    clips, door = people_of(face_sets / "clips"), door_at(sface)
    for name in {*prints, *clips}:
        sface.enroll(name, *webcam[name][:2])
    assert "match" not in {door.identify(photo)["decision"] for photos in prints.values() for photo in photos[::6]}
    assert (
        np.mean([door.identify(one)["liveness"] == "live" for photos in clips.values() for one in photos[::4]]) >= 0.98
    )
    for name, photos in prints.items():
        other = next(frames for one, frames in clips.items() if one != name)
        assert door.identify(photos[0], *other[:4])["decision"] != "match"


def test_frames_that_the_match_does_not_rest_on_cannot_raise_the_score():
    assert attempt_score([-4, 9, 9, 9], [0.7, 0.35, 0.35, 0.35]) == -4
    assert attempt_score([-1, 5], [0.7, 0.65]) == attempt_score([-1, 5], []) == 2


def test_what_cannot_be_judged_never_passes_and_says_what_to_change(sface, webcam, door_at):
    sface.enroll("a", webcam["0001"][0])
    frame, door = opened(webcam["0001"][1]), door_at(sface)
    x, y, width, height = door.identify(saved(frame))["face"]["box"]
    tinted = Image.fromarray((np.asarray(frame.convert("L"))[..., None] * (0.95, 0.75, 1)).astype(np.uint8))
    for picture, reason in (
        (frame.convert("L"), "no_colour"),
        (tinted, "no_colour"),
        (frame.crop((x - 10, y, x + width + 10, y + height)), "face_too_close"),
        (frame.crop((x - 5, 0, 640, 480)), "face_at_edge"),
    ):
        answer = door.identify(saved(picture))
        assert (answer["decision"], answer["reason"], answer["liveness"]) == ("low_quality", reason, None)
        assert sface.who(saved(picture)) == "a"
    assert "`off`" in door.identify(saved(tinted))["detail"]


def test_without_weights_an_enforcing_door_says_how_to_cure_it(classic, vectors, door_at, orl):
    classic.enroll("a", orl[0][0])
    door = door_at(classic)
    assert_problem(door.send_faces("/v1/identify", orl[0][:1]), 503, "weights_missing", "kcnrc models pull")
    assert "503" in classic.get(door.path).json()["liveness_status"]
    assert classic.who(orl[0][0]) == door_at(classic, liveness="report").who(orl[0][0]) == "a"
    vectors.enroll("a", face(1))
    door = door_at(vectors)
    assert (door.who(face(1)), "nothing to judge" in vectors.get(door.path).json()["liveness_status"]) == ("a", True)


def test_spoofs_count_as_failures_and_are_never_learned(tmp_path, weights, webcam, prints, door_at):
    with Server(tmp_path, models_dir=weights, failed_attempts_per_minute=3) as server:
        name, admin = next(iter(prints)), server.api
        admin.patch("/v1/galleries/default", json={"learn": True})
        admin.enroll(name, webcam[name][0])
        assert name in {
            client.who(photo) for client in (admin, door_at(admin, liveness="report")) for photo in prints[name][::10]
        }
        assert len(admin.get(f"/v1/people/{name}").json()["faces"]) == 1
        door = door_at(admin)
        assert [door.send_faces("/v1/identify", prints[name][:1]).status_code for _ in range(4)] == [200, 200, 200, 429]


@pytest.mark.slow
def test_a_door_tightens_and_lets_go_when_it_locks_people_out(tmp_path, weights, msu, webcam, door_at):
    with Server(tmp_path, models_dir=weights, failed_attempts_per_minute=1000) as server:
        admin, door, new_door = server.api, door_at(server.api), door_at(server.api)
        for name, photos in msu.items():
            admin.enroll(name, photos["live"])
        assert sum(door.who(photos["live"]) == name for name, photos in msu.items()) == len(msu)
        attacks = [photos[kind] for photos in msu.values() for kind in ("print", "phone", "tablet")]

        def passed(client):
            return np.mean(
                [
                    checked(admin.send_faces(f"/v1/identify?door={client.issued['door']}", [one]))["liveness"] == "live"
                    for one in attacks
                ]
            )

        assert passed(door) <= 0.3 < 0.6 < passed(new_door)
        dim = [saved(opened(photos["live"]).point(lambda level: level * 0.6), quality=92) for photos in msu.values()]
        assert sum(door.identify(photo)["decision"] == "match" for photo in dim) >= 16

        for name, photos in webcam.items():  # A light in which everyone scores much lower.
            admin.enroll(name, photos[0], allow_lookalike=True)
        low = [
            one[0]
            for one in webcam.values()
            if 0
            < admin.get("/v1/events", params={"id": admin.identify(one[0])["event_id"]}).json()["items"][0]["detail"][
                "liveness_score"
            ]
            < 4
        ]
        assert {door.who(photo) for photo in low} == {"not_live"}
        time.sleep(20)
        door.identify(low[0])
        assert {door.identify(photo)["decision"] for photo in low} == {"match"}
        assert admin.get("/v1/events?type=door.liveness_reset").json()["total"] == 1


@given(st.lists(st.floats(0, 15), min_size=5, max_size=30), st.floats(0, 1000))
def test_no_one_person_sets_a_threshold_that_refuses_the_others(scores, outlier):
    threshold = door_threshold([*scores, outlier])
    assert threshold >= 0
    assert np.mean(np.array(scores) >= threshold) >= 0.5
    assert threshold <= max(max(scores) - 5, 0)


def test_evaluate_reports_apcer_and_bpcer(kcnrc, weights, face_sets):
    lines = kcnrc(
        "evaluate",
        "--live",
        face_sets / "clips/0001",
        "--attack",
        next((face_sets / "prints").iterdir()),
        "--attack",
        face_sets / "msu/001",
        models_dir=weights,
    ).stdout
    assert "BPCER, live frames refused: 0.00%" in lines
    assert "0 of 30" in lines.splitlines()[2]
    assert "the worst kind: 0.00%" not in lines
