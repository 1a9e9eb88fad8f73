import json
import os
import signal
import time

import pytest

from devtools.controllers import Controller, self_signed
from devtools.server import Server, checked, wait_until
from devtools.video import PASSWORD, HttpCamera, Publisher, RtspServer, shown
from tests.cameras.site import Site, assert_clean_log
from tests.helpers import assert_problem


def test_a_queue_with_no_gaps_gives_one_decision_each(site, rtsp, film, clips, prints, kcnrc):
    queue = [clips["0001"], clips["0009"], clips["0003"], prints["0007"][:10], clips["0005"]]
    with Publisher(rtsp, "front", film(([], 1))) as camera, Controller() as lock:
        added = kcnrc("doors", "change", site.door, "--camera", camera.url, "--unlock", lock.url, url=site.server.url)
        assert PASSWORD not in added.stdout
        site.wait_for("live")
        camera.play(film(*((photos, 2) for photos in queue)))
        camera.wait()
        wait_until(lambda: len(site.decisions()) >= len(queue) and len(site.events("door.unlocked")) >= 3)
        kcnrc("doors", "test-unlock", site.door, url=site.server.url)
    assert [json.loads(call.body)["person_id"] or None for call in lock.calls] == ["0001", "0003", "0005", None]
    expected = [("match", "0001"), ("match", "0003"), ("match", "0005"), ("not_live", "0007"), ("unknown", None)]
    assert sorted(site.decisions()) == expected
    wait_until(lambda: f'kcnrc_camera_up{{door="{site.door}"}} 1.0' in site.api.get("/metrics").text)


@pytest.mark.slow
def test_h265_and_a_camera_that_dies_and_returns(site, rtsp, film, clips):
    with Publisher(rtsp, "front", film(([], 1), codec="libx265")) as camera:
        site.watch(camera.url)
        rtsp.stop()
        site.wait_for("down")
        rtsp.start()
        site.wait_for("live")
        camera.play(film((clips["0001"], 2), codec="libx265"))
        assert wait_until(site.decisions) == [("match", "0001")]
        assert len(site.events("camera.dropped")) == len(site.events("camera.returned")) == 1

        rtsp.process.send_signal(signal.SIGSTOP)
        site.wait_for("down", 10)
        rtsp.process.send_signal(signal.SIGCONT)
        site.change(camera={"url": rtsp.url("front", "wrong")})
        assert "401" in site.wait_for("down")["detail"]


def test_a_self_signed_certificate_is_refused_unless_allowed(site, rtsp, film, tmp_path):
    with (
        RtspServer(tmp_path, certificate=self_signed(tmp_path)) as server,
        Publisher(server, "a", film(([], 1))) as camera,
    ):
        site.watch(camera.url)
        url = camera.url.replace("rtsp:", "rtsps:").replace(str(server.port), str(server.tls_port))
        site.change(camera={"url": url})
        site.wait_for("down")
        site.change(camera={"url": url, "verify_tls": False})
        site.wait_for("live")


def test_frames_that_waited_in_a_buffer_open_nothing(site, rtsp, film, clips):
    with Publisher(rtsp, "front", film(([], 1))) as camera:
        site.watch(camera.url)
        visit = film((clips["0001"], 1), ([], 1.2))
        for pid in (pids := site.decoders()):
            os.kill(pid, signal.SIGSTOP)
        camera.play(visit)
        camera.wait()
        os.kill(pids[0], signal.SIGCONT)
        camera.play(film((clips["0003"], 4)))
        assert wait_until(site.decisions) == [("match", "0003")]


@pytest.mark.parametrize(
    ("path", "authentication"), [("video", "digest"), ("video-without-lengths", "basic"), ("snapshot", "digest")]
)
def test_http_cameras(site, clips, path, authentication):
    with HttpCamera(shown(clips["0001"], 2), authentication) as camera:
        site.watch(camera.url(path))
        assert wait_until(site.decisions) == [("match", "0001")]


def test_a_failing_camera_says_why_and_shows_no_password(site):
    for path, password, cause in (
        ("snapshot", "wrong", "401"),
        ("moved", PASSWORD, "302"),
        (f"login?password={PASSWORD}", PASSWORD, "other than a JPEG"),
    ):
        with HttpCamera(shown([], 1)) as camera:
            site.change(camera={"url": camera.url(path, password)})
            assert cause in site.wait_for("down")["detail"]
            assert_problem(site.api.get(f"{site.path}/preview"), 409, "camera_unavailable", cause)
            assert camera.paths == {f"/{path}"}
    routes = "/v1/doors", site.path, f"{site.path}/preview", "/v1/events", "/v1/events/export"
    shown_to_users = [site.server.api.get(route).content for route in routes]
    stored = [file.read_bytes() for file in site.server.data_dir.iterdir() if file.is_file()]
    assert not any(PASSWORD.encode() in one for one in shown_to_users + stored)


@pytest.mark.slow
def test_a_frozen_picture_opens_nothing(site, clips):
    with HttpCamera(shown(clips["0001"], 1 / 15)) as camera:
        site.change(camera={"url": camera.url()})
        site.wait_for("frozen")
        assert site.decisions() == []
        camera.show(shown(clips["0003"], 2))
        assert wait_until(site.decisions) == [("match", "0003")]
        wait_until(lambda: site.events("camera.returned"))


@pytest.mark.parametrize(
    ("fault", "cause"), [(signal.SIGSEGV, "crashed"), pytest.param(signal.SIGSTOP, "hung", marks=pytest.mark.slow)]
)
def test_a_decoder_that_crashes_or_hangs_is_replaced(site, webcam, fault, cause):
    with HttpCamera(shown([], 1)) as camera:
        site.watch(camera.url())
        (decoder,) = site.decoders()
        os.kill(decoder, fault)
        assert site.api.who(webcam["0001"][3]) == "0001"
        wait_until(lambda: site.events("camera.returned"))
        assert cause in site.events("camera.dropped")[0]["detail"]["cause"]
        assert len(site.decoders()) == 1
        site.change(camera=None)
        wait_until(lambda: not site.decoders())


@pytest.mark.slow
def test_one_replica_watches_and_another_takes_over(tmp_path, weights, database_settings, webcam, clips):
    servers = [Server(tmp_path, models_dir=weights, **database_settings) for _ in range(2)]
    first, second = (Site(server, server.api, "front") for server in servers)
    with first.server, HttpCamera(shown([], 1)) as camera:
        first.set_up(webcam)
        first.watch(camera.url())
        with second.server:
            camera.show(shown(clips["0001"], 2))
            wait_until(second.decisions)
            assert checked(second.api.get(f"{second.path}/preview"))["advice"] == []
            assert (len(first.decoders()), second.decoders()) == (1, [])
            first.server.stop(kill=True)
            killed_at = time.monotonic()
            camera.show(shown(clips["0003"], 2))
            wait_until(lambda: len(second.decisions()) > 1)
            assert time.monotonic() - killed_at < 15
            assert second.decisions() == [("match", "0001"), ("match", "0003")]
    for server in servers:
        assert_clean_log(server)
