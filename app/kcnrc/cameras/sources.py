"""Reads RTSP, MJPEG, still pictures and recordings. Runs only in the decoder's process."""

import io
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import av
from av.container import InputContainer

from kcnrc import limits
from kcnrc.cameras.lag import Lag

Shot = Callable[[], av.VideoFrame]  # A JPEG is decoded only if it is looked at.
TIMEOUT_S = 5
_STILL_EVERY_S = 0.15
_LEAST_WAIT_S = 0.003  # A packet that is in a buffer comes sooner.
_DECODING = {"max_pixels": str(limits.VIDEO_PIXELS), "threads": "1"}  # Each further thread would hold back a frame.
_RECORDING_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,h264,hevc,mjpeg,jpeg_pipe,mpjpeg"  # None opens other files.


class SourceError(Exception):
    """Its message is shown to users, so it never holds an address."""


def live(url: str, verify_tls: bool) -> Iterator[Shot]:
    return _over_rtsp(url, verify_tls) if url.startswith("rtsp") else _over_http(url, verify_tls)


def recorded(video: bytes) -> Iterator[tuple[float, av.VideoFrame]]:
    """Each frame, with its time in the recording."""
    too_long = SourceError(f"It is longer than {limits.RECORDING_S // 60} minutes; cut it.")
    options = {"format_whitelist": _RECORDING_FORMATS, "protocol_whitelist": "none"}
    with av.open(io.BytesIO(video), "r", options=options | _DECODING) as container:
        if (container.duration or 0) > limits.RECORDING_S * av.time_base:
            raise too_long
        start: float | None = None
        for number, frame in enumerate(_frames(container)):
            seconds = number / 25 if frame.time is None else frame.time
            start = seconds if start is None else start
            if seconds - start > limits.RECORDING_S or number > 120 * limits.RECORDING_S:
                raise too_long
            yield seconds - start, frame


def _over_rtsp(url: str, verify_tls: bool) -> Iterator[Shot]:
    options = {
        "rtsp_transport": "tcp",
        "protocol_whitelist": "rtsp,rtsps,tcp,tls,rtp",
        "allowed_media_types": "video",
        "tls_verify": str(int(verify_tls)),
        "analyzeduration": "100000",
        "fpsprobesize": "0",
    }
    with av.open(url, format="rtsp", options=options | _DECODING, timeout=(2 * TIMEOUT_S, TIMEOUT_S)) as container:
        lag, was_awaited = Lag(), True

        def timed(packets: Iterator[Any]) -> Iterator[Any]:
            nonlocal was_awaited
            wanted_at = time.monotonic()
            for packet in packets:
                was_awaited = time.monotonic() > wanted_at + _LEAST_WAIT_S
                yield packet
                wanted_at = time.monotonic()

        for frame in _frames(container, timed):
            if frame.time is None or lag.is_fresh(frame.time, time.monotonic(), was_awaited=was_awaited):
                yield partial(_itself, frame)


def _over_http(url: str, verify_tls: bool) -> Iterator[Shot]:
    """httpx fetches, because FFmpeg would follow redirects to any address."""
    import httpx  # RTSP's processes are smaller without it.

    from kcnrc.plumbing.passwords import auth_for

    address = httpx.URL(url)
    try:
        with httpx.Client(
            verify=verify_tls and address.scheme == "https", timeout=TIMEOUT_S, trust_env=False
        ) as client:
            while True:
                started = time.monotonic()
                with client.stream("GET", address.copy_with(userinfo=b"")) as reply:
                    is_challenge = reply.status_code == httpx.codes.UNAUTHORIZED and address.userinfo
                    if is_challenge and not client.auth and (auth := auth_for(reply, address)):
                        client.auth = auth
                        continue
                    if not reply.is_success:
                        raise SourceError(
                            f"It answered HTTP {reply.status_code} {httpx.codes.get_reason_phrase(reply.status_code)}."
                        )
                    body = _Body(reply.iter_bytes())
                    if reply.headers.get("content-type", "").lower().startswith("multipart/"):
                        with av.open(body, "r", format="mpjpeg", options={"analyzeduration": "1"} | _DECODING) as parts:
                            for part in parts.demux(video=0):
                                if part.size:
                                    body.allowance = limits.CAMERA_JPEG_BYTES
                                    yield partial(_decoded_jpeg, bytes(part))
                        return
                    yield partial(_decoded_jpeg, body.readall())
                time.sleep(max(started + _STILL_EVERY_S - time.monotonic(), 0))
    except httpx.HTTPError as error:
        cause = "its certificate is not trusted" if "CERTIFICATE" in str(error) else type(error).__name__
        raise SourceError(f"The connection failed: {cause}.") from None


class _Body(io.RawIOBase):
    """A reply as a file, which ends in an error once it has given its allowance of bytes."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest, self.allowance = chunks, b"", limits.CAMERA_JPEG_BYTES

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        self._rest = self._rest or next(self._chunks, b"")
        part, self._rest = self._rest[:size], self._rest[size:]
        self.allowance -= len(part)
        if self.allowance < 0:
            raise SourceError(f"It sent a picture of over {limits.CAMERA_JPEG_BYTES // 2**20} MiB.")
        return part


def _frames(
    container: InputContainer, through: Callable[[Iterator[Any]], Iterator[Any]] = iter
) -> Iterator[av.VideoFrame]:
    if not container.streams.video:
        raise SourceError("It holds no video.")
    stream, is_whole = container.streams.video[0], False
    stream.codec_context.options, stream.codec_context.thread_count = dict(_DECODING), 1
    if stream.codec_context.width * stream.codec_context.height > limits.VIDEO_PIXELS:
        raise SourceError(f"Its frames have over {limits.VIDEO_PIXELS // 10**6} megapixels; choose a smaller stream.")
    for packet in through(container.demux(stream)):
        with suppress(av.InvalidDataError):  # The next key frame repairs it.
            for frame in packet.decode():
                if is_whole := is_whole or frame.key_frame:  # H.265 gives grey smears until the first one.
                    yield frame


def _itself(frame: av.VideoFrame) -> av.VideoFrame:
    return frame


def _decoded_jpeg(jpeg: bytes) -> av.VideoFrame:
    codec = av.CodecContext.create("mjpeg", "r")
    codec.options, codec.thread_count = dict(_DECODING), 1
    with suppress(av.FFmpegError):
        for frame in codec.decode(av.Packet(jpeg)):
            return frame
    raise SourceError(f"It sent something other than a JPEG of up to {limits.VIDEO_PIXELS // 10**6} megapixels.")
