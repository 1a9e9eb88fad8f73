"""Workers give the same answers as the service's own process, and a dead or frozen one loses nothing."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from devtools.server import ADMIN_KEY, Server, checked, is_running, wait_until
from kcnrc.plumbing.cpu import usable_cores
from kcnrc.plumbing.workers import Workers
from tests.conftest import needs
from tests.helpers import assert_problem

FACES = np.random.default_rng(0).standard_normal((302, 64))
REPLACED = "A worker process is replaced"


def has_worked(pid):
    """Whether it has sent crops."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["wchar"]) > 10**6


def filled(gallery):
    """With too many faces to be fitted before each decision, and a model that is one face behind."""
    for number in range(30):
        gallery.enroll(str(number), *FACES[number] + 0.3 * FACES[10 * number : 10 * number + 10], allow_lookalike=True)
    checked(gallery.post("/v1/model/reload"))
    gallery.enroll("last", FACES[301])
    checked(gallery.post("/v1/model/reload"))
    return gallery


@pytest.mark.slow
def test_pictures_are_read_alike_by_workers_that_die_and_freeze(tmp_path, weights, webcam, a_print, new_key):
    needs(usable_cores() > 1 and Path("/proc/self/io").exists(), "Linux with two cores")
    (name, printed), others = a_print, [one for one in webcam if one != a_print[0]]
    with (
        Server(tmp_path, models_dir=weights, failed_attempts_per_minute=10**6, workers=3) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        for person in (name, others[0]):
            server.api.enroll(person, *webcam[person][:3])
        door = new_key(server.api, "door")
        checked(server.api.patch(f"/v1/doors/{door.issued['door']}", json={"snapshot_days": 1}))
        frames = [webcam[name][3], webcam[others[0]][3], webcam[others[1]][3], printed] * 8
        expected = [name, others[0], "unknown", "not_live"] * 8

        def all_are_at_work(without=frozenset()):
            assert list(pool.map(door.who, frames)) == expected
            workers = server.workers()
            return len(workers) == 3 and workers.isdisjoint(without) and all(map(has_worked, workers)) and workers

        assert list(map(door.who, frames)) == expected
        assert not server.workers()
        first = wait_until(all_are_at_work, 90)
        assert all(ADMIN_KEY.encode() not in Path(f"/proc/{pid}/environ").read_bytes() for pid in first)
        late = new_key(server.api, "door")  # Its snapshots can only come from crops that workers sent.
        checked(server.api.patch(f"/v1/doors/{late.issued['door']}", json={"snapshot_days": 1}))
        refusals = [pool.submit(late.identify, printed) for _ in range(4)]
        assert all(server.api.get(f"/v1/events/{one.result()['event_id']}/snapshot").is_success for one in refusals)
        cut = [pool.submit(door.send_faces, "/v1/identify", [printed.read_bytes()[:4000]]) for _ in range(8)]
        for one in cut:
            assert_problem(one.result(), 422, "unreadable_image")
        enrolled = pool.map(lambda person: server.api.enroll(person, webcam[person][0]), others[2:8])
        assert all(
            server.api.get(f"/v1/people/{one['person_id']}/faces/{one['faces'][0]['id']}/image").is_success
            for one in enrolled
        )

        dead, frozen, _ = first = wait_until(all_are_at_work, 90)
        os.kill(dead, signal.SIGKILL)
        os.kill(frozen, signal.SIGSTOP)
        second = wait_until(partial(all_are_at_work, without={dead, frozen}), 90)
        server.stop(kill=True)
        wait_until(lambda: not any(map(is_running, first | second)))
    assert "Traceback" not in server.log.read_text()
    assert "leaked" not in server.log.read_text()


def test_a_worker_fits_alike_is_replaced_and_ends_with_the_service(tmp_path, database_settings, new_gallery):
    settings = {"features": "vectors", "method": "cnrc_klfda", "threshold": 0.6}
    with Server(tmp_path / "alone", workers=0) as alone:
        here = filled(new_gallery(alone, **settings))
        expected = [here.identify(face)["candidates"] for face in FACES[:40]]
        assert not alone.workers()
    with Server(tmp_path, workers=1, **database_settings) as server:
        gallery = filled(new_gallery(server, **settings))
        (first,) = server.workers()
        assert [gallery.identify(face)["candidates"] for face in FACES[:40]] == expected

        os.kill(first, signal.SIGSTOP)
        gallery.enroll("late", FACES[300])
        with ThreadPoolExecutor() as pool:
            reloaded = pool.submit(gallery.post, "/v1/model/reload")
            assert gallery.who(FACES[300]) == "late"
            assert not reloaded.done()
            os.kill(first, signal.SIGKILL)
            assert checked(reloaded.result())["changes_since_fit"] == 0
        assert server.log.read_text().count(REPLACED) == 1

        checked(gallery.delete("/v1/people/late"))
        assert not checked(gallery.post("/v1/model/reload"))["erasure_pending"]
        assert gallery.who(FACES[300]) == "unknown"
        (second,) = server.workers()
        server.stop(kill=True)
        wait_until(lambda: not is_running(second))
    assert "Traceback" not in server.log.read_text()


@pytest.mark.slow
def test_an_erasure_is_finished_although_its_worker_is_frozen(tmp_path, new_gallery):
    with Server(tmp_path, workers=1) as server:
        gallery = filled(new_gallery(server, features="vectors", threshold=0.6))
        (frozen,) = server.workers()
        os.kill(frozen, signal.SIGSTOP)
        assert checked(gallery.delete("/v1/people/1"))["erasure"] == "pending"
        wait_until(lambda: not gallery.model()["erasure_pending"], 60)
        wait_until(lambda: not is_running(frozen))


def test_a_fit_gets_its_share_of_a_busy_host(tmp_path, new_gallery):
    with Server(tmp_path, workers=1) as server, ExitStack() as stack:
        gallery = filled(new_gallery(server, features="vectors", threshold=0.6))
        workers = server.workers()
        for _ in range(usable_cores()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        checked(gallery.delete("/v1/people/1"))
        assert not checked(gallery.post("/v1/model/reload"))["erasure_pending"]
        assert server.workers() == workers
        assert REPLACED not in server.log.read_text()


def test_a_frozen_worker_holds_up_only_its_own_job_however_large():
    with closing(Workers(2, os.getpid)) as workers, ThreadPoolExecutor(1) as pool:
        frozen = workers.long_job(os.getpid, 60)
        os.kill(frozen, signal.SIGSTOP)
        stuck = pool.submit(workers.long_job, partial(len, bytes(2**24)), 2)
        wait_until(lambda: len(workers._free()) == 1)
        assert workers.long_job(os.getpid, 60) not in (frozen, os.getpid(), None)
        assert stuck.result() is None
        wait_until(lambda: not is_running(frozen))


def test_a_quick_job_waits_for_no_start_and_no_long_job():
    quick = {"job": os.getpid, "preparation": (os.getpid,)}
    with closing(Workers(1, os.getpid)) as workers, ThreadPoolExecutor(1) as pool:
        assert workers.quick_job(**quick) is None
        worker = wait_until(lambda: workers.quick_job(**quick))
        os.kill(worker, signal.SIGSTOP)
        long = pool.submit(workers.long_job, os.getpid, 60)
        wait_until(lambda: not workers._free())
        assert workers.quick_job(**quick) is None
        os.kill(worker, signal.SIGCONT)
        assert long.result() == worker
