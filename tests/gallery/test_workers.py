"""Overlapping requests are read in worker processes, with the same answers."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devtools.server import Server, checked, is_running, wait_until
from kcnrc.plumbing.cpu import usable_cores
from tests.conftest import needs
from tests.helpers import assert_problem


def workers_of(server):
    return server.children("gallery.workers")


def has_worked(pid):
    """Whether it has written more than its greeting."""
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["wchar"]) > 10**6


def test_workers_answer_alike_are_replaced_and_end_with_the_service(tmp_path, weights, webcam, a_print, new_key):
    needs(usable_cores() > 1 and Path("/proc/self/io").exists(), "Linux with two cores")
    (name, printed), others = a_print, [one for one in webcam if one != a_print[0]]
    with (
        Server(tmp_path, models_dir=weights, failed_attempts_per_minute=10**6) as server,
        ThreadPoolExecutor(8) as pool,
    ):
        for person in (name, others[0]):
            server.api.enroll(person, *webcam[person][:3])
        door = new_key(server.api, "door")
        checked(server.api.patch(f"/v1/doors/{door.issued['door']}", json={"snapshot_days": 1}))
        frames = [webcam[name][3], webcam[others[0]][3], webcam[others[1]][3], printed] * 8
        expected = [name, others[0], "unknown", "not_live"] * 8

        def all_are_at_work():
            assert list(pool.map(door.who, frames)) == expected
            workers = workers_of(server)
            return len(workers) > 1 and all(map(has_worked, workers)) and workers

        assert list(map(door.who, frames)) == expected
        assert not workers_of(server)
        first = wait_until(all_are_at_work, 90)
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

        for pid in first:
            os.kill(pid, signal.SIGKILL)
        second = wait_until(all_are_at_work, 90)
        assert second.isdisjoint(first)
        server.stop(kill=True)
        wait_until(lambda: not any(map(is_running, second)))
    assert "Traceback" not in server.log.read_text()
