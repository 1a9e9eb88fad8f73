import json
import select
import subprocess
import sys
from pathlib import Path

import cv2
import httpx
import numpy as np

from devtools.server import checked, free_port, is_listening, wait_until
from tests.helpers import camera_frame, face

EXAMPLES = Path(__file__).parents[1] / "examples"


def door_loop(server, door, visitors, folder, url=None):
    """What the example prints, less its advice, as each visitor comes before the camera."""
    video = cv2.VideoWriter(str(folder / "door.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for visitor in visitors:
        for frame in [camera_frame(None)] * 60 + [visitor] * 60:
            video.write(cv2.cvtColor(np.asarray(frame), cv2.COLOR_RGB2BGR))
    video.release()
    environment = server.environment | {"KCNRC_URL": url or server.url, "KCNRC_KEY": door.issued["key"]}
    command = [sys.executable, EXAMPLES / "door_loop.py", folder / "door.avi"]
    lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    return [line.partition(":")[0] for line in lines if "no_face" not in line]


def test_the_receiver_takes_signed_events_alone(server, vectors):
    url = f"http://127.0.0.1:{(port := free_port())}/"
    webhook = checked(server.api.post("/v1/webhooks", json={"url": url, "galleries": [vectors.gallery]}))
    command, environment = (
        [sys.executable, EXAMPLES / "webhook_receiver.py", str(port)],
        {"WEBHOOK_SECRET": webhook["secret"]},
    )
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as receiver:
        try:
            wait_until(lambda: is_listening(port))
            assert httpx.post(url, json={"data": {}}).status_code == 401
            vectors.enroll("a", face(1))
            wait_until(lambda: select.select([receiver.stdout], [], [], 0)[0])
            assert json.loads(receiver.stdout.readline())["person_id"] == "a"
        finally:
            server.api.delete(f"/v1/webhooks/{webhook['id']}")
            receiver.terminate()
