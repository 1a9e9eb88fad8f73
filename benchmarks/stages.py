"""Where an identify's time goes on one core, beside each stage's floor: the bare library call or disk write."""

import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.scale import fill, opened
from devtools.faces import FACE_SETS
from kcnrc.calibration.verdicts import judge
from kcnrc.store import events, galleries, keys
from kcnrc.store.events import EventRow
from kcnrc.vision.decode import Picture


def milliseconds(work) -> float:
    times = []
    for _ in range(100):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times)) * 1e3


def measure(folder: Path) -> None:
    fill(folder, 1000, "sface")
    service, data = opened(folder), next((FACE_SETS / "webcam").glob("*/*")).read_bytes()
    with service.database.write() as connection:
        row = galleries.find(connection, "default")
        keys.add(connection, "key", name="door", role="door")
    pipeline, matcher, picture = (
        service.features.pipeline(row),
        service.models.live(row).ready(row).matcher,
        Picture(data),
    )
    face, detector = pipeline.look(picture).face, pipeline.detector
    vector, views, frame, aligned = (
        face.vector(),
        *(np.ones(s, np.uint8) for s in ((4, 128, 96, 3), (1, 256, 320, 3), (1, 112, 112, 3))),
    )
    log = os.open(folder / "floor", os.O_WRONLY | os.O_CREAT)

    def check_key():
        with service.database.read() as connection:
            keys.authenticate(connection, keys.digest_of("key"), None)

    def record():
        with service.database.write() as connection:
            events.add(connection, [EventRow("identify")])

    stages = {
        "key and revision": (check_key, None),
        "decode": (lambda: Picture(data).pixels(), lambda: cv2.imdecode(np.frombuffer(data, np.uint8), 1)),
        "detect": (
            lambda: detector.search(picture, detector.scans(picture.size)[0], np.array([0, 0, *picture.size])),
            lambda: detector._search(frame),
        ),
        "landmarks": (lambda: pipeline.confirm(picture, face.in_picture), lambda: detector._inspect(views)),
        "quality": (face.quality, None),
        "embed": (lambda: pipeline.embedder(face.crop, face.in_crop), lambda: pipeline.embedder._network(aligned)),
        "KCNRC": (lambda: judge(matcher, vector[None], 0.4), lambda: matcher.dictionary.atoms @ vector),
        "event": (
            record,
            lambda: (os.pwrite(log, b"x" * 4096, 0), os.fdatasync(log)),
        ),
    }
    print("Stage, ms (floor):")
    for name, (stage, floor) in stages.items():
        print(f"  {name:18}{milliseconds(stage):5.2f}", f"({milliseconds(floor):.2f})" if floor else "")
    os.close(log)
    service.database.close()


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch))
