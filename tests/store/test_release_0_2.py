"""What release 0.2.0 wrote must open whole. `make.py` beside the files says how they were made."""

import json
from pathlib import Path

from devtools.server import checked
from tests.helpers import face
from tests.store.conftest import cut_to, listed

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-0.2.0"
ANSWERS = json.loads((RELEASED / "answers.json").read_text("utf-8"))


def as_upgraded(path, was_restored):
    """What the release listed, with what the upgrade must change."""
    items = {item["id"]: item.copy() for item in ANSWERS["lists"][path]}
    if path == "people":
        items["p7"]["faces"] = []  # Their consent is `withdrawn`.
    if path == "doors":
        items["yard"]["allowed_groups"] = ["cleaners", "staff"]
        items["vault"] |= {"mode": "normal", "mode_after_lockdown": None} if was_restored else {}
    return [{name: value for name, value in item.items() if name != "last_heard_at"} for item in items.values()]


def test_everything_is_there(upgraded):
    for path in ANSWERS["lists"]:
        kept = as_upgraded(path, upgraded.was_restored)
        found = listed(upgraded, path)[-len(kept) :] if path == "events" else listed(upgraded, path)
        assert cut_to(kept, found) == kept
    assert upgraded.was_restored or checked(upgraded.api.get("/v1/lockdown")) == ANSWERS["lockdown"]


def test_the_upgrade_says_who_loses_access(upgraded):
    (shut_out,), (erased,) = (listed(upgraded, "events", type=kind) for kind in ("person.shut_out", "face.erased"))
    assert (shut_out["person_id"], shut_out["detail"]["doors"]) == ("p6", ["yard"])
    assert (erased["person_id"], erased["detail"]["cause"]) == ("p7", "no_consent")


def test_the_stored_model_is_fitted_again(upgraded):
    model, before = checked(upgraded.api.get("/v1/model?gallery=annex")), ANSWERS["annex_model"]
    assert all(model[name] == before[name] for name in ("people", "faces", "method", "false_accept_rate"))
    assert (model["version"], model["threshold_basis"]["held_out_people"]) == (before["version"] + 1, 40)


def test_each_door_answers_as_before(upgraded, connect):
    assert {attempt["outcome"][0] for attempt in ANSWERS["attempts"]} == {"match", "denied", "unknown"}
    for attempt in ANSWERS["attempts"]:
        door, person, expected = attempt["door"], attempt["face"], attempt["outcome"]
        answer = connect(upgraded, ANSWERS["keys"][door]).identify(face(person, 9))
        outcome = [answer["decision"], answer["reason"], (answer["person"] or {}).get("id")]
        if door == "vault" and upgraded.was_restored:
            assert outcome[1] != "lockdown"
        elif person == 7 and door != "gate":
            assert (outcome[0] != "match", outcome[2]) == (True, None)
        else:
            assert outcome == (["denied", "not_in_group", None] if (door, person) == ("yard", 6) else expected)


def test_the_roster_remembers_its_leavers_erasures_and_changes_by_hand(upgraded):
    rows = [{"person_id": f"p{number}", "groups": ["staff", "lab"]} for number in (2, 4, 5)]
    held, leaver, erased = checked(
        upgraded.api.post("/v1/roster", json={"source": "hr", "rows": rows, "dry_run": True})
    )["rows"]
    assert (held["changes"], [one["reason"] for one in held["objections"]]) == ({}, ["conflict"])
    assert leaver["changes"]["active"] == {"from": False, "to": True}
    assert [one["reason"] for one in erased["objections"]] == ["erased"]
