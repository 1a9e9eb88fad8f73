"""After a restore, no door admits anyone whom it refused before, or works a lock that it did not."""

import random
from datetime import UTC, datetime

import pytest

from devtools.server import Server, checked
from kcnrc.schemas.schedules import WEEKDAYS
from kcnrc.service import backups
from kcnrc.settings import Settings
from tests.helpers import face

PEOPLE, DOORS, GROUPS = range(12), [f"d{number}" for number in range(8)], ["a", "b", "c"]
MOMENTS = [datetime(2090, 1, day, 12, tzinfo=UTC).isoformat() for day in (2, 5, 8)]
NOWHERE = "127.0.0.1:9"


def relay(output="1", password="hunter2"):
    return {"type": "shelly", "url": f"http://admin:{password}@{NOWHERE}", "output": output}


def hours(days):
    return {"weekly": {day: ["00:00-24:00"] for day in days}}


def restore(server):
    lines = []
    server.stop()
    backups.restore(Settings(data_dir=server.data_dir), server.log.with_name("backup"), lines.append, lambda: True, [])
    server.start()
    return "\n".join(lines)


def back_up(server):
    backups.back_up(Settings(data_dir=server.data_dir), server.log.with_name("backup"))


@pytest.fixture
def site(tmp_path):
    with Server(tmp_path) as server:
        api = server.api
        checked(api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4}))
        for number in PEOPLE:
            api.enroll(str(number), face(number), groups=GROUPS)
        for door in DOORS:
            checked(api.post("/v1/schedules", json={"id": door, "timezone": "UTC", **hours(WEEKDAYS)}))
            fields = {"allowed_groups": GROUPS[:2], "schedules": {"a": door}, "unlock": relay()}
            checked(api.post("/v1/doors", json={"id": door, **fields}))
        yield server


def change_something(api, rng):
    """It may be refused, as when the person is gone."""
    number, door = rng.choice(PEOPLE), rng.choice(DOORS)
    person, groups = f"/v1/people/{number}", rng.sample(GROUPS, rng.randrange(4))
    method, path, body = rng.choice(
        [
            ("PATCH", person, {"groups": groups}),
            ("PATCH", person, {"active": rng.random() < 0.5}),
            ("PATCH", person, {rng.choice(["valid_from", "valid_until"]): rng.choice([*MOMENTS, None])}),
            ("PATCH", person, {"consent": rng.choice(["withdrawn", "form 7"])}),
            ("POST", f"{person}/restrict", {"groups": groups}),
            ("DELETE", person, None),
            ("POST", "/v1/enroll", {"person_id": str(number), "vectors": [list(face(number, rng.randrange(99)))]}),
            ("PATCH", f"/v1/doors/{door}", rng.choice([{"allowed_groups": groups}, {"schedules": {}}])),
            ("PATCH", f"/v1/schedules/{door}", hours(rng.sample(WEEKDAYS, 3))),
        ]
    )
    assert api.request(method, path, json=body).status_code < 500


def admissions(api):
    everyone = [one["id"] for one in checked(api.get("/v1/people"))["items"]]
    return {
        (person, moment, one["door"])
        for person in everyone
        for moment in MOMENTS
        for one in checked(api.get(f"/v1/people/{person}/access", params={"at": moment}))["doors"]
        if one["admitted"]
    }


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_whatever_was_changed_a_restore_admits_nobody_more(site, seed):
    rng, api = random.Random(seed), site.api
    for _ in range(10):
        change_something(api, rng)
    then = admissions(api)
    back_up(site)
    for _ in range(25):
        change_something(api, rng)
    today = admissions(api)
    restore(site)
    assert set() < admissions(api) <= today & then
    assert checked(api.delete("/v1/lockdown"))["doors"] == []
    assert admissions(api) <= then
    assert {door["mode"] for door in checked(api.get("/v1/doors"))["items"]} == {"normal"}


def test_each_kind_of_difference_locks_its_door_down_and_is_listed(site):
    api = site.api
    checked(api.patch("/v1/doors/d6", json={"mode": "lockdown"}))
    back_up(site)
    changes = {
        "d0": {"unlock": relay("2")},
        "d1": {"unlock": relay(password="hunter3")},
        "d2": {"camera": {"url": f"rtsp://user:hunter4@{NOWHERE}/1"}},
        "d3": {"rotation": 90},
        "d6": {"mode": "observe"},
        "d7": {"unlock": relay()},  # Saved again, and the same.
    }
    for door, fields in changes.items():
        checked(api.patch(f"/v1/doors/{door}", json=fields))
    checked(api.patch("/v1/schedules/d4", json=hours(["mon"])))
    checked(api.delete("/v1/doors/d5"))
    checked(api.post("/v1/doors", json={"id": "d5"}))
    report = restore(site)
    for door, what in zip(
        DOORS, ("unlock", "unlock", "camera", "rotation", "schedule d4", "allowed", "mode"), strict=False
    ):
        assert f"Door {door} comes back in lockdown: {what}" in report
    assert 'unlock is {"output": "2"} now, and goes back to {"output": "1"}.' in report
    assert "hunter" not in report
    assert checked(api.get("/v1/lockdown"))["doors"] == DOORS[:7]
    checked(api.delete("/v1/lockdown"))
    assert [door["mode"] for door in checked(api.get("/v1/doors"))["items"]] == [*["normal"] * 6, "observe", "normal"]


def test_a_backup_from_a_lockdown_can_be_lifted_and_the_report_says_who_has_no_face(site):
    api = site.api
    checked(api.post("/v1/lockdown"))
    back_up(site)
    checked(api.delete("/v1/lockdown"))
    for number in (3, 5):
        old = checked(api.get(f"/v1/people/{number}"))["faces"][0]["id"]
        api.enroll(str(number), face(number, 1))
        checked(api.delete(f"/v1/people/{number}/faces/{old}"))
    assert "2 will have no face until enrolled or synced again: ['3', '5']" in restore(site)
    assert (checked(api.get("/v1/lockdown"))["doors"], admissions(api)) == (DOORS, set())
    checked(api.delete("/v1/lockdown"))
    assert len(admissions(api)) == (len(PEOPLE) - 2) * len(DOORS) * len(MOMENTS)
