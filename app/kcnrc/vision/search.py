"""Plans the search of a picture for faces: a small copy first, then larger ones for smaller faces."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.vision.decode import LARGEST_PX
from kcnrc.vision.frame import Frame
from kcnrc.vision.geometry import shrunk

_SMALLEST_FACE_PX = 33  # The quality checks refuse a smaller one.
_LARGEST_STEP = 3  # From one scale to the next.


@dataclass(frozen=True)
class Scan:
    scale: float
    adds_faces_up_to_px: float = math.inf  # Earlier scans have found the larger ones.


@lru_cache(64)
def finer_scans(size: tuple[int, int], found_from_px: float, detects_from_px: float) -> list[Scan]:
    """The scans for faces under `found_from_px`, by a detector that reliably sees those from `detects_from_px` on."""
    first = detects_from_px / found_from_px
    last = min(detects_from_px / _SMALLEST_FACE_PX, LARGEST_PX / max(size))
    if last <= first:
        return []
    scales = np.geomspace(first, last, 1 + math.ceil(math.log(last / first, _LARGEST_STEP))).tolist()
    return [Scan(scale, detects_from_px / earlier) for earlier, scale in pairwise(scales)]


def scaled_region(picture: Frame, scale: float, region: Floats) -> tuple[Pixels, Floats]:
    """The pixels in a box of the picture at that scale, and the place of their corner at that scale."""
    pixels, decoded_scale = picture.pixels(scale * max(picture.size))
    (x, y, width, height), zoom = region.tolist(), scale / decoded_scale
    left, top = int(x * decoded_scale), int(y * decoded_scale)
    right, bottom = math.ceil((x + width) * decoded_scale) + 1, math.ceil((y + height) * decoded_scale) + 1
    return shrunk(pixels[top:bottom, left:right], zoom), np.array([left * zoom, top * zoom])
