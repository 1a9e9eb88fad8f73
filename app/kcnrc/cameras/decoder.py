"""The process that decodes one camera or recording, so that a hang or a crash in FFmpeg harms nothing else.

It reads a line of JSON with its source, and then one line for each request. Each reply is a line of JSON, followed by
RGB pixels if it has a `shape`.
"""

import json
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from kcnrc.cameras import sources
from kcnrc.cameras.sources import Shot, SourceError
from kcnrc.plumbing.arrays import Pixels

_LONGEST_SIDE_PX = 1920
_LONGEST_WAIT_S = 0.5
_SAMPLES_ACROSS = 160
_MOVED_LEVELS, _MOVED_SHARE = 16, 0.002  # The smallest face that is judged by default covers 0.005 of a frame.
_reformatter = VideoReformatter()


class Newest:
    """Keeps reading a camera, and holds only its newest frame."""

    def __init__(self, shots: Iterator[Shot]) -> None:
        self._arrived = threading.Condition()
        self._unseen: tuple[Shot, float] | None = None
        self._error: Exception | None = None
        self._times: deque[float] = deque(maxlen=30)
        self._last_seen = self._last_sent = np.zeros(0, np.int16)
        self._changed_at: float | None = None
        threading.Thread(target=self._read, args=(shots,), name="stream", daemon=True).start()

    def next(self, *, only_if_moved: bool) -> tuple[dict[str, Any], av.VideoFrame | None]:
        """Waits a little for a new picture. A repeat of the last one is never new."""
        deadline, frame, taken_at = time.monotonic() + _LONGEST_WAIT_S, None, 0.0
        while frame is None and (found := self._wait(deadline)):
            candidate, taken_at = found[0](), found[1]
            sample = _brightness_sample(candidate)
            if not np.array_equal(sample, self._last_seen):
                self._changed_at = taken_at if self._last_seen.size else None
                self._last_seen = sample
                if not only_if_moved or _has_moved(sample, self._last_sent):
                    frame, self._last_sent = candidate, sample
        with self._arrived:
            times = list(self._times)
        rate = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 2 else None
        report = {"time": taken_at, "heard_at": times[-1] if times else None, "changed_at": self._changed_at}
        return report | {"frames_per_second": rate}, frame

    def _wait(self, deadline: float) -> tuple[Shot, float] | None:
        with self._arrived:
            if time.monotonic() > deadline:
                return None
            self._arrived.wait_for(lambda: self._unseen or self._error, deadline - time.monotonic())
            if self._error:
                raise self._error
            found, self._unseen = self._unseen, None
            return found

    def _read(self, shots: Iterator[Shot]) -> None:
        try:
            for shot in shots:
                with self._arrived:
                    self._times.append(time.monotonic())
                    self._unseen = shot, self._times[-1]
                    self._arrived.notify()
            raise SourceError("The stream ended.")
        except Exception as error:
            with self._arrived:
                self._error = error
                self._arrived.notify()


def _brightness_sample(frame: av.VideoFrame) -> np.ndarray[Any, Any]:
    plane, step = frame.planes[0], max(frame.width // _SAMPLES_ACROSS, 1)
    rows = np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size).reshape(plane.height, -1)
    return rows[::step, : plane.width : step].astype(np.int16)


def _has_moved(sample: np.ndarray[Any, Any], before: np.ndarray[Any, Any]) -> bool:
    return sample.shape != before.shape or bool((np.abs(sample - before) > _MOVED_LEVELS).mean() > _MOVED_SHARE)


def _rgb(frame: av.VideoFrame) -> Pixels:
    scale = min(_LONGEST_SIDE_PX / max(frame.width, frame.height), 1)
    width, height = (max(round(side * scale), 1) for side in (frame.width, frame.height))
    pixels = _reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)  # Phones record sideways.


def _reply(report: dict[str, Any], frame: av.VideoFrame | None = None) -> None:
    pixels = _rgb(frame) if frame else None
    sys.stdout.buffer.write(json.dumps(report | {"shape": None if pixels is None else pixels.shape}).encode() + b"\n")
    if pixels is not None:
        sys.stdout.buffer.write(pixels.data)
    sys.stdout.buffer.flush()


def _serve() -> None:
    source, requests = json.loads(sys.stdin.buffer.readline()), map(json.loads, sys.stdin.buffer)
    if "url" in source:
        newest = Newest(sources.live(**source))
        for request in requests:
            _reply(*newest.next(**request))
        return
    frames = sources.recorded(sys.stdin.buffer.read(source["bytes"]))
    for request in requests:
        seconds, frame = next(((at, one) for at, one in frames if at >= request["from_time"]), (0, None))
        _reply({"time": seconds}, frame)


def main() -> None:
    try:
        _serve()
    except SourceError as error:
        _reply({"error": str(error)})
    except av.ExitError, av.TimeoutError:
        _reply({"error": "It did not answer in time."})
    except av.FFmpegError as error:  # Its whole message would hold the address.
        _reply({"error": f"{error.strerror}."})
    except Exception as error:
        _reply({"error": f"Decoding failed with {type(error).__name__}."})
    finally:
        os._exit(0)  # The reading thread may be stuck in FFmpeg.


if __name__ == "__main__":
    main()
