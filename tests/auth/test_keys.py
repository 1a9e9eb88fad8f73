import re
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from PIL import Image

from devtools.server import Server, checked
from tests.helpers import assert_problem, face, opened, saved

OPEN = {"GET /healthz", "GET /readyz", "GET /metrics"}
DOOR = {"POST /v1/identify", "POST /v1/verify", "GET /v1/keys/me", "GET /v1/keys/me/galleries", "POST /v1/thumbnail"}
ENROLLER = DOOR | {
    "POST /v1/enroll",
    "POST /v1/people/x/restrict",
    "GET /v1/people",
    "GET /v1/people/x",
    "GET /v1/people/x/access",
    "GET /v1/groups",
    "POST /v1/roster",
    "GET /v1/people/x/faces",
    "GET /v1/people/x/faces/x",
    "GET /v1/people/x/faces/x/image",
    "DELETE /v1/people/x/faces/x",
    "GET /v1/model",
    "GET /v1/model/closest-pairs",
    "GET /v1/model/scores",
    "GET /v1/model/forecast",
    "GET /v1/galleries",
    "GET /v1/galleries/x",
}


def reachable(server, headers, **query):
    """The routes of the OpenAPI document that do not answer 401 or 403."""
    found = set()
    with httpx.Client(base_url=server.url, headers=headers, params=query) as client:
        for path, operations in client.get("/openapi.json").json()["paths"].items():
            for method, operation in operations.items():
                body = {"id": "x"} if method == "post" and "requestBody" in operation else {}
                with client.stream(method, concrete := re.sub(r"{\w+}", "x", path), json=body) as response:
                    if response.status_code not in (401, 403, 429):
                        found.add(f"{method.upper()} {concrete}")
    return found - OPEN


def test_every_route_refuses_every_key_that_should_not_reach_it(tmp_path, database_settings, new_key):
    with Server(tmp_path, **database_settings) as server:
        admin = server.api
        admin.post("/v1/galleries", json={"id": "other"})
        revoked = new_key(admin, "admin")
        admin.delete(f"/v1/keys/{revoked.issued['id']}")
        for headers in ({}, {"X-API-Key": "wrong"}, revoked.headers):
            assert reachable(server, headers) == set()
        assert reachable(server, new_key(admin, "door").headers) == DOOR
        assert reachable(server, new_key(admin, "enroller").headers) <= ENROLLER
        elsewhere = new_key(admin, "admin", galleries=["other"])
        admin.post("/v1/doors", json={"id": "x"})
        lists = {"GET /v1/keys/me", "GET /v1/galleries", "GET /v1/doors", "GET /v1/schedules", "GET /v1/schedules/x"}
        lists |= {"GET /v1/keys/me/galleries", "POST /v1/thumbnail"}
        lists |= {f"{method} /v1/lockdown" for method in ("GET", "POST", "DELETE")}  # Of its own doors.
        assert reachable(server, elsewhere.headers, gallery="default") - {"POST /v1/doors"} == lists
        assert [one["id"] for one in elsewhere.get("/v1/galleries").json()["items"]] == ["other"]
        checked(elsewhere.post("/v1/lockdown"))
        assert admin.get("/v1/doors/x").json()["mode"] == "normal"
        assert elsewhere.model()["gallery"] == "other"
        assert {one["gallery"] for one in elsewhere.get("/v1/events").json()["items"]} == {"other"}
        assert_problem(admin.delete(f"/v1/keys/{admin.get('/v1/keys/me').json()['id']}"), 409, "last_admin_key")


def test_a_door_learns_nothing_from_a_failure(vectors, new_key):
    vectors.enroll("a", face(1))
    door = new_key(vectors, "door")
    failed, matched = door.identify(face(1) + 4 * face(2)), door.identify(face(1))
    assert (failed["decision"], failed["score"], failed["candidates"]) == ("unknown", None, [])
    assert (matched["person"]["id"], matched["candidates"]) == ("a", [])
    assert door.issued["key"] not in vectors.get("/v1/keys").text


def test_one_gallery_serves_every_zone(vectors, new_key):
    for person, groups in enumerate((["lab", "staff"], ["staff"], [])):
        vectors.enroll(f"p{person}", face(person), groups=groups)
    lab = new_key(vectors, "door", allowed_groups=["lab"])
    assert [lab.who(face(person)) for person in range(3)] == ["p0", "denied", "denied"]
    assert lab.verify("p1", face(1))["reason"] == "not_in_group"


@pytest.mark.parametrize(
    "wider",
    [
        {"active": True},
        {"groups": ["staff", "lab"]},
        {"valid_until": None},
        {"valid_until": "2041-01-01T00:00:00Z"},
        {"valid_from": "2019-01-01T00:00:00Z"},
        {"retain_until": "2001-01-01T00:00:00Z"},
    ],
)
def test_an_enroller_cannot_widen_access(vectors, new_key, wider):
    enroller = new_key(vectors, "enroller")
    dates = {"valid_from": "2020-01-01T00:00:00Z", "valid_until": "2040-01-01T00:00:00Z"}
    enroller.enroll("a", face(1), active=False, groups=["staff"], **dates)
    assert_problem(
        enroller.send_faces("/v1/enroll", [face(1, 1)], person_id="a", **wider), 403, naming=next(iter(wider))
    )
    assert len(enroller.get("/v1/people/a").json()["faces"]) == 1
    assert enroller.enroll("a", face(1, 1), groups=[], valid_until="2030-01-01T00:00:00Z")["faces"]


def test_a_sideways_camera(classic, new_key, orl):
    classic.enroll("a", orl[0][0])
    sideways = saved(opened(orl[0][0]).rotate(90, expand=True))
    assert new_key(classic, "door", liveness="off", rotation=90).who(sideways) == "a" != classic.who(sideways)


def test_failures_are_limited_and_nothing_else_is(tmp_path, new_key, connect, orl):
    with Server(tmp_path, failed_attempts_per_minute=20, failed_authentications_per_minute=5) as server:
        server.api.enroll("a", orl[0][0])
        door, other = (new_key(server.api, "door", liveness="off") for _ in range(2))
        blank = saved(Image.new("L", (99, 99)))
        assert {door.who(photo) for photo in [orl[0][0], blank] * 25} == {"a", "no_face"}
        with ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(lambda _: door.send_faces("/v1/identify", orl[1][:1]), range(40)))
        assert 20 <= sum(reply.status_code == 200 for reply in replies) <= 28
        assert_problem(refused := door.send_faces("/v1/identify", orl[1][:1]), 429, "too_many_attempts")
        assert door.who(orl[0][0]) == "a"
        assert other.who(orl[1][0]) == "unknown"

        guesser = connect(server, "wrong")
        assert [guesser.get("/v1/model").status_code for _ in range(8)] == [401] * 5 + [429] * 3
        time.sleep(int(refused.headers["retry-after"]))
        assert door.who(orl[1][0]) == "unknown"
        assert server.api.get("/v1/events?type=key.limited").json()["items"][0]["key_id"] == door.issued["id"]
