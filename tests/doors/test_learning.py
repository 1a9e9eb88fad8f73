"""What doors learn from their traffic: their threshold, and with `learn`, faces."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from devtools.server import Server, checked
from devtools.vectors import Population
from tests.helpers import face

POPULATION = Population(5)
EVERYONE = POPULATION.people(120)


def visit(api, person):
    return api.who(POPULATION.photos(EVERYONE[person : person + 1])[0, 0])


def with_two_doors(admin, connect):
    checked(admin.patch("/v1/galleries/default", json={"features": "vectors"}))
    for person, photos in enumerate(POPULATION.photos(EVERYONE, 2)):
        admin.enroll(str(person), *photos)
    issued = [checked(admin.post("/v1/keys", json={"name": name, "role": "door"})) for name in ("front", "back")]
    return connect(admin, issued[0]["key"])


def status(admin, door="front"):
    found = checked(admin.get(f"/v1/doors/{door}"))
    return found["threshold"], found["threshold_basis"]["door_people"]


def test_a_door_learns_from_its_own_people_alone_and_keeps_that(tmp_path, database_settings, connect):
    with Server(tmp_path, failed_attempts_per_minute=1e4, **database_settings) as server:
        admin, front = server.api, with_two_doors(server.api, connect)
        cautious = status(admin)
        assert "cautious" in admin.get("/v1/doors/front").json()["threshold_basis"]["summary"]
        for stranger in POPULATION.photos(POPULATION.people(40))[:, 0]:
            assert front.who(stranger) == "unknown"
        for person in range(20):  # A trial teaches nothing.
            checked(admin.send_faces("/v1/identify?door=front", [EVERYONE[person]]))
        assert "0" in {visit(front, 0) for _ in range(60)}
        assert status(admin) == cautious

        assert sum(visit(front, person) == str(person) for person in range(60)) >= 54
        learned = status(admin)
        assert learned[0] < cautious[0] - 0.05
        assert 45 <= learned[1] <= 60
        assert status(admin, "back") == cautious == (admin.model()["threshold"], 0)
        assert front.identify(face(1))["threshold"] == learned[0]
        with Server(tmp_path, **database_settings) as replica:
            assert status(replica.api) == learned
        server.restart(kill=True)
        assert status(admin) == learned


def test_what_a_door_keeps_is_encrypted_exported_and_erased(tmp_path, connect):
    with Server(tmp_path) as server:
        front, probe = with_two_doors(server.api, connect), EVERYONE[7]
        assert front.who(probe) == "7"
        (kept,) = server.api.get("/v1/people/7/export").json()["door_vectors"]
        assert np.corrcoef(kept, probe)[0, 1] > 0.999
        with closing(sqlite3.connect(server.data_dir / "kcnrc.db")) as database:
            ((stored,),) = database.execute("SELECT vector FROM door_samples").fetchall()
        assert np.float32(kept).tobytes()[:16] not in stored
        assert server.api.delete("/v1/people/7").json()["erasure"] == "complete"
        assert not any(stored[20:60] in path.read_bytes() for path in server.data_dir.iterdir())


def learned_faces(api, person="a"):
    return [one["id"] for one in api.get(f"/v1/people/{person}").json()["faces"] if one["learned"]]


@pytest.fixture
def learning(server, new_gallery):
    api = new_gallery(server, features="vectors", threshold=0.4, learn=True)
    api.enroll("a", face(1))
    return api


def changed(cosine, seed):
    """The enrolled face, turned away to that cosine."""
    own, away = face(1) / np.linalg.norm(face(1)), face(100 + seed)
    away -= (away @ own) * own
    return cosine * own + np.sqrt(1 - cosine**2) * away / np.linalg.norm(away)


def test_learning_is_off_by_default(vectors):
    vectors.enroll("a", face(1))
    assert (vectors.who(changed(0.7, 0)), learned_faces(vectors)) == ("a", [])


def test_only_clear_matches_with_an_enrolled_photo_are_learned(learning):
    assert [learning.who(one) for one in (changed(0.43, 0), face(1), face(2))] == ["a", "a", "unknown"]
    assert learned_faces(learning) == []
    learning.identify(changed(0.6, 1))
    assert len(learned_faces(learning)) == 1
    assert learning.who(changed(0.1, 1)) == "a"  # Through the learned face, which vouches for no other.
    learning.patch("/v1/people/a", json={"active": False})
    assert (learning.who(changed(0.7, 2)), len(learned_faces(learning))) == ("denied", 1)


@pytest.mark.parametrize("how", ["learn off", "photo erased"])
def test_a_few_faces_are_learned_and_they_can_be_undone(learning, how):
    for seed in range(6):
        learning.identify(changed(0.7, seed))
    assert len(learned_faces(learning)) == 3
    assert learning.get("/v1/events", params={"gallery": learning.gallery, "type": "face.learned"}).json()["total"] == 3
    if how == "learn off":
        learning.patch(f"/v1/galleries/{learning.gallery}", json={"learn": False})
    else:
        learning.delete(f"/v1/people/a/faces/{learning.get('/v1/people/a').json()['faces'][0]['id']}")
    assert (learned_faces(learning), learning.who(changed(0.1, 0))) == ([], "unknown")
