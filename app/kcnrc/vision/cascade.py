"""OpenCV's Viola-Jones cascade, which ships inside its wheel and so needs no download."""

import threading
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from kcnrc.arrays import Floats, Pixels
from kcnrc.vision.decode import Picture
from kcnrc.vision.geometry import Detection, shrunk, typical_landmarks

_SEARCHES = ((320, 36), (960, 20))  # Long side and smallest face, in pixels.
_BORDER = 0.15  # The cascade wants room around a face, and finds more with repeated edges than with black.
_CLOSE_UP_FACE_PX, _CLOSE_UP_PX = 56, 96
_MIN_CLOSE_UP_HITS = 12


class Cascade:
    def __init__(self) -> None:
        self._local = threading.local()  # A classifier keeps scratch state.

    def searches(self, picture: Picture) -> Iterator[list[Detection]]:
        """The faces found by each search in turn, likeliest scale first."""
        for side_px, smallest_px in _SEARCHES:
            pixels, scale = picture.pixels(side_px)
            shrink = min(1.0, side_px / max(pixels.shape[:2]))
            grey = cv2.cvtColor(shrunk(pixels, shrink), cv2.COLOR_RGB2GRAY)
            border = int(_BORDER * min(*grey.shape, 320))
            canvas = cv2.copyMakeBorder(grey, border, border, border, border, cv2.BORDER_REPLICATE)
            boxes = self._hits(canvas, step=1.15, neighbours=2, sides_px=(smallest_px, max(canvas.shape)))
            yield [_detection(box).moved(1 / (shrink * scale), -border) for box in boxes]

    def confirm(self, pixels: Pixels, face: Detection) -> Detection | None:
        """The mean of a fine search's many hits on the face and its mirror image, or None if they are few."""
        scale = _CLOSE_UP_FACE_PX / face.side
        shift = _CLOSE_UP_PX / 2 / scale - face.centre
        warp = np.column_stack([np.eye(2), shift]) * scale
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        close_up = cv2.warpAffine(grey, warp, (_CLOSE_UP_PX, _CLOSE_UP_PX), borderMode=cv2.BORDER_REPLICATE)
        plain, mirrored = (
            self._hits(view, step=1.04, neighbours=0, sides_px=(42, 76)) for view in (close_up, close_up[:, ::-1])
        )
        mirrored[:, 0] = _CLOSE_UP_PX - mirrored[:, 0] - mirrored[:, 2]
        hits = np.vstack([plain, mirrored])
        if len(hits) < _MIN_CLOSE_UP_HITS:
            return None
        return _detection(hits.mean(axis=0)).moved(1 / scale, -shift * scale)

    def _hits(self, grey: Pixels, *, step: float, neighbours: int, sides_px: tuple[int, int]) -> Floats:
        if not hasattr(self._local, "classifier"):
            path = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml"
            self._local.classifier = cv2.CascadeClassifier(str(path))
        smallest, largest = ((side, side) for side in sides_px)
        boxes = self._local.classifier.detectMultiScale(grey, step, neighbours, 0, smallest, largest)
        return np.array(sorted(map(tuple, boxes)), dtype=float).reshape(-1, 4)


def _detection(box: Floats) -> Detection:
    return Detection(box, typical_landmarks(box), confidence=1.0)
