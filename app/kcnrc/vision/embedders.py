"""A located face to its vector."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.linalg import norm

from kcnrc.errors import Unavailable
from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.vision.cards import EmbedderCard
from kcnrc.vision.geometry import Detection, aligned
from kcnrc.vision.runtime import Network


class NetworkEmbedder:
    def __init__(self, card: EmbedderCard, weights: Path) -> None:
        self._card = card
        shape = 1, 3, card.input_px, card.input_px
        self._network = Network(
            weights, shape, card.channels, mean=card.mean, std=card.std, activations=card.activations
        )
        # A runtime that miscomputes gives every face much the same vector, which would open the door.
        rows, columns, channels = np.indices((card.input_px, card.input_px, 3))
        pattern = (rows * 2 + columns * (channels + 1)) % 256
        tolerance = 0.5 if card.activations else 0.25  # Eight bits err by 0.38 on this pattern, and garbage by over 1.
        for output in self._network.both_ways(pattern[None].astype(np.uint8)):
            found = output.ravel()[: len(card.check)]
            if len(found) < len(card.check) or not norm(found - card.check) <= tolerance * norm(card.check):
                detail = f"{card.file} fails its model card's check on this machine: it gave {found.round(3)}."
                raise Unavailable("weights_unusable", detail)

    def __call__(self, pixels: Pixels, face: Detection) -> Floats:
        return self._network(aligned(pixels, face.landmarks, self._card.input_px)[None]).ravel()


@dataclass(frozen=True)
class BoxEmbedder:
    """Applies a weight-free descriptor to the grey pixels in the face's box."""

    descriptor: Callable[[Pixels], Floats]

    def __call__(self, pixels: Pixels, face: Detection) -> Floats:
        width, height = np.maximum(face.box[2:].round().astype(int), 1)
        x, y = face.centre - 0.5
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        return self.descriptor(cv2.getRectSubPix(grey, (int(width), int(height)), (float(x), float(y))))
