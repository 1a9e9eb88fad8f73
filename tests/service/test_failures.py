"""Crashes, damage and overload, with real processes."""

import resource
import shutil
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from devtools import crashes
from devtools.server import ADMIN_KEY, Server, memory_mb, wait_until
from tests.helpers import assert_problem, saved


@pytest.mark.slow
def test_no_acknowledged_write_is_lost_to_kill_9(tmp_path, new_database):
    assert crashes.run(tmp_path, 5, new_database)["enrol"] > 0


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_with_no_room_to_write_there_is_no_match_and_it_recovers(tmp_path, orl):
    with Server(tmp_path) as server:
        server.api.enroll("a", orl[0][0])
        server.api.model()
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        assert_problem(server.api.send_faces("/v1/identify", orl[0][:1]), 503)
        assert_problem(server.api.send_faces("/v1/enroll", orl[1][:1], person_id="b"), 503)
        assert_problem(server.api.send_faces("/v1/identify", orl[1][:1]), 503)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert (server.api.who(orl[0][0]), server.api.who(orl[1][0])) == ("a", "unknown")
        decisions = [event["decision"] for event in server.api.get("/v1/events?type=identify").json()["items"]]
        assert sorted(decisions) == ["match", "unknown"]


def test_a_damaged_model_is_refitted_and_a_damaged_face_left_out(tmp_path, orl):
    with Server(tmp_path) as server:
        for number in range(3):
            server.api.enroll(f"p{number}", orl[number][0])
        version = server.api.model()["version"]
        server.stop()
        with closing(sqlite3.connect(server.data_dir / "kcnrc.db")) as database, database:
            database.execute("UPDATE models SET arrays = substr(arrays, 1, 500)")
            database.execute("UPDATE faces SET vector = (SELECT vector FROM faces WHERE key = 2) WHERE key = 3")
        server.start()
        assert [server.api.who(photos[0]) for photos in orl[:4]] == ["p0", "p1", "unknown", "unknown"]
        assert server.api.model()["version"] > version
        assert server.api.get("/v1/people/p2/export").json()["faces"][0]["vector"] is None
        server.api.enroll("p2", orl[2][1])
        assert server.api.who(orl[2][1]) == "p2"
        assert "damaged" in server.log.read_text()


def test_damaged_weights_give_no_decision_until_they_are_replaced(tmp_path, weights, orl):
    models = shutil.copytree(weights, tmp_path / "models", copy_function=shutil.copyfile)
    models.chmod(0o755)
    path = next(models.glob("*sface*"))
    path.write_bytes(path.read_bytes()[:-9] + b"different")
    with Server(tmp_path) as server:
        assert_problem(server.api.get("/readyz"), 503, "weights_damaged")
        assert_problem(server.api.send_faces("/v1/enroll", orl[0][:1], person_id="a"), 503, "weights_damaged")
        shutil.copyfile(weights / path.name, path)
        assert server.api.enroll("a", orl[0][0])["features"] == "sface"


@pytest.mark.slow
def test_overload_is_refused_while_health_and_doors_answer(tmp_path, orl):
    with Server(tmp_path, prefix=["taskset", "-c", "0"] if shutil.which("taskset") else []) as server:
        api = server.api
        api.enroll("a", orl[0][0])
        with ThreadPoolExecutor(80) as pool:
            bulk = [
                pool.submit(api.send_faces, "/v1/enroll", orl[1 + n % 12][:3], person_id=f"p{n}", allow_lookalike=True)
                for n in range(80)
            ]
            wait_until(lambda: any(one.done() and one.result().status_code == 503 for one in bulk))
            assert (api.get("/healthz").status_code, api.who(orl[0][0])) == (200, "a")
            assert not all(one.done() for one in bulk)
        replies = [one.result() for one in bulk]
        assert {reply.status_code for reply in replies} == {201, 503}
        assert all(reply.headers["retry-after"] for reply in replies if reply.status_code == 503)


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux's /proc")
@pytest.mark.slow
def test_the_largest_pictures_allowed_fit_in_a_gigabyte_together(tmp_path, weights):
    largest = [
        saved(Image.new("RGBA", (8300, 6200)), "PNG", compress_level=1),
        saved(Image.new("RGBA", (5800, 4400)), "WEBP", lossless=True, method=0),
        saved(Image.new("CMYK", (8300, 6200)), progressive=True),
        saved(Image.new("L", (16320, 12240))),
    ]
    with Server(tmp_path, models_dir=weights) as server, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(server.api.who, largest * 2)) == {"no_face"}
        frames = [saved(Image.new("RGB", (4096, 4096), (shade,) * 3), "PNG", compress_level=1) for shade in range(5)]
        enrolling = [pool.submit(server.api.send_faces, "/v1/enroll", frames[:1], person_id="a") for _ in range(3)]
        assert set(pool.map(lambda _: server.api.who(*frames), range(3))) == {"no_face"}
        assert {one.result().status_code for one in enrolling} == {422}
        assert memory_mb(server.process.pid, "VmHWM") < 1000


@pytest.mark.slow
def test_slow_and_endless_requests_are_cut_off(tmp_path):
    head = f"POST /v1/identify HTTP/1.1\r\nHost: x\r\nX-API-Key: {ADMIN_KEY}\r\nContent-Length: 9999\r\n"
    with Server(tmp_path) as server:

        def reply_to(text):
            with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
                connection.sendall(text.encode())
                return connection.recv(12)

        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(reply_to, [f"{head}\r\nabc", f"{head}X: {'a' * 70_000}", head, ""]))
    assert replies == [b"HTTP/1.1 408", b"HTTP/1.1 400", b"", b""]


def test_a_stop_finishes_requests_and_keeps_their_events(tmp_path, orl):
    with Server(tmp_path) as server, server.api.stream("GET", "/v1/events/stream") as stream:
        head = f"POST /v1/identify HTTP/1.1\r\nHost: x\r\nX-API-Key: {ADMIN_KEY}\r\nContent-Length: {len(orl[0][0])}"
        with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
            connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
            assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"  # So it has begun the request.
            server.process.terminate()
            stream.read()
            connection.sendall(orl[0][0])
            assert connection.recv(12) == b"HTTP/1.1 200"
        server.process.wait(30)
        server.start()
        assert server.api.get("/v1/events?type=identify").json()["total"] == 1
