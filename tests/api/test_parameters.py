import re

import pytest

from tests.helpers import assert_problem, face


def keyed_operations(api, gallery):
    for path, operations in api.get("/openapi.json").json()["paths"].items():
        if path.startswith("/v1"):
            filled = re.sub(r"{\w+}", "x", path.replace("{gallery_id}", gallery))  # It is looked up with the key.
            yield from ((method, filled, one) for method, one in operations.items())


def test_every_route_refuses_unknown_and_repeated_parameters_after_the_key_check(server, connect, vectors):
    api, keyless = server.api, connect(server)
    del keyless.headers["authorization"]
    operations = list(keyed_operations(api, vectors.gallery))
    assert len(operations) > 30
    for method, path, operation in operations:
        for query in ("galery=annex", "galery=", "Gallery=default"):
            assert_problem(api.request(method, f"{path}?{query}"), 422, "invalid_field", query.split("=")[0])
        assert_problem(api.request(method, f"{path}?gallery=default&gallery=default"), 422, "invalid_field", "gallery")
        assert_problem(keyless.request(method, f"{path}?galery=annex"), 401)
        if "requestBody" not in operation:
            assert_problem(api.request(method, path, json={"dry_run": True}), 422, "invalid_field", "dry_run")


@pytest.mark.parametrize(
    ("slip", "naming"),
    [
        ({"params": {"dry_run": "true"}}, "dry_run"),
        ({"json": {"dry_run": True}}, "dry_run"),
        ({"data": {"dry_run": "true"}}, "body"),
        ({"content": [b"[1]"]}, "body"),
    ],
)
def test_a_slip_erases_nobody(vectors, slip, naming):
    vectors.enroll("a", face(1))
    assert_problem(vectors.request("DELETE", "/v1/people/a", **slip), 422, "invalid_field", naming)
    assert vectors.who(face(1)) == "a"
    assert vectors.request("DELETE", "/v1/people/a", json={}).is_success


def test_a_role_is_checked_before_the_parameters(vectors, new_key):
    assert_problem(new_key(vectors, "door").delete("/v1/people/a", params={"dry_run": 1}), 403)


def test_face_routes_take_their_own_fields_in_the_query(server, vectors):
    def post(route, query):
        return server.api.post(f"/v1/{route}?gallery={vectors.gallery}&{query}", json={"vectors": [list(face(1))]})

    assert_problem(post("enroll", "person_id=a&dry_run"), 422, "invalid_field", "dry_run")
    assert_problem(post("enroll", "person_id=a&person_id=b"), 422, "invalid_field", "person_id")
    assert_problem(post("identify", "person_id=a"), 422, "invalid_field", "person_id")
    assert vectors.get("/v1/people").json()["total"] == 0
    assert post("enroll", "person_id=a&groups=x&groups=y&name=").is_success
    assert vectors.get("/v1/people/a").json()["groups"] == ["x", "y"]
    assert post("verify", "person_id=a").json()["decision"] == "match"


def test_gallery_is_taken_everywhere_and_never_overrides_the_path(server, vectors, new_gallery):
    assert all(vectors.get(f"/v1/{path}").is_success for path in ("keys", "keys/me", "webhooks", "galleries"))
    other = new_gallery(server)
    assert vectors.delete(f"/v1/galleries/{other.gallery}").is_success
    left = {gallery["id"] for gallery in vectors.get("/v1/galleries").json()["items"]}
    assert left & {vectors.gallery, other.gallery} == {vectors.gallery}


def test_short_lists_take_limit_and_cursor(server, vectors, classic):
    api, paged, query = server.api, [], {"limit": 2}
    while query.get("cursor", True):
        page = api.get("/v1/galleries", params=query).json()
        assert len(page["items"]) <= 2
        paged, query = paged + page["items"], query | {"cursor": page["next"]}
    assert paged == api.get("/v1/galleries").json()["items"]
    assert all(api.get(f"/v1/{path}?limit=1000").is_success for path in ("keys", "webhooks"))
    assert_problem(api.get("/v1/keys?cursor=gone"), 422, "invalid_field", "cursor")


@pytest.mark.parametrize(
    "path", ["/healthz", "/readyz", "/metrics", "/", "/docs", "/console/main.js", "/api/v1/recognition/subjects"]
)
def test_probes_pages_and_comprefaces_routes_ignore_extras(server, path):
    assert server.api.get(f"{path}?_=1&_=2&v").is_success
