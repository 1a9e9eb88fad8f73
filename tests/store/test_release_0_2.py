"""What release 0.2.0 wrote must open whole. `make.py` beside the files says how they were made."""

import json
from pathlib import Path

from devtools.server import checked
from tests.helpers import face
from tests.store.conftest import cut_to, listed

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-0.2.0"
ANSWERS = json.loads((RELEASED / "answers.json").read_text("utf-8"))


def without(field, items):
    return [{name: value for name, value in item.items() if name != field} for item in items]


def test_everything_is_there(upgraded):
    for path, items in ANSWERS["lists"].items():
        found = listed(upgraded, path)[-len(items) :] if path == "events" else listed(upgraded, path)
        assert cut_to(kept := without("last_heard_at", items), found) == kept
    assert checked(upgraded.api.get("/v1/lockdown")) == ANSWERS["lockdown"]


def test_the_stored_model_serves(upgraded):
    model = checked(upgraded.api.get("/v1/model?gallery=annex"))
    assert cut_to(ANSWERS["annex_model"], model) == ANSWERS["annex_model"]


def test_each_door_answers_as_before(upgraded, connect):
    assert {attempt["outcome"][0] for attempt in ANSWERS["attempts"]} == {"match", "denied", "unknown"}
    for attempt in ANSWERS["attempts"]:
        answer = connect(upgraded, ANSWERS["keys"][attempt["door"]]).identify(face(attempt["face"], 9))
        assert [answer["decision"], answer["reason"], (answer["person"] or {}).get("id")] == attempt["outcome"]


def test_the_roster_remembers_its_leavers_erasures_and_changes_by_hand(upgraded):
    rows = [{"person_id": f"p{number}", "groups": ["staff", "lab"]} for number in (2, 4, 5)]
    held, leaver, erased = checked(
        upgraded.api.post("/v1/roster", json={"source": "hr", "rows": rows, "dry_run": True})
    )["rows"]
    assert (held["changes"], [one["reason"] for one in held["objections"]]) == ({}, ["conflict"])
    assert leaver["changes"]["active"] == {"from": False, "to": True}
    assert [one["reason"] for one in erased["objections"]] == ["erased"]
