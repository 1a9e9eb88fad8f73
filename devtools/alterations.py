"""Photos made worse in the ways that doors see."""

from collections.abc import Callable

import cv2
import numpy as np


def _altering(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[bytes], bytes]:
    def alter(photo: bytes) -> bytes:
        pixels = cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR)
        return cv2.imencode(".jpg", change(pixels))[1].tobytes()

    return alter


def _dimmed(pixels: np.ndarray) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0, 2, pixels.shape)
    return (pixels * 0.2 + noise).clip(0, 255).astype(np.uint8)


def _masked(pixels: np.ndarray) -> np.ndarray:
    """A surgical mask, placed for LFW's framing."""
    outline = np.array([[84, 130], [125, 122], [166, 130], [158, 168], [125, 186], [92, 168]]) * len(pixels) // 250
    return cv2.fillConvexPoly(pixels, outline, (235, 205, 160), cv2.LINE_AA)


ALTERATIONS = {
    "grey": _altering(lambda pixels: cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)),
    "dim": _altering(_dimmed),
    "blurred": _altering(lambda pixels: cv2.GaussianBlur(pixels, (0, 0), len(pixels) / 100)),
    "masked": _altering(_masked),
}
