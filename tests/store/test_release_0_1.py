"""What release 0.1.0 wrote must open whole. `make.py` beside the files says how they were made."""

import json
from pathlib import Path

import pytest

from devtools.server import checked, wait_until
from tests.helpers import assert_problem, face
from tests.store.conftest import cut_to, listed, released_server

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-0.1.0"
ANSWERS = json.loads((RELEASED / "answers.json").read_text("utf-8"))
KEYS = ANSWERS["keys"]


def test_everything_is_there(upgraded):
    galleries = [one for one in listed(upgraded, "galleries") if one["id"] != "pixels"]
    assert cut_to(ANSWERS["galleries"], galleries) == ANSWERS["galleries"]
    for gallery, people in ANSWERS["people"].items():
        found = cut_to(people, listed(upgraded, "people", gallery=gallery))
        for person in found:
            if person["id"] in ANSWERS["damaged_faces"]:
                person["faces"][0]["usable"] = True  # Their flags have a test of their own.
        assert found == people
    assert cut_to(ANSWERS["webhooks"], listed(upgraded, "webhooks")) == ANSWERS["webhooks"]
    events = [[event["id"], event["type"], event["decision"]] for event in listed(upgraded, "events")]
    assert events[-len(ANSWERS["events"]) :] == ANSWERS["events"]
    keys = {key["id"]: key for key in listed(upgraded, "keys")}
    for label, key in KEYS.items():
        if label != "outlived its gallery":
            for field in ("name", "role", "galleries", "allowed_groups", "rotation", "created_at"):
                assert keys[key["id"]][field] == key[field]


def test_the_model_is_fitted_again_from_the_same_faces(upgraded):
    model = checked(upgraded.api.get("/v1/model?gallery=annex"))
    for field in ("method", "people", "faces"):
        assert model[field] == ANSWERS["annex_model"][field]
    assert model["version"] == ANSWERS["annex_model"]["version"] + 1


def test_each_door_key_answers_as_before(upgraded, connect):
    assert {attempt["outcome"][1] for attempt in ANSWERS["attempts"]} >= {"match", "denied", "unknown", None}
    for attempt in ANSWERS["attempts"]:
        name = attempt["probe"]
        probe = RELEASED / name if name.endswith(".png") else face(int(name.split()[1]), 9)
        api = connect(upgraded, KEYS[attempt["key"]]["key"], attempt["gallery"])
        response = api.send_faces("/v1/identify", [probe])
        answer = response.json()
        person = (answer.get("person") or {}).get("id")
        assert [response.status_code, answer.get("decision"), answer.get("reason"), person] == attempt["outcome"]


def test_each_working_door_key_has_a_door_with_its_past(upgraded):
    doors = {door["id"]: door for door in listed(upgraded, "doors")}
    assert list(doors) == ["main-entrance", "annex", "bridge", "lab", "lab-2", "turstation-sud", "door"]
    assert (doors["door"]["name"], doors["lab-2"]["allowed_groups"]) == ("正門", ["cleaners"])
    past = {event[0] for event in ANSWERS["events"]}
    for door in doors.values():
        assert door["last_heard_at"]
        assert past & {event["id"] for event in listed(upgraded, "events", door=door["id"])}


def test_what_was_taken_away_by_hand_outranks_a_file(upgraded):
    everything = {"active": True, "groups": ["staff", "lab"], "valid_until": None}
    rows = [everything | {"person_id": f"p{number}"} for number in range(4)]
    outcomes = checked(upgraded.api.post("/v1/roster", json={"rows": rows, "dry_run": True}))["rows"]
    assert not any(
        outcome["changes"].keys() & {"active", "valid_until"} or "lab" in str(outcome["changes"])
        for outcome in outcomes
    )
    fields = [[one["detail"].partition(":")[0] for one in outcome["objections"]] for outcome in outcomes]
    assert fields == [["groups"], ["groups"], ["active", "groups"], ["groups", "valid_until"]]


def test_every_door_enforces_liveness(upgraded):
    assert {door["liveness"] for door in listed(upgraded, "doors")} == {"enforce"}


@pytest.mark.parametrize("way", ["folder", "backup"])
def test_a_door_key_refuses_a_print(tmp_path, way, weights, webcam, a_print, connect):
    name, printed = a_print
    with released_server(RELEASED, tmp_path, way, models_dir=weights) as server:
        checked(server.api.delete("/v1/lockdown"))
        connect(server, gallery="orl").enroll(name, *webcam[name][:3])
        door = connect(server, KEYS["everywhere"]["key"], "orl")
        assert (door.who(webcam[name][3]), door.who(printed)) == (name, "not_live")


def test_a_key_that_outlived_its_gallery_is_revoked(upgraded, connect):
    api = connect(upgraded, KEYS["outlived its gallery"]["key"])
    assert_problem(api.send_faces("/v1/identify", [face(0, 9)]), 401)


def test_damaged_faces_are_flagged_but_kept(upgraded):
    events = wait_until(lambda: listed(upgraded, "events", type="face.flagged"))
    assert {event["person_id"]: event["detail"]["faces"] for event in events} == {
        person: [face_id] for person, face_id in ANSWERS["damaged_faces"].items()
    }
    people = listed(upgraded, "people", gallery="orl")
    usable = [(one["id"], one["usable"]) for person in people for one in person["faces"]]
    assert len(usable) == 8
    assert {face_id for face_id, is_usable in usable if not is_usable} == set(ANSWERS["damaged_faces"].values())


def test_the_statistics_file_gives_its_features_a_threshold(upgraded, connect, orl):
    fields = {"id": "pixels", "features": "pixels", "cropped": True, "false_accept_rate": 0.05}
    checked(upgraded.api.post("/v1/galleries", json=fields))
    api = connect(upgraded, gallery="pixels")
    for person in range(3):
        api.enroll(f"p{person}", orl[person][0], allow_lookalike=True)
    model = api.model()
    assert model["threshold_basis"]["shipped_sets"] == ["orl"]
    assert 0.5 < model["threshold"] < 0.98


def test_with_weights_only_the_gallery_that_fell_back_is_tried_with_sface(tmp_path, weights):
    with released_server(RELEASED, tmp_path, "folder", models_dir=weights) as server:

        def was_tried(gallery):
            found = checked(server.api.get(f"/v1/galleries/{gallery}"))
            return found["features"] == "sface" or found["switch_error"]  # Its crop is of no face.

        wait_until(lambda: was_tried("fell-back"))
        assert not was_tried("textures")
