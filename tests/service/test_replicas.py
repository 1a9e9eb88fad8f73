import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from devtools.server import Server, wait_until
from tests.helpers import assert_problem, face


@pytest.fixture
def replicas(tmp_path, postgres):
    settings = postgres.new_database()
    servers = [Server(tmp_path / name, **settings) for name in "ab"]
    with ThreadPoolExecutor(2) as pool:  # Together, so that both want to migrate.
        list(pool.map(Server.start, servers))
    first = servers[0].api
    first.patch("/v1/galleries/default", json={"features": "vectors", "threshold": 0.5})
    for person in range(50):  # Past the size at which every change is refitted on the spot.
        first.enroll(f"p{person}", *[face(person, photo) for photo in range(8)])
    yield [server.api for server in servers]
    for server in servers:
        server.__exit__()
        assert "Traceback" not in server.log.read_text()


@contextmanager
def meanwhile(work):
    done = threading.Event()

    def repeat():
        return {work(number) for number in itertools.takewhile(lambda _: not done.wait(0.01), itertools.count())}

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(repeat)
        finally:
            done.set()


def test_no_stale_match_in_a_thousand_rounds(replicas):
    def load(number):
        api = replicas[number % 2]
        return api.post("/v1/model/reload").is_success if number % 101 == 0 else api.who(face(3, number)) == "p3"

    with meanwhile(load) as outcomes:
        for number in range(1000):
            writer, reader = replicas if number % 2 else replicas[::-1]
            added = writer.enroll("visitor", face(100 + number))["faces"][0]["id"]
            assert reader.who(face(100 + number)) == "visitor"
            # With the face alone gone, only the replica's own dictionary stands between it and a match.
            writer.delete(f"/v1/people/visitor/faces/{added}" if number % 3 else "/v1/people/visitor")
            assert reader.who(face(100 + number)) == "unknown"
    assert outcomes.result() == {True}


def test_one_replica_fits_and_the_other_loads(replicas, new_key):
    first, second = replicas
    version = first.post("/v1/model/reload").json()["version"]
    assert second.model()["version"] == second.post("/v1/model/reload").json()["version"] == version
    assert first.identify(face(3, 99))["score"] == second.identify(face(3, 99))["score"]
    door = new_key(second, "door")
    assert door.who(face(3)) == "p3"
    first.delete(f"/v1/keys/{door.issued['id']}")
    assert_problem(door.send_faces("/v1/identify", [face(3)]), 401)


def test_a_database_restart_under_load(replicas, postgres):
    def load(number):
        response = replicas[number % 2].send_faces("/v1/identify", [face(3)])
        answer = response.json()
        if response.is_success:
            matches.append((number % 2, answer["event_id"]))
        return response.status_code, answer.get("code") or answer["person"]["id"]

    def wait_for_both_to_match():
        before = len(matches)
        wait_until(lambda: outcomes.done() or {replica for replica, _ in matches[before:]} == {0, 1})

    matches = []
    with meanwhile(load) as outcomes:
        wait_for_both_to_match()
        postgres.stop()
        try:
            for api in replicas:
                assert_problem(api.send_faces("/v1/identify", [face(3)]), 503, "database_unavailable")
                assert (api.get("/readyz").status_code, api.get("/healthz").status_code) == (503, 200)
        finally:
            postgres.start()
        wait_until(lambda: all(api.get("/readyz").is_success for api in replicas))
        assert [api.who(face(4)) for api in replicas] == ["p4", "p4"]
        wait_for_both_to_match()
    assert outcomes.result() - {(503, "database_unavailable")} == {(200, "p3")}
    recorded = replicas[0].get("/v1/events/export").text
    assert all(event in recorded for _, event in matches)
