"""Cameras without hardware: videos made from photos, an RTSP server with a publisher, and an HTTP camera."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self
from urllib.request import parse_http_list, parse_keqv_list

import av
import cv2
import numpy as np

from devtools.server import free_port, is_listening, wait_until

RATE = 15
USER, PASSWORD = "viewer", "lens-cap-9f3a"
MEDIAMTX = shutil.which("mediamtx", path=f"{Path(__file__).parents[1] / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
_rng = np.random.default_rng(0)


def shown(photos: Sequence[Path], seconds: float, size: tuple[int, int] = (640, 480)) -> Iterator[np.ndarray]:
    """BGR frames of a clip at about its own speed, forwards and then backwards. With no photos, an empty hall."""
    width, height = size
    hall = cv2.resize(np.random.default_rng(1).integers(70, 150, (6, 8, 3), np.uint8), size)
    there_and_back = [*photos, *photos[-2:0:-1]]
    for number in range(round(seconds * RATE)):
        frame = hall.copy()
        if photos:
            photo = cv2.imread(str(there_and_back[number // 2 % len(there_and_back)]))
            photo = cv2.resize(photo, (min(photo.shape[1] * height // photo.shape[0], width), height))
            left = (width - photo.shape[1]) // 2
            frame[:, left : left + photo.shape[1]] = photo
        yield cv2.add(frame, _rng.integers(0, 4, (height, width, 1), np.uint8).repeat(3, axis=2))  # A sensor's noise.


def write_video(path: Path, frames: Iterable[np.ndarray], codec: str = "libx264") -> Path:
    """As a camera encodes: no B-frames, and a key frame each second."""
    options = {
        "preset": "veryfast",
        "tune": "zerolatency",
        "g": str(RATE),
        "b": "2M",
        f"{codec[3:]}-params": "scenecut=0",
    }
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, RATE, options=options)
        for number, pixels in enumerate(frames):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode())
    return path


class RtspServer:
    """mediamtx on loopback, which needs the password for reading."""

    def __init__(self, folder: Path, authentication: str = "basic", certificate: Path | None = None) -> None:
        self.tls_port = free_port()
        self.port = free_port()
        self._config = folder / f"mediamtx-{self.port}.yml"
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ]
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "rtspAuthMethods": [authentication],
            "authInternalUsers": users,
            "logLevel": "error",
            "paths": {"all_others": {}},
        }
        if certificate:
            settings |= dict.fromkeys(("rtspServerKey", "rtspServerCert"), str(certificate))
            settings |= {"rtspEncryption": "optional", "rtspsAddress": f"127.0.0.1:{self.tls_port}"}
        self._config.write_text(json.dumps(settings))

    def url(self, name: str, password: str = PASSWORD) -> str:
        return f"rtsp://{USER}:{password}@127.0.0.1:{self.port}/{name}"

    def start(self) -> None:
        self.process = subprocess.Popen([MEDIAMTX, self._config], stdout=subprocess.DEVNULL)
        wait_until(lambda: is_listening(self.port))

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Publisher(threading.Thread):
    """Sends `idle` in a loop in real time, and reconnects. Videos to `play` must be encoded alike."""

    def __init__(self, server: RtspServer, name: str, idle: Path) -> None:
        super().__init__(daemon=True)
        self.url, self.idle, self._target = server.url(name), idle, f"rtsp://127.0.0.1:{server.port}/{name}"
        self.started_at: list[float] = []  # When each played video's first frame was sent.
        self._queue: list[Path] = []
        self._stopping = threading.Event()

    def play(self, video: Path) -> None:
        self._queue.append(video)

    def wait(self) -> None:
        wait_until(lambda: not self._queue, 600)

    def run(self) -> None:
        while not self._stopping.wait(0.1):
            with suppress(av.FFmpegError):
                self._publish()

    def _publish(self) -> None:
        with av.open(self.idle) as template, av.open(self._target, "w", "rtsp", {"rtsp_transport": "tcp"}) as out:
            stream, start, number = out.add_stream_from_template(template.streams.video[0]), None, 0
            while True:
                queued = self._queue[:1]
                with av.open(queued[0] if queued else self.idle) as video:
                    for index, packet in enumerate(one for one in video.demux(video=0) if one.size):
                        start = start or time.monotonic()
                        if self._stopping.wait(start + number / RATE - time.monotonic()):
                            return
                        if queued and not index:
                            self.started_at.append(time.monotonic())
                        packet.stream, packet.time_base = stream, Fraction(1, RATE)
                        packet.pts = packet.dts = number
                        packet.duration, number = 1, number + 1
                        out.mux(packet)
                del self._queue[: len(queued)]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self.join()


class HttpCamera(ThreadingHTTPServer):
    """Shows `frames` in a loop: as MJPEG at /video, and a JPEG a request at /snapshot."""

    daemon_threads = True

    def __init__(self, frames: Iterable[np.ndarray], authentication: str = "digest") -> None:
        super().__init__(("127.0.0.1", 0), _CameraHandler)
        self.authentication, self.is_open, self.paths = authentication, True, set()
        self.show(frames)

    def show(self, frames: Iterable[np.ndarray]) -> None:
        self._showing = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in frames], time.monotonic()

    def jpeg(self) -> bytes:
        jpegs, since = self._showing
        return jpegs[int((time.monotonic() - since) * RATE) % len(jpegs)]

    def url(self, path: str = "video", password: str = PASSWORD) -> str:
        return f"http://{USER}:{password}@127.0.0.1:{self.server_port}/{path}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.is_open = False
        self.shutdown()
        self.server_close()


class _CameraHandler(BaseHTTPRequestHandler):
    server: HttpCamera

    def do_GET(self) -> None:
        self.server.paths.add(self.path)
        with suppress(OSError):
            if not self._is_authenticated():
                challenge = f'{self.server.authentication.title()} realm="camera", nonce="n1", qop="auth"'
                self._head(401, {"WWW-Authenticate": challenge})
            elif self.path == "/moved":
                self._head(302, {"Location": "/snapshot"})
            elif self.path.startswith("/video"):
                self._head(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"})
                while self.server.is_open:
                    jpeg = self.server.jpeg()
                    length = b"" if self.path == "/video-without-lengths" else b"Content-Length: %d\r\n" % len(jpeg)
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n%s\r\n%s\r\n" % (length, jpeg))
                    time.sleep(1 / RATE)
            else:
                self._head(200, {})
                self.wfile.write(self.server.jpeg() if self.path == "/snapshot" else b"<html>Sign in</html>")

    def _is_authenticated(self) -> bool:
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != self.server.authentication:
            return False
        if scheme == "Basic":
            return base64.b64decode(value).decode() == f"{USER}:{PASSWORD}"
        sent = parse_keqv_list(parse_http_list(value))
        parts = _md5(USER, "camera", PASSWORD), "n1", sent["nc"], sent["cnonce"], "auth", _md5("GET", self.path)
        return sent["response"] == _md5(*parts)

    def _head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def _md5(*parts: str) -> str:
    return hashlib.md5(":".join(parts).encode()).hexdigest()
