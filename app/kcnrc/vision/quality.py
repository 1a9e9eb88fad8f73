"""Measures whether a face is fit to judge.

Nothing here looks at colour or at how light the skin is, and only the area from the brows to the
mouth is measured, so dark skin, infrared and head coverings count for nothing.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kcnrc.arrays import Floats, Pixels
from kcnrc.reasons import Reason
from kcnrc.vision.geometry import TEMPLATE, TEMPLATE_EYES_PX, scale_of, similarity_transform, transformed

_INNER = (slice(40, 100), slice(28, 84))  # Of the aligned face.


@dataclass(frozen=True)
class Quality:
    eye_distance_px: float
    brightness: float  # Median grey level.
    contrast: float  # Grey levels between the 2nd and the 98th percentile.
    sharpness: float  # Fine detail against coarse, so independent of contrast.
    turn: float  # The nose's sideways offset, in eye distances of a frontal face.


def measure(aligned_grey: Pixels, landmarks: Floats) -> Quality:
    """`landmarks` are in the pixels of the picture as it was sent."""
    transform = similarity_transform(landmarks, TEMPLATE)
    upright = transformed(landmarks, transform)
    inner = aligned_grey[_INNER]
    low, median, high = np.searchsorted(np.bincount(inner.ravel()).cumsum(), np.multiply((0.02, 0.5, 0.98), inner.size))
    fine, middle, coarse = (cv2.GaussianBlur(inner.astype(np.float32), (0, 0), s) for s in (0.8, 1.6, 4))
    return Quality(
        eye_distance_px=TEMPLATE_EYES_PX / scale_of(transform),
        brightness=float(median),
        contrast=float(high - low),
        sharpness=float(cv2.norm(fine, middle) / (cv2.norm(middle, coarse) + 1e-6)),
        turn=float(abs(upright[2, 0] - upright[[0, 1, 3, 4], 0].mean()) / TEMPLATE_EYES_PX),
    )


@dataclass(frozen=True)
class Bar:
    min_eye_distance_px: float
    min_contrast: float
    min_sharpness: float
    max_turn: float

    def complaint(self, quality: Quality) -> Reason | None:
        if quality.eye_distance_px < self.min_eye_distance_px:
            return "face_too_small"
        if quality.contrast < self.min_contrast:
            return "too_dark" if quality.brightness < 128 else "too_bright"
        if quality.sharpness < self.min_sharpness:
            return "blurred"
        if quality.turn > self.max_turn:
            return "head_turned"
        return None


DOOR = Bar(min_eye_distance_px=12, min_contrast=12, min_sharpness=0.29, max_turn=0.7)
# Stricter, because a poor enrolled face resembles every poor probe for as long as it is stored.
ENROLMENT = Bar(min_eye_distance_px=20, min_contrast=20, min_sharpness=0.31, max_turn=0.55)
