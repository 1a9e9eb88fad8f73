"""`make demo`: a scratch service, ten people enrolled, its answers to them and to strangers, and a door on video."""

import os
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from devtools.controllers import Controller
from devtools.faces import packaged_orl
from devtools.server import Server, checked, wait_until
from devtools.video import HttpCamera, shown

ENROLLED_PEOPLE, STAY_S = 10, 2
TRIED = (2, 5, 8)  # Of each person's ten photos. The others are enrolled.


def main() -> None:
    people = packaged_orl()
    enrolled = list(people)[:ENROLLED_PEOPLE]
    models_dir = os.environ.get("KCNRC_MODELS_DIR", "models")
    offline = os.environ.get("KCNRC_OFFLINE", "false")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), models_dir=models_dir, offline=offline) as server,
    ):
        for name in enrolled:
            server.api.enroll(name, *(photo for number, photo in enumerate(people[name], 1) if number not in TRIED))
        model = server.api.model()
        print("Faces: the ORL set, by AT&T Laboratories Cambridge.")
        print(
            "Enrolled {people} people, {faces} faces; features {features}; threshold {threshold:.2f}.\n".format(**model)
        )
        print(f"{'photo':8}{'who':10}{'decision':13}{'as':6}score")
        tally: Counter[tuple[str, str]] = Counter()
        for name, photos in people.items():
            kind = "genuine" if name in enrolled else "stranger"
            for number in TRIED:
                answer = server.api.identify(photos[number - 1])
                named = answer["person"]["id"] if answer["person"] else ""
                tally[kind, "matched" if named == name else "matched someone else" if named else "refused"] += 1
                print(f"{f'{name}/{number}':8}{kind:10}{answer['decision']:13}{named:6}{answer['score'] or 0:.2f}")
        print()
        for (kind, outcome), count in sorted(tally.items()):
            print(f"{kind} attempts {outcome}: {count}")
        door_on_video(server, {name: people[name] for name in (enrolled[1], list(people)[-1], enrolled[3])})


def door_on_video(server: Server, queue: dict[str, list[bytes]]) -> None:
    """A simulated camera and lock. ORL's photos are grey, so this door has liveness off."""
    print(f"\nA camera shows {', '.join(queue)} in turn, made from their first photos. The second is a stranger.")
    with HttpCamera(shown([], 1)) as camera, Controller() as lock:
        door = {"id": "front", "liveness": "off", "camera": {"url": camera.url()}}
        checked(server.api.post("/v1/doors", json=door | {"unlock": {"type": "http", "url": lock.url}}))
        wait_until(lambda: server.api.get("/v1/doors/front").json()["camera_status"]["state"] == "live")
        for photos in queue.values():
            camera.show(walking_up(photos[0]))
            time.sleep(STAY_S)
        for event in reversed(server.api.get("/v1/events?door=front&type=identify").json()["items"]):
            print(f"The door decided: {event['decision']} {event['person_id'] or ''}")
        for call in lock.calls:
            print(f"The lock was called: {call.body.decode()}")


def walking_up(photo: bytes) -> Iterator[np.ndarray]:
    face = cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR)
    for step, frame in enumerate(shown([], STAY_S)):
        nearer = cv2.resize(face, None, fx=1.5 + step / 100, fy=1.5 + step / 100, interpolation=cv2.INTER_CUBIC)
        frame[100 : 100 + nearer.shape[0], 240 : 240 + nearer.shape[1]] = nearer
        yield frame


if __name__ == "__main__":
    main()
