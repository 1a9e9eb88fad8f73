"""What a key may do, and for how long."""

import json
import socket
from contextlib import contextmanager

import pytest

from devtools.server import ADMIN_KEY, Server, checked, wait_until
from tests.helpers import assert_problem, face


def test_overrides_and_erasure_are_an_admins_and_are_recorded(classic, new_key, orl):
    enroller = new_key(classic, "enroller")
    enroller.enroll("a", orl[0][0])
    refused = enroller.send_faces("/v1/enroll", orl[1][:1], person_id="a", allow_mismatch=True)
    assert_problem(refused, 403, "role_required", "allow_mismatch")
    classic.enroll("a", orl[1][0], allow_mismatch=True)
    newest, first = classic.get("/v1/events", params={"person_id": "a", "gallery": classic.gallery}).json()["items"]
    assert (newest["detail"]["allow_mismatch"], "allow_mismatch" in first["detail"]) == (True, False)

    query = {"subject": "a", "gallery": classic.gallery}
    assert enroller.delete("/api/v1/recognition/faces", params=query).json() == {"deleted": 2}
    assert classic.get("/v1/people/a").json()["faces"] == []


@contextmanager
def slow_request(client, method, path, fields):
    """Sends the head, and the body only when the block ends. The list then holds the reply's status."""
    body, status = json.dumps(fields).encode(), []
    head = f"{method} {path}?gallery={client.gallery} HTTP/1.1\r\nHost: x\r\nX-API-Key: {client.issued['key']}\r\n"
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=10) as connection:
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 100")  # The key has passed.
        yield status
        connection.sendall(body)
        status.append(int(connection.recv(12)[-3:]))


@pytest.mark.parametrize(
    ("method", "path", "fields"),
    [
        ("POST", "/v1/enroll", {"person_id": "b", "vectors": [face(2).tolist()]}),
        ("POST", "/v1/identify", {"vectors": [face(1).tolist()]}),
        ("POST", "/v1/strangers", {"vectors": [face(3).tolist()]}),
        ("PATCH", "/v1/people/a", {"active": False}),
        ("POST", "/v1/keys", {"name": "mine", "role": "admin"}),
        ("POST", "/v1/galleries", {"id": "mine"}),
        ("POST", "/v1/webhooks", {"url": "http://127.0.0.1:9/"}),
    ],
)
def test_a_request_in_flight_ends_with_its_key(server, vectors, new_key, method, path, fields):
    vectors.enroll("a", face(1))
    doomed = new_key(vectors, "admin")
    with slow_request(doomed, method, path, fields) as status:
        checked(vectors.delete(f"/v1/keys/{doomed.issued['id']}"))
    assert status == [401]
    assert server.api.get("/v1/events", params={"key_id": doomed.issued["id"]}).json()["total"] == 0


def test_a_slow_attempt_does_not_match_a_face_erased_meanwhile(vectors, new_key):
    (added,) = vectors.enroll("a", face(1))["faces"]
    with slow_request(new_key(vectors, "door"), "POST", "/v1/identify", {"vectors": [face(1).tolist()]}):
        checked(vectors.delete(f"/v1/people/a/faces/{added['id']}"))
    assert vectors.get("/v1/events", params={"gallery": vectors.gallery, "decision": "match"}).json()["total"] == 0


def test_a_new_gallery_inherits_nothing_from_a_deleted_namesake(server, vectors, new_key, new_gallery):
    name, other, admin = vectors.gallery, new_gallery(server).gallery, server.api
    vectors.enroll("a", face(1))
    only, both = new_key(vectors, "admin", galleries=[name]), new_key(vectors, "admin", galleries=[name, other])
    webhook = checked(admin.post("/v1/webhooks", json={"url": "http://127.0.0.1:9/", "galleries": [name]}))
    checked(only.delete(f"/v1/galleries/{name}"))
    checked(admin.post("/v1/galleries", json={"id": name}))

    assert (only.get("/v1/model").status_code, both.get("/v1/model").status_code) == (401, 403)
    assert both.get("/v1/keys/me").json()["galleries"] == [other]
    assert admin.delete(f"/v1/webhooks/{webhook['id']}").json()["galleries"] == []
    for client in (vectors, new_key(vectors, "admin", galleries=[name])):
        assert [event["type"] for event in client.get("/v1/events").json()["items"]] == ["gallery.created"]
    assert admin.get("/v1/events?type=gallery.deleted").json()["items"][0]["gallery"] == name


@pytest.mark.slow
def test_an_earlier_admin_key_stops_the_start_and_displaces_nothing(tmp_path, connect):
    for key in (ADMIN_KEY, ADMIN_KEY + "2"):
        with Server(tmp_path, admin_key=key):
            pass
    with pytest.raises(RuntimeError, match="holds a revoked key"):
        Server(tmp_path).start()
    with Server(tmp_path, admin_key=None) as server:
        assert connect(server, ADMIN_KEY + "2").model()["people"] == 0


def test_a_start_with_no_working_admin_key_makes_one(tmp_path, kcnrc, connect):
    with Server(tmp_path) as server:
        kcnrc("keys", "revoke", server.api.get("/v1/keys/me").json()["id"])
    with Server(tmp_path, admin_key=None) as server:
        wait_until((server.data_dir / "admin.key").exists)
        assert connect(server, (server.data_dir / "admin.key").read_text().strip()).model()["people"] == 0
