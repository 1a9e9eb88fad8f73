import base64
import json
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devtools.server import ADMIN_KEY
from kcnrc import limits
from tests.helpers import assert_problem, face


def test_every_way_of_sending_gives_the_same_answer(classic, orl):
    classic.enroll("a", orl[0][0])
    photo = orl[0][1]
    text = base64.b64encode(photo).decode()
    ways = [
        {"files": {"image": ("wrong.txt", photo, "text/plain")}},
        {"files": {"image": (None, photo)}},
        {"content": photo},
        {"content": photo, "headers": {"content-type": "application/json"}},
        {"content": photo, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        {"json": {"images": [text]}},
        {"json": {"images": [f"data:image/png;base64,{text}"]}},
        {"json": {"images": [base64.encodebytes(photo).decode()]}},
        {"json": {"images": [base64.urlsafe_b64encode(photo).decode().rstrip("=")]}},
        {"content": json.dumps({"images": [text]}).encode("utf-8-sig")},
    ]
    assert len({classic.post("/v1/identify", **way).json()["score"] for way in ways}) == 1


@pytest.mark.parametrize("text", ["/etc/hostname", "http://127.0.0.1:9/a.jpg", "../secret.key", "é"])
def test_input_is_never_a_path_or_url_and_never_echoed(classic, text):
    response = classic.post("/v1/identify", json={"images": [text]})
    assert_problem(response, 422, naming="images[0]")
    assert text not in response.text


@pytest.mark.parametrize("route", ["/v1/identify", "/v1/enroll"])
def test_empty_and_truncated_files_name_the_field(classic, orl, route):
    fields = {"person_id": "a"} if "enroll" in route else {}
    assert_problem(classic.send_faces(route, [b""], **fields), 422, "empty_image", "image")
    assert_problem(classic.send_faces(route, [orl[0][0][:3000]], **fields), 422, "unreadable_image", "image")


def test_limits(classic, orl):
    assert_problem(classic.send_faces("/v1/identify", orl[0][:6]), 422, "too_many_images")
    assert_problem(classic.send_faces("/v1/enroll", [b"x"] * 33, person_id="a"), 422, "too_many_images")
    assert_problem(classic.post("/v1/identify", content=b"P5 30000 30000 255 "), 413, "too_many_pixels")
    for depth in (20, 50_000):
        deep = b'{"metadata":' + b"[" * depth + b"]" * depth + b"}"
        assert_problem(classic.post("/v1/enroll", content=deep), 422, "json_too_deep")
        assert_problem(classic.post("/v1/galleries", content=deep), 422, "json_too_deep")
    assert_problem(classic.post("/v1/identify", content=b"[" + b"1," * 300_000), 413, "json_too_large")
    assert_problem(classic.post("/v1/galleries", content=iter([b" " * 100_000] * 3)), 413, "body_too_large")


def test_an_oversized_body_is_refused_before_it_is_sent(server):
    head = f"POST /v1/identify HTTP/1.1\r\nHost: x\r\nX-API-Key: {ADMIN_KEY}\r\nContent-Length: {limits.BODY_BYTES + 1}"
    with socket.create_connection(("127.0.0.1", server.port), timeout=3) as connection:
        connection.sendall(f"{head}\r\n\r\n".encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_misspelt_field_is_refused(classic, orl):
    response = classic.send_faces("/v1/enroll", orl[0][:1], person_id="a", valid_untill="2020-01-01T00:00Z")
    assert_problem(response, 422, "invalid_field", "valid_untill")


def test_form_fields_become_typed_values(classic, orl):
    classic.enroll("a", orl[0][0], active="false", groups=["x", "y"], metadata='{"floor": 2}', valid_until="")
    person = classic.get("/v1/people/a").json()
    assert (person["active"], person["groups"], person["metadata"]) == (False, ["x", "y"], {"floor": 2})


def test_vectors_and_images_stay_in_their_own_galleries(classic, vectors, orl):
    assert_problem(classic.send_faces("/v1/identify", [face(1)]), 422, "wrong_input")
    assert_problem(vectors.send_faces("/v1/identify", orl[0][:1]), 422, "wrong_input")


@pytest.mark.parametrize(
    "bad", ["[[0, 0]]", "[[1, NaN]]", "[[1, 1e999]]", "[[1, 2]]", "[[]]", '[["1", "2"]]', "[[1,2],[1,2,3]]"]
)
def test_bad_vectors(vectors, bad):
    vectors.enroll("a", face(1))
    assert_problem(vectors.post("/v1/identify", content=f'{{"vectors": {bad}}}'), 422, naming="vectors")
    assert_problem(vectors.post("/v1/enroll", content=f'{{"person_id": "b", "vectors": {bad}}}'), 422, naming="vectors")


def test_a_vectors_scale_does_not_matter(vectors):
    vectors.enroll("a", face(1) * 1e300)
    assert vectors.who(face(1, 1) * 1e-300) == "a"


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(st.characters(), max_size=4), inner, max_size=3)
    ),
    max_leaves=5,
)
field_names = st.sampled_from(["person_id", "name", "metadata", "groups", "valid_until", "images", "vectors", "\ud800"])


@given(st.dictionaries(field_names, json_values, max_size=3))
def test_no_json_gets_a_500(vectors, fields):
    body = json.dumps({"person_id": "a", "vectors": [[1, 2]]} | fields)
    assert vectors.post("/v1/enroll", content=body).status_code < 500


@given(
    st.integers(0, 130), st.binary(max_size=4), st.sampled_from(["; boundary=b", "", "; boundary=", "; boundary*=x''%"])
)
def test_no_damaged_form_gets_a_500(classic, place, noise, boundary):
    form = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n'
    form += b"Content-Transfer-Encoding: base64\r\n\r\neHl6\r\n--b--\r\n"
    headers = {"content-type": f"multipart/form-data{boundary}"}
    response = classic.post("/v1/identify", content=form[:place] + noise + form[place + 2 :], headers=headers)
    assert_problem(response, 422)
