"""While doors are in use, models are fitted in another process, with the same result."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from devtools.server import Server, checked, is_running, wait_until

FITTER = "gallery.fit_process"
# Linux shares cores among sessions, so that other work on the machine does not starve the fit.
OWN_SESSION = ["setsid"] if shutil.which("setsid") else []


def test_it_fits_alike_is_replaced_and_ends_with_the_service(tmp_path, database_settings, new_gallery):
    faces = np.random.default_rng(0).standard_normal((302, 64))
    with Server(tmp_path, prefix=OWN_SESSION, **database_settings) as server:

        def filled():
            gallery = new_gallery(server, features="vectors", method="cnrc_klfda", threshold=0.6)
            for number in range(30):
                some = faces[number] + 0.3 * faces[10 * number : 10 * number + 10][::-1].copy()
                gallery.enroll(str(number), *some, allow_lookalike=True)
            checked(gallery.post("/v1/model/reload"))
            gallery.enroll("last", faces[301])
            checked(gallery.post("/v1/model/reload"))
            return gallery

        here = filled()
        assert not server.children(FITTER)
        expected = [here.identify(face)["candidates"] for face in faces[:40]]
        apart = filled()
        (first,) = server.children(FITTER)
        assert [apart.identify(face)["candidates"] for face in faces[:40]] == expected

        os.kill(first, signal.SIGSTOP)
        apart.enroll("late", faces[300])
        with ThreadPoolExecutor() as pool:
            reloaded = pool.submit(apart.post, "/v1/model/reload")
            assert apart.who(faces[300]) == "late"
            os.kill(first, signal.SIGKILL)
            assert checked(reloaded.result())["changes_since_fit"] == 0

        assert server.log.read_text().count("fitted in the service's own") == 1

        checked(apart.delete("/v1/people/late"))
        assert not checked(apart.post("/v1/model/reload"))["erasure_pending"]
        assert apart.who(faces[300]) == "unknown"
        (second,) = server.children(FITTER)
        server.stop(kill=True)
        wait_until(lambda: not is_running(second))
    assert "Traceback" not in server.log.read_text()


def test_a_fit_that_gets_no_core_is_done_in_the_service(tmp_path, new_gallery):
    faces = np.random.default_rng(0).standard_normal((300, 64))
    with Server(tmp_path, prefix=OWN_SESSION) as server:
        gallery = new_gallery(server, features="vectors", threshold=0.6)
        for number, face in enumerate(faces):
            gallery.enroll(str(number), face)
        assert gallery.who(faces[0]) == "0"
        checked(gallery.delete("/v1/people/0"))
        checked(gallery.post("/v1/model/reload"))
        (starved,) = server.children(FITTER)
        os.kill(starved, signal.SIGSTOP)
        assert checked(gallery.delete("/v1/people/1"))["erasure"] == "pending"
        wait_until(lambda: not gallery.model()["erasure_pending"], 60)
        assert not is_running(starved)
