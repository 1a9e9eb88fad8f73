"""A real `kcnrc serve` process on loopback, and short ways to call it."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import httpx

ADMIN_KEY = "scratch-admin-key-0123456789abcdef"


def free_port() -> int:
    """A closed connection is left on it, so that for a minute the kernel gives it to nobody who asks for any port."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def is_running(pid: int) -> bool:
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], Any], seconds: float = 30) -> Any:
    """Asks less and less often, as asking takes a core from the work that is awaited."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still not so after {seconds} s")
        time.sleep(pause := min(1.2 * pause, 0.1))
    return outcome


def environment(folder: Path, **settings: object) -> dict[str, str]:
    """Offline, with no weights unless `models_dir` names some, and untouched by the caller's own settings."""
    defaults = {"data_dir": folder / "data", "models_dir": folder / "models", "offline": True, "admin_key": ADMIN_KEY}
    own = {f"KCNRC_{name.upper()}": str(value) for name, value in (defaults | settings).items() if value is not None}
    return {name: value for name, value in os.environ.items() if not name.startswith("KCNRC_")} | own


class Api(httpx.Client):
    def __init__(self, url: str, key: str = ADMIN_KEY, gallery: str | None = None) -> None:
        self.url, self.gallery = url, gallery
        super().__init__(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"},
            params={"gallery": gallery} if gallery else None,
            timeout=120,
            verify=False,  # Plain HTTP; loading certificates would only cost time.
            trust_env=False,
        )

    def send_faces(self, route: str, faces: Sequence[Any], **fields: Any) -> httpx.Response:
        """Each face is an image's bytes or path, or a vector."""
        if not isinstance(faces[0], bytes | Path):
            return self.post(route, json={"vectors": [[float(x) for x in vector] for vector in faces], **fields})
        files = [("image", face.read_bytes() if isinstance(face, Path) else face) for face in faces]
        return self.post(route, files=files, data=fields)

    def enroll(self, person_id: str, *faces: Any, **fields: Any) -> dict[str, Any]:
        return checked(self.send_faces("/v1/enroll", faces, person_id=person_id, **fields))

    def identify(self, *faces: Any) -> dict[str, Any]:
        return checked(self.send_faces("/v1/identify", faces))

    def verify(self, person_id: str, *faces: Any) -> dict[str, Any]:
        return checked(self.send_faces("/v1/verify", faces, person_id=person_id))

    def who(self, *faces: Any) -> str:
        """The matched id, or else the decision."""
        answer = self.identify(*faces)
        return answer["person"]["id"] if answer["decision"] == "match" else answer["decision"]

    def model(self) -> dict[str, Any]:
        return checked(self.get("/v1/model"))


def checked(response: httpx.Response) -> Any:
    if not response.is_success:
        raise RuntimeError(f"{response.status_code}: {response.text}")
    return response.json()


class Server:
    def __init__(self, folder: Path, *, prefix: Sequence[str] = (), arguments: Sequence[str] = (), **settings: object):
        """`prefix` goes before the command, as `taskset` would."""
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir, self.log = folder / "data", folder / f"{self.port}.log"
        self.environment = environment(folder, **settings)
        self._command = [*prefix, sys.executable, "-m", "kcnrc", "serve", "--port", str(self.port), *arguments]
        self.api = Api(self.url)

    def launch(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._command, env=self.environment, stdout=log, stderr=log)

    def start(self) -> None:
        self.launch()
        wait_until(self._listening, seconds=120)

    def stop(self, *, kill: bool = False) -> None:
        self.process.kill() if kill else self.process.terminate()
        self.process.wait(60)

    def restart(self, *, kill: bool = False) -> None:
        self.stop(kill=kill)
        self.start()

    def children(self, command: str = "kcnrc") -> set[int]:
        found = subprocess.run(["pgrep", "-P", str(self.process.pid), "-f", command], capture_output=True)
        return set(map(int, found.stdout.split()))

    def workers(self) -> set[int]:
        return self.children("multiprocessing.spawn")

    def _listening(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(f"The service stopped:\n{self.log.read_text()}")
        return is_listening(self.port)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.api.close()
        self.stop()


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024
