"""Boxes, landmarks and warps, as array functions. A box is (x, y, width, height)."""

import math
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from kcnrc.plumbing.arrays import Floats, Pixels

ALIGNED_PX = 112
# ArcFace's places for the eyes, the nose and the corners of the mouth in a 112-pixel square.
TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
TEMPLATE_EYES_PX = 35.24
_TYPICAL_PLACES = np.array([[0.3, 0.39], [0.7, 0.39], [0.5, 0.6], [0.34, 0.8], [0.66, 0.8]])
_OFF_CENTRE_SPREAD = 0.3  # Of the picture's diagonal.


@dataclass(frozen=True)
class Detection:
    box: Floats
    landmarks: Floats  # (5, 2)
    confidence: float

    @property
    def centre(self) -> Floats:
        return self.box[:2] + self.box[2:] / 2

    @property
    def side(self) -> float:
        return math.sqrt(self.box[2] * self.box[3])

    @property
    def tilt_degrees(self) -> float:
        """Clockwise from upright, from -180 to 180."""
        transform = similarity_transform(TEMPLATE, self.landmarks)
        return math.degrees(math.atan2(transform[1, 0], transform[0, 0]))

    def mirrored(self, picture_width: int) -> Self:
        x, y, width, height = self.box
        landmarks = (self.landmarks * (-1, 1) + (picture_width - 1, 0))[[1, 0, 2, 4, 3]]
        return replace(self, box=np.array([picture_width - x - width, y, width, height]), landmarks=landmarks)

    def tilted(self, degrees: float) -> Self:
        """The same box, with the landmarks turned clockwise about their middle."""
        turn = np.asarray(cv2.getRotationMatrix2D(tuple(self.landmarks.mean(axis=0)), -degrees, 1), float)
        return replace(self, landmarks=transformed(self.landmarks, turn))

    def moved(self, scale: float, shift: Floats | float = 0.0) -> Self:
        """The same face after its picture is shifted, then scaled."""
        box = np.concatenate([self.box[:2] + shift, self.box[2:]]) * scale
        return replace(self, box=box, landmarks=(self.landmarks + shift + 0.5) * scale - 0.5)


def prominence(face: Detection, picture_size: tuple[int, int]) -> float:
    """Grows with a face's size and falls with its distance from the picture's centre."""
    off_centre = math.dist(face.centre, (picture_size[0] / 2, picture_size[1] / 2)) / math.hypot(*picture_size)
    return face.side * math.exp(-((off_centre / _OFF_CENTRE_SPREAD) ** 2))


def where_prominent(side_px: float, least_prominence: float, picture_size: tuple[int, int]) -> Floats | None:
    """The box that holds every face of up to `side_px` with more than that prominence, or None if there can be none."""
    if side_px <= least_prominence:
        return None
    spreads = math.sqrt(math.log(side_px / max(least_prominence, 1e-9)))
    reach = spreads * _OFF_CENTRE_SPREAD * math.hypot(*picture_size) + side_px
    across, down = (min(reach, length / 2) for length in picture_size)
    return np.array([picture_size[0] / 2 - across, picture_size[1] / 2 - down, 2 * across, 2 * down])


def similarity_transform(source: Floats, target: Floats) -> Floats:
    """The (2, 3) turn, scale and shift that takes `source` points closest to `target`."""
    # As Python's complex numbers, which for five points take a fraction of NumPy's time.
    a, b = ([complex(x, y) for x, y in points.tolist()] for points in (source, target))
    a_mean, b_mean = sum(a) / len(a), sum(b) / len(b)
    agreement = sum((one - a_mean).conjugate() * (other - b_mean) for one, other in zip(a, b, strict=True))
    turn = agreement / (sum(abs(one - a_mean) ** 2 for one in a) + 1e-9)
    shift = b_mean - turn * a_mean
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def scale_of(transform: Floats) -> float:
    return math.hypot(transform[0, 0], transform[1, 0])


def transformed(points: Floats, transform: Floats) -> Floats:
    return points @ transform[:, :2].T + transform[:, 2]


def shrunk(pixels: Pixels, scale: float) -> Pixels:
    """Scales down without aliasing. Halving is OpenCV's fast case, and bilinear is safe for the rest."""
    while scale <= 0.5 and min(pixels.shape[:2]) >= 4:
        pixels, scale = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), scale * 2
    if scale >= 1:
        return pixels
    if min(pixels.shape[:2]) * scale < 1:
        return pixels[:1, :1]  # A sliver, in which no face can be.
    return cv2.resize(pixels, None, fx=scale, fy=scale)


def padded_crop(pixels: Pixels, face: Detection, *, face_px: float) -> tuple[Pixels, Detection]:
    """The face with its own width of margin shared around it, at most `face_px` across, and its place there."""
    height, width = pixels.shape[:2]
    (x, y), side = face.centre.tolist(), face.side
    x0, y0 = within(x - side, 0, width - 1), within(y - side, 0, height - 1)
    x1, y1 = within(x + side, x0 + 1, width), within(y + side, y0 + 1, height)
    scale = min(1.0, face_px / side)
    return shrunk(pixels[y0:y1, x0:x1], scale), face.moved(scale, np.array([-x0, -y0], dtype=float))


def within(value: float, least: int, most: int) -> int:
    """As NumPy's clip, which for one number takes twenty times as long."""
    return int(min(max(value, least), most))


def aligned(pixels: Pixels, landmarks: Floats, side_px: int = ALIGNED_PX) -> Pixels:
    """The face warped onto the template. Black fills the edges: repeating them raises strangers' scores."""
    transform = similarity_transform(landmarks, TEMPLATE * (side_px / ALIGNED_PX))
    return cv2.warpAffine(pixels, transform, (side_px, side_px))


def typical_landmarks(box: Floats) -> Floats:
    """Where the five points usually are in a box that runs from the brow to the chin."""
    return np.asarray(box[:2] + box[2:] * _TYPICAL_PLACES)
