from concurrent.futures import ThreadPoolExecutor

from tests.helpers import assert_problem, face


def test_galleries_are_apart(server, new_gallery, vectors):
    other = new_gallery(server, features="vectors", threshold=0.4)
    vectors.enroll("a", face(1))
    other.enroll("a", face(2))
    assert (other.who(face(1)), other.who(face(2))) == ("unknown", "a")
    assert server.api.delete(f"/v1/galleries/{other.gallery}").json()["faces"] == 1
    assert_problem(other.get("/v1/model"), 404, "gallery_not_found")
    assert vectors.who(face(1)) == "a"


def test_settings_are_checked_and_omitted_ones_stay(server, vectors):
    path = f"/v1/galleries/{vectors.gallery}"
    assert server.api.patch(path, json={"false_accept_rate": 0.01}).json()["threshold"] == 0.4
    for field, value in (("false_accept_rate", 0), ("features", "nothing"), ("features", "sface"), ("method", None)):
        assert_problem(server.api.patch(path, json={field: value}), 422, naming=field)
    assert_problem(server.api.post("/v1/galleries", json={"id": vectors.gallery}), 409, "gallery_exists")


def test_an_empty_gallery_knows_nobody(classic, orl):
    assert classic.identify(orl[0][0])["reason"] == "empty_gallery"
    assert classic.post("/v1/model/reload").json()["people"] == 0


def test_classic_says_how_to_switch(classic, orl):
    assert "models pull" in classic.enroll("a", orl[0][0])["notice"] == classic.model()["notice"]


def test_reloads_drop_no_request_and_changes_hold_at_once(vectors):
    for person in range(12):  # Past the size at which every change is refitted on the spot.
        vectors.enroll(f"p{person}", *[face(person, photo) for photo in range(30)])

    def churn():
        for person in range(100, 115):
            vectors.enroll("new", face(person))
            assert vectors.who(face(person, 1)) == "new"
            if person % 2:
                assert vectors.post("/v1/model/reload").json()["changes_since_fit"] == 0
            vectors.delete("/v1/people/new")
            assert vectors.who(face(person)) == "unknown"

    with ThreadPoolExecutor(1) as pool:
        churning, answers = pool.submit(churn), set()
        while not churning.done():
            answers.add(vectors.who(face(3, 99)))
        churning.result()
    assert answers == {"p3"}


def test_a_reload_fits_only_after_a_change(vectors):
    vectors.enroll("a", face(1))
    first = vectors.post("/v1/model/reload").json()["version"]
    assert vectors.post("/v1/model/reload").json()["version"] == first
    vectors.enroll("b", face(2))
    assert vectors.post("/v1/model/reload").json()["version"] > first
