import base64
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from devtools.server import ADMIN_KEY, Server, checked, wait_until
from tests.helpers import assert_problem, face, opened, saved

# Runs the service with fits that do not end while the file `hold` exists.
WITH_HELD_FITS = """
import pathlib, sys, time
from kcnrc.calibration.model import Model
from kcnrc.cli.main import app

folder, fit = pathlib.Path(sys.argv[1]), Model.fit

def held_fit(*arguments, **options):
    while (folder / "hold").exists():
        (folder / "fitting").touch()
        time.sleep(0.05)
    return fit(*arguments, **options)

Model.fit = held_fit
app(sys.argv[sys.argv.index("serve"):])
"""


@pytest.fixture
def key_for(connect):
    """A client that names no gallery, with a new key."""

    def create(admin, role="door", name="a key", **fields):
        issued = checked(admin.post("/v1/keys", json={"name": name, "role": role, **fields}))
        client = connect(admin, issued["key"])
        client.id, client.door, client.secret = issued["id"], issued["door"], issued["key"]
        return client

    return create


def add_door(admin, name="front", **fields):
    body = {"id": f"{name}-{admin.gallery}", "gallery": admin.gallery, **fields}
    return checked(admin.post("/v1/doors", json=body))["id"]


def change(admin, door, **fields):
    return checked(admin.patch(f"/v1/doors/{door}", json=fields))


def attempt(api, vector, route="identify", door=None, **fields):
    return api.post(f"/v1/{route}", params={"door": door} if door else None, json={"vectors": [list(vector)], **fields})


def outcome(response):
    answer = checked(response)
    return answer["decision"], answer["reason"]


def events_at(api, door, **filters):
    return checked(api.get("/v1/events", params={"door": door, **filters}))["items"]


def use_vectors(api):
    checked(api.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.4}))
    api.enroll("a", face(1), groups=["staff"])


def test_the_routes(server, vectors):
    api, path = server.api, f"/v1/doors/bare-{vectors.gallery}"
    response = api.post("/v1/doors", json={"id": f"bare-{vectors.gallery}"})
    made = response.json()
    assert response.status_code == 201
    defaults = {"name": None, "gallery": "default", "allowed_groups": None, "rotation": 0, "mode": "normal"}
    assert made.items() >= (defaults | {"liveness": "enforce", "last_heard_at": None}).items()
    assert made.items() <= api.get(path).json().items()
    assert made in api.get("/v1/doors").json()["items"]
    assert_problem(api.post("/v1/doors", json={"id": made["id"]}), 409, "door_exists")
    fields = {"name": "Süd", "gallery": vectors.gallery, "allowed_groups": ["x"], "rotation": 180, "mode": "observe"}
    assert change(api, made["id"], **fields) == made | fields
    assert (unnamed := change(api, made["id"], name=None)) == made | fields | {"name": None}
    assert unnamed.items() <= api.get(path).json().items()
    assert api.delete(path).is_success
    for response in (api.get(path), api.patch(path, json={}), api.delete(path)):
        assert_problem(response, 404, "door_not_found")


def test_bad_fields_change_nothing(vectors):
    path = f"/v1/doors/{add_door(vectors, allowed_groups=['staff'], mode='lockdown')}"
    before = vectors.get(path).json()
    wrong = {"rotation": [45, None], "mode": ["open", None], "gallery": ["absent", None], "allowed_groups": [[], "x"]}
    for field, values in (wrong | {"liveness": ["on", None], "groups": [["x"]], "id": ["Not a slug"]}).items():
        for value in values:
            assert_problem(vectors.patch(path, json={field: value}), 422, "invalid_field", field)
            assert_problem(vectors.post("/v1/doors", json={"id": "new", field: value}), 422, "invalid_field", field)
    assert vectors.get(path).json() == before


def test_only_admins_manage_and_try_doors(vectors, key_for):
    door, other = add_door(vectors), add_door(vectors, "back")
    for api in (key_for(vectors, door=door), key_for(vectors, "enroller")):
        for method, path in (("GET", ""), ("POST", ""), *((one, f"/{door}") for one in ("GET", "PATCH", "DELETE"))):
            assert_problem(api.request(method, f"/v1/doors{path}", json={}), 403, "role_required")
        assert_problem(attempt(api, face(1), door=other), 403, "role_required")


def test_changes_hold_on_the_next_attempt(server, vectors, new_gallery, key_for):
    vectors.enroll("a", face(1), groups=["staff"])
    door = add_door(vectors)
    reader = key_for(vectors, door=door)
    for fields, expected in (
        ({}, ("match", None)),
        ({"allowed_groups": ["cleaners"]}, ("denied", "not_in_group")),
        ({"allowed_groups": ["cleaners", "staff"]}, ("match", None)),
        ({"mode": "observe"}, ("match", None)),
        ({"mode": "lockdown"}, ("denied", "lockdown")),
    ):
        change(vectors, door, **fields)
        assert outcome(attempt(reader, face(1))) == expected
        assert outcome(attempt(reader, face(1), "verify", person_id="a")) == expected
    assert outcome(attempt(reader, face(2))) == ("denied", "lockdown")
    assert reader.identify(face(1))["person"] is None
    annex = new_gallery(server, features="vectors", threshold=0.4)
    annex.enroll("b", face(2), groups=["staff"])
    change(vectors, door, mode="normal", gallery=annex.gallery)
    assert (reader.who(face(1)), reader.who(face(2))) == ("unknown", "b")
    assert_problem(reader.send_faces(f"/v1/identify?gallery={vectors.gallery}", [face(1)]), 403, "gallery_forbidden")


def test_a_new_rotation_holds_on_the_next_attempt(classic, key_for, orl):
    classic.enroll("a", orl[0][0])
    reader = key_for(classic, door=add_door(classic, liveness="off"))
    sideways = saved(opened(orl[0][0]).rotate(90, expand=True), "PNG")
    assert reader.who(sideways) != "a"
    change(classic, reader.door, rotation=90)
    assert reader.who(sideways) == "a"
    trial = classic.post("/v1/identify", params={"door": reader.door}, files={"image": sideways})
    assert outcome(trial) == ("match", None)


def test_a_key_without_a_door_gets_its_own(vectors, key_for):
    fields = {"name": f"Tür {vectors.gallery}", "allowed_groups": ["staff"], "rotation": 270}
    first, second = (key_for(vectors, galleries=[vectors.gallery], **fields) for _ in range(2))
    assert (first.door, second.door) == (f"tur-{vectors.gallery}", f"tur-{vectors.gallery}-2")
    assert vectors.get(f"/v1/doors/{first.door}").json().items() >= (fields | {"gallery": vectors.gallery}).items()
    assert vectors.get(f"/v1/doors/{key_for(vectors, name='正門').door}").json()["name"] == "正門"
    assert key_for(vectors, "enroller").door is None
    for wrong in ({"door": "absent"}, {"role": "admin"}, {"allowed_groups": ["x"]}):
        body = {"name": "k", "role": "door", "door": first.door} | wrong
        assert_problem(vectors.post("/v1/keys", json=body), 422, "invalid_field", "door")


def test_replacing_a_key_keeps_the_door(vectors, key_for):
    vectors.enroll("a", face(1))
    old = key_for(vectors, galleries=[vectors.gallery], allowed_groups=["staff"])
    old.identify(face(1))
    before = vectors.get(f"/v1/doors/{old.door}").json()
    checked(vectors.delete(f"/v1/keys/{old.id}"))
    new = key_for(vectors, door=old.door)
    assert vectors.get(f"/v1/doors/{old.door}").json() == before
    assert_problem(attempt(old, face(1)), 401)
    assert outcome(attempt(new, face(1))) == ("denied", "not_in_group")


@pytest.mark.parametrize("deleted", ["door", "gallery"])
def test_deleting_revokes_the_keys_for_good(server, vectors, key_for, deleted):
    door = add_door(vectors)
    readers = [key_for(vectors, door=door) for _ in range(2)]
    checked(vectors.delete(f"/v1/doors/{door}" if deleted == "door" else f"/v1/galleries/{vectors.gallery}"))
    assert_problem(server.api.get(f"/v1/doors/{door}"), 404)
    checked(server.api.post("/v1/doors", json={"id": door}))
    for reader in readers:
        assert_problem(attempt(reader, face(1)), 401)


def test_emptying_the_default_gallery_keeps_its_doors_and_keys(tmp_path, key_for):
    with Server(tmp_path) as server:
        for name in "ab":
            checked(server.api.post("/v1/galleries", json={"id": name}))
        reaches = [["default"], None, ["a", "b"]]
        readers = [key_for(server.api, galleries=one) for one in reaches]
        checked(server.api.delete("/v1/galleries/default"))
        assert [checked(one.get("/v1/keys/me"))["galleries"] for one in readers] == reaches
        assert [door["id"] for door in server.api.get("/v1/doors").json()["items"]] == [one.door for one in readers]


def test_events_and_metrics_name_the_door(server, vectors, key_for):
    vectors.enroll("a", face(1))
    front, back = (key_for(vectors, door=add_door(vectors, name)) for name in ("front", "back"))
    started = datetime.now(UTC)
    ids = {front.identify(face(person))["event_id"] for person in (1, 1, 2)}
    back.identify(face(1))
    vectors.identify(face(1))
    assert {(one["id"], one["door"]) for one in events_at(server.api, front.door, type="identify")} == {
        (one, front.door) for one in ids
    }
    assert {one["type"] for one in events_at(server.api, back.door)} == {"door.created", "key.created", "identify"}
    heard = datetime.fromisoformat(vectors.get(f"/v1/doors/{front.door}").json()["last_heard_at"])
    assert started <= heard <= datetime.now(UTC)

    def metric(name):
        lines = server.api.get("/metrics").text.splitlines()
        return next((float(line.split()[-1]) for line in lines if line.startswith(name)), None)

    counted = [
        metric(f'kcnrc_door_decisions_total{{decision="{one}",door="{front.door}"}}') for one in ("match", "unknown")
    ]
    assert counted == [2, 1]
    gauge = f'kcnrc_door_last_heard_timestamp_seconds{{door="{front.door}"}}'
    wait_until(lambda: metric(gauge) == pytest.approx(heard.timestamp(), abs=0.001))
    checked(vectors.delete(f"/v1/doors/{front.door}"))
    wait_until(lambda: metric(gauge) is None)
    assert len(events_at(server.api, front.door, type="identify")) == 3


def test_figures_by_door_need_a_key_that_may_see_the_door(server, vectors, key_for, new_key, new_gallery, connect):
    reader = key_for(vectors, door=add_door(vectors))
    reader.identify(face(1))
    ours, theirs = (new_key(vectors, "auditor", galleries=[one.gallery]) for one in (vectors, new_gallery(server)))
    wait_until(lambda: ours.get("/metrics").text.count(f'door="{reader.door}"') > 2)
    for text in (httpx.get(f"{server.url}/metrics", trust_env=False).text, theirs.get("/metrics").text):
        assert "kcnrc_decisions_total" in text
        assert 'door="' not in text
    assert_problem(reader.get("/metrics"), 403)
    assert_problem(connect(server, "not-a-key").get("/metrics"), 401)


def test_a_trial_teaches_the_door_nothing(server, vectors, key_for):
    vectors.enroll("a", face(1))
    door = add_door(vectors, allowed_groups=["staff"])
    assert outcome(attempt(server.api, face(1), door=door)) == ("denied", "not_in_group")
    assert {outcome(attempt(server.api, face(2), door=door))[0] for _ in range(120)} == {"unknown"}
    assert vectors.get(f"/v1/doors/{door}").json()["last_heard_at"] is None
    assert f',door="{door}"' not in server.api.get("/metrics").text
    assert wait_until(lambda: events_at(server.api, door, type="identify"))[0]["detail"] == {"trial": True}
    assert key_for(vectors, door=door).who(face(2)) == "unknown"
    assert_problem(attempt(server.api, face(1), door="absent"), 404, "door_not_found")


def test_failures_are_limited_by_door_across_keys_and_replicas(tmp_path, postgres, key_for):
    settings = postgres.new_database() | {"failed_attempts_per_minute": 2}
    with Server(tmp_path / "a", **settings) as first, Server(tmp_path / "b", **settings) as second:
        use_vectors(first.api)
        one = key_for(first.api)
        readers, other_door = [one, key_for(second.api, door=one.door)], key_for(second.api)
        assert [reader.who(face(1)) for reader in readers * 2] == ["a"] * 4
        with ThreadPoolExecutor(8) as pool:
            statuses = list(pool.map(lambda reader: attempt(reader, face(2)).status_code, readers * 4))
        assert sorted(statuses) == [200] * 2 + [429] * 6
        for reader in (*readers, key_for(first.api, door=one.door)):
            assert_problem(refused := attempt(reader, face(2)), 429, "too_many_attempts")
            assert 0 < int(refused.headers["retry-after"]) <= 31
        assert (one.who(face(1)), other_door.who(face(2))) == ("a", "unknown")
        assert outcome(attempt(second.api, face(1), door=one.door)) == ("match", None)
        assert len(events_at(first.api, one.door, type="key.limited")) == 1


def test_an_admin_of_one_gallery_has_only_its_doors(server, vectors, new_gallery, key_for):
    other = new_gallery(server)
    admin, foreign = key_for(vectors, "admin", galleries=[vectors.gallery]), add_door(other)
    own = checked(admin.post("/v1/doors", json={"id": f"own-{vectors.gallery}"}))
    assert own["gallery"] == vectors.gallery
    assert admin.get("/v1/doors").json()["items"] == [own]
    shared = key_for(vectors).door  # Its key reaches every gallery.
    change(vectors, shared, gallery=vectors.gallery)
    for response in (
        *(admin.request(method, f"/v1/doors/{foreign}", json={}) for method in ("GET", "PATCH", "DELETE")),
        *(admin.request(method, f"/v1/doors/{shared}", json={}) for method in ("PATCH", "DELETE")),
        admin.post("/v1/doors", json={"id": "elsewhere", "gallery": other.gallery}),
        admin.patch(f"/v1/doors/{own['id']}", json={"gallery": other.gallery}),
        admin.post("/v1/keys", json={"name": "k", "role": "door", "door": foreign}),
        attempt(admin, face(1), door=foreign),
    ):
        assert_problem(response, 403, "gallery_forbidden")
    assert events_at(admin, foreign) == []
    assert change(admin, own["id"], mode="lockdown")["mode"] == "lockdown"


def test_comprefaces_routes_obey_the_door(server, classic, key_for, orl):
    classic.enroll("a", orl[0][0], groups=["staff"])
    reader = key_for(classic, door=add_door(classic, liveness="off"))
    body = {"file": base64.b64encode(orl[0][0]).decode()}
    for fields, subject in (
        ({}, "a"),
        ({"allowed_groups": ["cleaners"]}, "unknown"),
        ({"allowed_groups": None, "mode": "lockdown"}, "unknown"),
        ({"mode": "normal"}, "a"),
    ):
        change(classic, reader.door, **fields)
        reply = checked(reader.post("/api/v1/recognition/recognize", json=body))
        assert [one["subject"] for one in reply["result"][0]["subjects"]] == [subject]
    wait_until(lambda: len(events_at(server.api, reader.door, type="identify")) == 4)


def test_a_restore_locks_down_the_doors_that_have_changed(tmp_path, database_settings, kcnrc, key_for):
    with Server(tmp_path, **database_settings) as server:
        api, readers = server.api, {}
        use_vectors(api)
        doors = {"narrowed": ["staff", "x"], "swapped": ["staff"], "widened": ["x"], "locked": None, "deleted": None}
        doors["same"] = ["staff"]
        for door, groups in doors.items():
            checked(api.post("/v1/doors", json={"id": door, "allowed_groups": groups}))
            readers[door] = key_for(api, door=door)
        kcnrc("backup", "before.backup", **database_settings)
        change(api, "narrowed", allowed_groups=["x"])
        change(api, "swapped", allowed_groups=["x"])
        change(api, "widened", allowed_groups=None)
        change(api, "locked", mode="lockdown")
        checked(api.delete("/v1/doors/deleted"))
        server.stop()
        report = kcnrc("restore", "before.backup", "--yes", **database_settings).stdout
        server.start()
        assert (
            'narrowed comes back in lockdown: allowed_groups is ["x"] now, and goes back to ["staff", "x"].' in report
        )
        assert "Door deleted is deleted." in report
        assert_problem(attempt(readers.pop("deleted"), face(1)), 401)
        assert_problem(api.get("/v1/doors/deleted"), 404)
        reasons = [outcome(attempt(reader, face(1)))[1] for reader in readers.values()]
        assert reasons == ["lockdown"] * 4 + [None]
        assert checked(api.get("/v1/lockdown"))["doors"] == ["narrowed", "swapped", "widened", "locked"]
        kcnrc("lockdown", "--lift", url=server.url, key=ADMIN_KEY)
        assert [outcome(attempt(reader, face(1)))[1] for reader in readers.values()] == [
            None,
            None,
            "not_in_group",
            None,
            None,
        ]


def test_revocation_and_retention_do_not_wait_for_a_fit(tmp_path, key_for):
    hold, prefix = tmp_path / "hold", [sys.executable, "-c", WITH_HELD_FITS, str(tmp_path)]
    with Server(tmp_path, prefix=prefix) as server, ThreadPoolExecutor(30) as pool:
        api = server.api
        use_vectors(api)
        api.enroll("leaver", face(2))
        reader = key_for(api)
        assert reader.who(face(2)) == "leaver"
        hold.touch()
        try:
            pool.submit(api.enroll, "b", face(3))
            wait_until((tmp_path / "fitting").exists)
            reloads = [pool.submit(api.post, "/v1/model/reload") for _ in range(20)]
            soon = datetime.now(UTC) + timedelta(seconds=2)
            checked(api.patch("/v1/people/leaver", json={"retain_until": soon.isoformat()}, timeout=30))
            wait_until(lambda: api.get("/v1/events?type=person.erased", timeout=30).json()["items"])
            checked(api.patch(f"/v1/doors/{reader.door}", json={"mode": "lockdown"}, timeout=30))
            checked(api.delete(f"/v1/keys/{reader.id}", timeout=30))
            assert_problem(attempt(reader, face(1)), 401)
            assert not any(reload.done() for reload in reloads)
        finally:
            hold.unlink()
        assert {reload.result().status_code for reload in reloads} == {200}
