"""Starts a decoder's process, and asks it for frames."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, Field

from kcnrc.errors import Conflict
from kcnrc.plumbing.arrays import Pixels
from kcnrc.schemas.cameras import Camera

_COMMAND = sys.executable, "-P", "-m", "kcnrc.cameras.decoder"
_STARTING_S, _ANSWERING_S = 20, 4
_FIRST_FRAME_S, _STALL_S = 15, 4  # The first must wait for a key frame.
_Side = Annotated[int, Field(ge=1, le=4096)]


class VideoError(Conflict):
    def __init__(self, detail: str) -> None:
        super().__init__("camera_unavailable", detail)


class Report(BaseModel):
    """Times are `time.monotonic`, which the processes share, or seconds into a recording."""

    time: float = 0  # Of the frame.
    heard_at: float | None = None  # When any frame last came.
    changed_at: float | None = None  # When one last differed from the one before.
    frames_per_second: float | None = None
    shape: tuple[_Side, _Side, int] | None = None
    error: str | None = None


class _Decoder:
    def __init__(self, source: dict[str, Any], content: bytes = b"") -> None:
        """The address goes through the socket, as any user can read arguments. FFmpeg gets no PGPASSWORD."""
        if find_spec("av") is None:
            raise VideoError("Video needs PyAV, which needs macOS 14; use the container.")
        self._socket, theirs = socket.socketpair()
        with theirs:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
            end = theirs.fileno()
            environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
            self._process = subprocess.Popen(  # In a group of its own, as Ctrl-C is for the service.
                _COMMAND, stdin=end, stdout=end, stderr=subprocess.DEVNULL, env=environment, process_group=0
            )
        self._socket.settimeout(_STARTING_S)
        self._replies = self._socket.makefile("rb")
        with suppress(OSError):  # The first request reports it.
            self._socket.sendall(json.dumps(source).encode() + b"\n" + content)

    def _ask(self, **request: Any) -> tuple[Report, Pixels | None]:
        try:
            with suppress(BrokenPipeError):  # It may have left an error to read.
                self._socket.sendall(json.dumps(request).encode() + b"\n")
            report = Report.model_validate_json(self._replies.readline(4096))
            self._socket.settimeout(_ANSWERING_S)
            if report.error:
                raise VideoError(report.error)
            if report.shape is None:
                return report, None
            height, width, _ = report.shape
            return report, np.frombuffer(self._replies.read(height * width * 3), np.uint8).reshape(height, width, 3)
        except TimeoutError:
            raise VideoError("Its decoder hung.") from None
        except OSError, ValueError:
            raise VideoError("Its decoder crashed.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._replies.close()
        self._socket.close()


class LiveStream(_Decoder):
    def __init__(self, camera: Camera) -> None:
        super().__init__(camera.model_dump())
        self.opened_at = time.monotonic()

    def newest(self, *, only_if_moved: bool) -> tuple[Report, Pixels | None]:
        """No pixels if no new picture came within half a second."""
        report, pixels = self._ask(only_if_moved=only_if_moved)
        if report.heard_at is None:
            if time.monotonic() > self.opened_at + _FIRST_FRAME_S:
                raise VideoError(f"No whole picture came within {_FIRST_FRAME_S} s.")
        elif time.monotonic() > report.heard_at + _STALL_S:
            raise VideoError("The stream stalled, or lags behind.")
        return report, pixels


class Recording(_Decoder):
    def __init__(self, video: bytes) -> None:
        super().__init__({"bytes": len(video)}, video)

    def frame_from(self, seconds: float) -> tuple[Report, Pixels | None]:
        """The next frame at that time or later. No pixels at the end."""
        return self._ask(from_time=seconds)
