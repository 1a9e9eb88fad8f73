"""Tells a live face from a print or a screen, with two networks that look at the face and its surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from kcnrc.plumbing.arrays import Pixels
from kcnrc.schemas.reasons import Reason
from kcnrc.vision.geometry import Detection, within
from kcnrc.vision.runtime import Network

CARDS = {"minifasnet_v2": 2.7, "minifasnet_v1se": 4.0}  # How many faces wide each network's view is.
_VIEW_PX = 80
# A screen's bezel or a print's edge is what gives it away, and a fifth of screens passed beyond these limits.
_LEAST_FRAME_FACES, _LEAST_SIDE_MARGIN_FACES = 1.3, 0.15
# Made grey, half of live faces fail. Tinted and noisy grey frames reach 2.0; dim colour frames had 4.2 or more.
_LEAST_COLOUR = 2.5


@dataclass
class Surroundings:
    views: list[Pixels]
    frame_faces: float  # The frame's short side.
    side_margin_faces: float  # From the face to the nearer side.
    score: float | None = None  # Kept, as a camera judges a frame several times.

    @classmethod
    def of(cls, pixels: Pixels, face: Detection) -> Surroundings:
        """Each view is a square around the face, shrunk and slid to lie within the frame, as in training."""
        height, width = pixels.shape[:2]
        views, (x, y) = [], face.centre.tolist()
        for faces_wide in CARDS.values():
            side = max(int(min(faces_wide * face.side, width, height)), 1)
            left, top = within(x - side / 2, 0, width - side), within(y - side / 2, 0, height - side)
            views.append(cv2.resize(pixels[top : top + side, left : left + side], (_VIEW_PX, _VIEW_PX)))
        left, _, face_width, _ = face.box
        return cls(views, min(width, height) / face.side, float(min(left, width - left - face_width) / face_width))

    def complaint(self) -> Reason | None:
        """Why liveness cannot be judged, if it cannot."""
        if self.colourfulness < _LEAST_COLOUR:
            return "no_colour"
        if self.frame_faces < _LEAST_FRAME_FACES:
            return "face_too_close"
        return "face_at_edge" if self.side_margin_faces < _LEAST_SIDE_MARGIN_FACES else None

    @cached_property
    def colourfulness(self) -> float:
        """How far the colours lie from a single line. An infrared picture's lie on one, even if it is tinted."""
        colours = self.views[0][::2, ::2].reshape(-1, 3).astype(np.float32)
        return float(np.sqrt(max(np.linalg.eigvalsh(np.cov(colours.T))[1], 0)))


class LivenessNetworks:
    def __init__(self, weights: Sequence[Path]) -> None:
        self._networks = [Network(path, (1, 3, _VIEW_PX, _VIEW_PX), "bgr") for path in weights]

    def __call__(self, surroundings: Surroundings) -> float:
        """The mean log-odds that the face is live."""
        if surroundings.score is not None:
            return surroundings.score
        total = 0.0
        for network, view in zip(self._networks, surroundings.views, strict=True):
            first_attack, live, second_attack = network(view[None])[0]
            total += live - np.logaddexp(first_attack, second_attack)
        surroundings.score = float(total / len(self._networks))
        return surroundings.score
