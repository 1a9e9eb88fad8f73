"""Measures whether a face is fit to judge.

Nothing here looks at colour or at how light the skin is, and only the area from the brows to the
mouth is measured, so dark skin, infrared and head coverings count for nothing.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kcnrc.plumbing.arrays import Pixels
from kcnrc.schemas.reasons import Reason
from kcnrc.vision.geometry import TEMPLATE, TEMPLATE_EYES_PX, Detection, scale_of, similarity_transform, transformed

_INNER = (slice(40, 100), slice(28, 84))  # Of the aligned face.
_GAUSSIANS = {
    sigma: cv2.getGaussianKernel(round(8 * sigma + 1) | 1, sigma, cv2.CV_32F) for sigma in (0.8, 1.6, 3, 4, 6)
}


@dataclass(frozen=True)
class Quality:
    eye_distance_px: float
    brightness: float  # Median grey level.
    contrast: float  # Grey levels between the 2nd and the 98th percentile.
    sharpness: float  # Fine detail against coarse, so independent of contrast.
    coarse_sharpness: float  # The same among larger features, where noise cannot pass for detail.
    detail_across: float  # Left to right, against top to bottom. Walking past a camera smears it away.
    tilt_degrees: float
    turn: float  # The nose's sideways offset, in eye distances of a frontal face.


def measure(aligned_grey: Pixels, face: Detection) -> Quality:
    """Measures an aligned face. `face` is in the pixels of the picture as it was sent."""
    landmarks = face.landmarks
    transform = similarity_transform(landmarks, TEMPLATE)
    upright = transformed(landmarks, transform)
    inner = aligned_grey[_INNER]
    low, median, high = np.searchsorted(np.bincount(inner.ravel()).cumsum(), np.multiply((0.02, 0.5, 0.98), inner.size))
    levels = inner.astype(np.float32)
    blur = {sigma: cv2.sepFilter2D(levels, -1, kernel, kernel) for sigma, kernel in _GAUSSIANS.items()}
    fine = blur[0.8][2:-2, 2:-2]
    across, down = cv2.norm(fine[:, 1:], fine[:, :-1]), cv2.norm(fine[1:], fine[:-1])
    return Quality(
        eye_distance_px=TEMPLATE_EYES_PX / scale_of(transform),
        brightness=float(median),
        contrast=float(high - low),
        sharpness=cv2.norm(blur[0.8], blur[1.6]) / (cv2.norm(blur[1.6], blur[4]) + 1e-6),
        coarse_sharpness=cv2.norm(blur[1.6], blur[3]) / (cv2.norm(blur[3], blur[6]) + 1e-6),
        detail_across=float(across / (down + 1e-6)),
        tilt_degrees=abs(face.tilt_degrees),
        turn=float(abs(upright[2, 0] - upright[[0, 1, 3, 4], 0].mean()) / TEMPLATE_EYES_PX),
    )


@dataclass(frozen=True)
class QualityLimits:
    min_eye_distance_px: float
    min_contrast: float
    min_sharpness: float
    max_turn: float
    max_tilt_degrees: float
    min_coarse_sharpness: float = 0
    min_detail_across: float = 0

    def complaint(self, quality: Quality) -> Reason | None:
        if quality.eye_distance_px < self.min_eye_distance_px:
            return "face_too_small"
        if quality.contrast < self.min_contrast:
            return "too_dark" if quality.brightness < 128 else "too_bright"
        if (
            quality.sharpness < self.min_sharpness
            or quality.coarse_sharpness < self.min_coarse_sharpness
            or quality.detail_across < self.min_detail_across
        ):
            return "blurred"
        if quality.tilt_degrees > self.max_tilt_degrees:
            return "not_upright"
        if quality.turn > self.max_turn:
            return "head_turned"
        return None


DOOR = QualityLimits(min_eye_distance_px=12, min_contrast=12, min_sharpness=0.29, max_turn=0.7, max_tilt_degrees=65)
# Stricter, because a poor enrolled face resembles every poor probe for as long as it is stored.
ENROLMENT = QualityLimits(
    min_eye_distance_px=20,
    min_contrast=20,
    min_sharpness=0.31,
    max_turn=0.55,
    max_tilt_degrees=50,
    min_coarse_sharpness=0.52,
    min_detail_across=0.44,
)
