"""OpenCV's Viola-Jones cascade, which ships inside its wheel and so needs no download."""

import math
import threading
from pathlib import Path

import cv2
import numpy as np

from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.vision.frame import Frame
from kcnrc.vision.geometry import Detection, typical_landmarks
from kcnrc.vision.search import Scan, finer_scans, scaled_region

_FIRST_SCAN_PX, _FIRST_SCAN_FACE_PX = 320, 36  # The picture's long side, and the smallest face looked for.
_WINDOW_PX = 20
_BORDER = 0.15  # The cascade wants room around a face, and finds more with repeated edges than with black.
_CLOSE_UP_FACE_PX, _CLOSE_UP_PX = 56, 96
_MIN_CLOSE_UP_HITS = 12


class Cascade:
    def __init__(self) -> None:
        self._local = threading.local()  # A classifier keeps scratch state.

    def scans(self, size: tuple[int, int]) -> list[Scan]:
        whole = min(1.0, _FIRST_SCAN_PX / max(size))
        found_from_px = 1.2 * _FIRST_SCAN_FACE_PX / whole
        return [Scan(whole), *finer_scans(size, found_from_px, _WINDOW_PX)]

    def search(self, picture: Frame, scan: Scan, region: Floats) -> list[Detection]:
        small, corner = scaled_region(picture, scan.scale, region)
        grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        border = int(_BORDER * min(*grey.shape, 320))
        canvas = cv2.copyMakeBorder(grey, border, border, border, border, cv2.BORDER_REPLICATE)
        if math.isinf(scan.adds_faces_up_to_px):
            sides_px = _FIRST_SCAN_FACE_PX, max(canvas.shape)
        else:
            sides_px = _WINDOW_PX, int(1.5 * scan.adds_faces_up_to_px * scan.scale)
        boxes = self._hits(canvas, step=1.15, neighbours=2, sides_px=sides_px)
        return [_detection(box, confidence=0.0).moved(1 / scan.scale, corner - border) for box in boxes]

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
        return _detection(hits.mean(axis=0), confidence=1.0).moved(1 / scale, -shift * scale)

    def _hits(self, grey: Pixels, *, step: float, neighbours: int, sides_px: tuple[int, int]) -> Floats:
        if not hasattr(self._local, "classifier"):
            path = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_alt2.xml"
            self._local.classifier = cv2.CascadeClassifier(str(path))
        smallest, largest = ((side, side) for side in sides_px)
        boxes = self._local.classifier.detectMultiScale(grey, step, neighbours, 0, smallest, largest)
        return np.array(sorted(map(tuple, boxes)), dtype=float).reshape(-1, 4)


def _detection(box: Floats, confidence: float) -> Detection:
    return Detection(box, typical_landmarks(box), confidence)
