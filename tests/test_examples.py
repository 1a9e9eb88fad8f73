import json
import select
import subprocess
import sys
from pathlib import Path

import cv2
import httpx
import numpy as np

from devtools.server import checked, free_port, is_listening, wait_until
from tests.helpers import camera_frame, face, saved

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_door_opens_once_for_staff_and_fails_closed(server, classic, new_key, orl, tmp_path):
    classic.enroll("staff", saved(camera_frame(orl[0][0])))
    video = cv2.VideoWriter(str(tmp_path / "door.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for visitor in (None, orl[0][0], None, orl[1][0]):
        for _ in range(60):
            video.write(np.asarray(camera_frame(visitor)))
    video.release()

    def door(url):
        key = new_key(classic, "door", galleries=[classic.gallery]).issued["key"]
        command = [sys.executable, EXAMPLES / "door_loop.py", tmp_path / "door.avi"]
        output = subprocess.check_output(
            command, env=server.environment | {"KCNRC_URL": url, "KCNRC_KEY": key}, text=True
        )
        return [line for line in output.splitlines() if line != "SHUT no_face"]

    assert door(server.url) == ["OPEN staff", "SHUT unknown"]
    assert set(door(f"http://127.0.0.1:{free_port()}")) == {"SHUT unreachable"}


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
