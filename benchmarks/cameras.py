"""From camera to lock, with real RTSP: decisions, delay, CPU beside OpenCV's recipe, and memory.

`python -m benchmarks.cameras soak MINUTES` measures memory alone. The RTSP server and the publishers share the cores.
"""

import json
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path

import cv2
import numpy as np

from benchmarks import recipe
from devtools.controllers import Controller
from devtools.faces import FACE_SETS, WEIGHTS, people_of
from devtools.server import Server, checked, memory_mb, wait_until
from devtools.video import Publisher, RtspServer, shown, write_video

SIZE, STAY_S, ROUNDS, WINDOW_S = (1280, 720), 2, 3, 16
ENROLLED = ("0001", "0003", "0005", "0007", "0011", "0015")
QUEUE = ("0001", "0009", "0003", "0005", "print", "0011", "0013", "0015", "0007")  # The print shows 0001.


@contextmanager
def site(folder, cameras):
    clips, webcam = people_of(FACE_SETS / "clips"), people_of(FACE_SETS / "webcam")
    clips |= {"print": people_of(FACE_SETS / "prints")["0001"][:10], "idle": []}
    videos = {name: write_video(folder / f"{name}.mp4", shown(clips[name], STAY_S, SIZE)) for name in (*QUEUE, "idle")}
    with ExitStack() as stack:
        rtsp, lock = stack.enter_context(RtspServer(folder)), stack.enter_context(Controller())
        server = stack.enter_context(Server(folder, models_dir=WEIGHTS))
        for name in ENROLLED:
            server.api.enroll(name, *webcam[name][:2])
        publishers = {
            door: stack.enter_context(Publisher(rtsp, door, videos["idle"])) for door in map(str, range(cameras))
        }
        for door, publisher in publishers.items():
            fields = {"id": door, "camera": {"url": publisher.url}, "unlock": {"type": "http", "url": lock.url}}
            checked(server.api.post("/v1/doors", json=fields))
        wait_until(lambda: is_live(server, publishers))
        yield server, rtsp, lock, publishers, videos


def is_live(server, doors):
    return all(server.api.get(f"/v1/doors/{door}").json()["camera_status"]["state"] == "live" for door in doors)


def processes(server):
    tasks = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    return [server.process.pid, *(int(pid) for task in tasks for pid in task.read_text().split())]


def cores_used(server):
    def seconds():
        fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in processes(server))
        return sum(int(one[11]) + int(one[12]) for one in fields) / os.sysconf("SC_CLK_TCK")

    before = seconds()
    time.sleep(WINDOW_S)
    return (seconds() - before) / WINDOW_S


def opencv_cores_used(url):
    """Its best case: one thread, and only every third frame is converted."""
    cv2.setNumThreads(1)
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp"
    capture = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    recipe.embed_pixels(capture.read()[1])
    for _ in range(30):
        capture.grab()
    start, before = time.monotonic(), time.process_time()
    for number in range(15 * (WINDOW_S - 4)):
        capture.grab()
        if number % 3 == 0:
            recipe.embed_pixels(capture.retrieve()[1])
    return (time.process_time() - before) / max(time.monotonic() - start, WINDOW_S - 4)


def delay_and_cost(folder):
    with (
        site(folder, 12) as (server, _, lock, publishers, videos),
        ProcessPoolExecutor(1, get_context("spawn")) as peer,
    ):
        idle = cores_used(server) / len(publishers)
        queues = {door: list(islice(cycle(QUEUE), 3 * n, 3 * n + ROUNDS * len(QUEUE))) for n, door in enumerate("012")}
        for door, queue in queues.items():
            for name in queue:
                publishers[door].play(videos[name])
        time.sleep(STAY_S)
        busy = (cores_used(server) - idle * (len(publishers) - len(queues))) / len(queues)
        for door in queues:
            publishers[door].wait()
        time.sleep(1.5)
        delays, outcomes, sent = [], Counter(), [(call.time, json.loads(call.body)) for call in lock.calls]
        for door, queue in queues.items():
            for name, start in zip(queue, publishers[door].started_at, strict=True):
                calls = [
                    (at, body["person_id"]) for at, body in sent if body["door"] == door and 0 < at - start < STAY_S
                ]
                outcomes["enrolled" if name in ENROLLED else "other", tuple(person == name for _, person in calls)] += 1
                delays += [1000 * (at - start) for at, _ in calls]
        print(f"{len(lock.calls)} unlock calls. Visits, by kind and by whether each call named them:", dict(outcomes))
        print(
            "From a person's first frame to the call: median {:.0f} ms, 95th percentile {:.0f} ms".format(
                *np.percentile(delays, (50, 95))
            )
        )
        service, decoder = map(memory_mb, processes(server)[:2])
        print(f"Memory: the service {service:.0f} MB, a decoder {decoder:.0f} MB")

        for door in publishers:
            server.api.delete(f"/v1/doors/{door}")
        for title, ours in (("Idle", idle), ("Busy", busy)):
            for name in QUEUE * (title == "Busy"):
                publishers["0"].play(videos[name])
            theirs = peer.submit(opencv_cores_used, publishers["0"].url).result()
            print(
                f"{title}: {ours:.3f} of a core for each camera, against OpenCV's {theirs:.3f} ({ours / theirs:.2f}x)"
            )


def soak(folder, minutes):
    """One busy camera and one idle. The RTSP server is killed every minute."""
    with site(folder, 2) as (server, rtsp, lock, publishers, videos):
        for minute in range(1, minutes + 1):
            end = time.monotonic() + 60
            rtsp.stop()
            rtsp.start()
            for name in QUEUE * 3:
                publishers["0"].play(videos[name])
            time.sleep(end - time.monotonic())
            sizes = " + ".join(f"{memory_mb(pid):.0f}" for pid in processes(server))
            print(f"Minute {minute}: {sizes} MB; {len(lock.calls)} unlocks", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        soak(Path(scratch), int(sys.argv[2])) if sys.argv[1:2] == ["soak"] else delay_and_cost(Path(scratch))
