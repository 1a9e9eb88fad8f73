"""A door: one burst of frames for each approach, and a relay that opens only on `match`.

KCNRC_KEY=<a door key> python door_loop.py 0    # a camera's number, a stream's URL or a video file
"""

import sys
from collections.abc import Iterator
from itertools import islice

import cv2

from kcnrc import Client, KcnrcError

BURST = 3
EVERY_NTH_FRAME = 3  # Frames a tenth of a second apart differ enough to help each other.
STILL_FRAMES = 5  # An approach is over after this many without movement.
MOVED_SHARE = 0.02
TRIES_AN_APPROACH = 3  # While there is nothing fit to judge; these cost none of the false-accept budget.


def pulse_relay(person_id: str) -> None:
    """Replace this with your GPIO or controller call. The lock must be shut when it has no signal."""
    print(f"OPEN {person_id}", flush=True)


def frames_from(source: str) -> Iterator[tuple[bytes, bool]]:
    """Each frame as JPEG, and whether anything moved since the one before."""
    camera, before = cv2.VideoCapture(int(source) if source.isdigit() else source), None
    if not camera.isOpened():
        sys.exit(f"Cannot open the camera {source}")
    while all(camera.grab() for _ in range(EVERY_NTH_FRAME)):
        frame = camera.retrieve()[1]
        small = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), (64, 48), interpolation=cv2.INTER_AREA)
        moved = before is not None and (cv2.absdiff(small, before) > 20).mean() > MOVED_SHARE
        before = small
        yield cv2.imencode(".jpg", frame)[1].tobytes(), moved


def handle_approach(client: Client, frames: Iterator[tuple[bytes, bool]]) -> None:
    for _ in range(TRIES_AN_APPROACH):
        try:
            answer = client.identify(*(jpeg for jpeg, _ in islice(frames, BURST)))
        except KcnrcError as error:  # No answer is a refusal.
            print(f"SHUT {error.code}", flush=True)
            return
        if answer.decision == "match":
            pulse_relay(answer.person.id)
            return
        print(f"SHUT {answer.decision}: {answer.detail}", flush=True)
        # `not_live` ends the approach too: each further try would be another chance for a print.
        if answer.decision not in ("no_face", "low_quality"):
            return


def wait_until_still(frames: Iterator[tuple[bytes, bool]]) -> None:
    still = 0
    for _, moved in frames:
        still = 0 if moved else still + 1
        if still == STILL_FRAMES:
            return


def main(source: str) -> None:
    frames = frames_from(source)
    with Client(timeout=2, retries=0) as client:
        for _, moved in frames:
            if moved:
                handle_approach(client, frames)
                wait_until_still(frames)


if __name__ == "__main__":
    main(sys.argv[1])
