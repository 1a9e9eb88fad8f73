"""The command line and the Python client, beside plain HTTP."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.load import prepared, send
from benchmarks.scale import timed
from devtools.faces import FACE_SETS, WEIGHTS, people_of
from devtools.server import ADMIN_KEY, Server
from kcnrc import Client


def main(folder: Path) -> None:
    lfw, frame = people_of(FACE_SETS / "lfw"), next((FACE_SETS / "webcam").glob("*/*"))
    with Server(folder, models_dir=WEIGHTS) as server, Client(server.url, ADMIN_KEY) as client:

        def command(*arguments, times=1):
            environment = server.environment | {"KCNRC_URL": server.url, "KCNRC_KEY": ADMIN_KEY}
            run = [sys.executable, "-m", "kcnrc", *arguments]
            options = {"env": environment, "cwd": folder, "stdout": subprocess.DEVNULL}
            return np.median([timed(lambda: subprocess.run(run, check=False, **options)) for _ in range(times)])

        client.create_gallery("http")
        requests = [
            prepared(
                "/v1/enroll?gallery=http",
                files=[("image", one.read_bytes()) for one in photos],
                data={"person_id": name},
            )
            for name, photos in lfw.items()
        ]
        over_http = send(server.port, requests, clients=6, least_success=0.98).seconds
        client.delete_gallery("http")
        first = command("enroll", FACE_SETS / "lfw")
        faces = client.model().faces
        second = command("enroll", FACE_SETS / "lfw")
        print(
            f"Importing LFW ({faces} faces): {first:.1f} s; "
            f"plain HTTP {over_http:.1f} s ({over_http / first:.0%} of its rate)"
        )
        print(f"A second run: {second:.1f} s, {client.model().faces - faces} faces added")

        plain = send(server.port, [prepared("/v1/identify", content=frame.read_bytes())] * 100).median
        through_client = 1e3 * np.median([timed(lambda: client.identify(frame)) for _ in range(100)])
        print(f"Identify: plain HTTP {plain:.1f} ms, Client {through_client:.1f} ms")
        for arguments in (["--help"], ["identify", frame], ["keys", "list"]):
            print(f"kcnrc {arguments[0]}: {command(*arguments, times=3):.2f} s")
        print(f"kcnrc backup: {command('backup', 'backup.db'):.1f} s")
