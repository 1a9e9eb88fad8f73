import json
import select
import subprocess
import sys
from pathlib import Path

import httpx

from devtools.server import checked, free_port, is_listening, wait_until
from tests.helpers import face

EXAMPLES = Path(__file__).parents[1] / "examples"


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
