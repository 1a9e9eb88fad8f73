import pytest

from devtools.faces import people_of
from devtools.server import Server, wait_until
from tests.helpers import face


def test_klfda_works_from_one_face_up(server, new_gallery):
    api = new_gallery(server, features="vectors", method="cnrc_klfda", threshold=0.5)
    for person in range(4):
        api.enroll(f"p{person}", face(person), face(person) * 2)
        assert (api.who(face(person, 1)), api.who(face(99)), api.who(-face(0))) == (f"p{person}", "unknown", "unknown")
    assert api.model()["method"] == "cnrc_klfda"


@pytest.mark.slow
def test_a_stored_klfda_model_serves_newcomers_and_survives_a_restart(tmp_path, database_settings):
    with Server(tmp_path, **database_settings) as server:
        api = server.api
        api.patch("/v1/galleries/default", json={"features": "vectors", "max_atoms_per_person": 4})
        for person in range(40):
            api.enroll(f"p{person}", *[face(person, photo) for photo in range(8)])
        api.patch("/v1/galleries/default", json={"method": "cnrc_klfda"})
        wait_until(lambda: api.model()["method"] == "cnrc_klfda")
        before = api.identify(face(3, 9)) | {"event_id": None}
        server.restart(kill=True)
        assert api.identify(face(3, 9)) | {"event_id": None} == before
        api.enroll("new", face(77))
        answer = api.identify(face(77, 1))
        assert (answer["person"]["id"], answer["model"]) == ("new", before["model"])
        assert len(api.get("/v1/people/p3").json()["faces"]) == 8
        api.delete("/v1/people/p3")  # Some of whose faces are the projection's landmarks.
        server.restart(kill=True)
        assert (api.who(face(3, 9)), api.who(face(4, 9))) == ("unknown", "p4")


@pytest.mark.parametrize("method", ["kcnrc", "cnrc_klfda"])
def test_pixels(server, new_gallery, face_sets, method):
    api = new_gallery(server, features="pixels", method=method, pca_dimensions=80)
    people = list(people_of(face_sets / "orl").items())
    for name, photos in people[:30]:
        api.enroll(name, *photos[:5])
    assert sum(api.identify(photos[7])["candidates"][0]["person_id"] == name for name, photos in people[:30]) >= 26
    assert api.who(people[0][1][0]) == people[0][0]
    assert all(api.identify(photos[0])["decision"] != "match" for _, photos in people[30:])
