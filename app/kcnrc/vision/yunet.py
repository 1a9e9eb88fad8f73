"""The YuNet detector: finds faces in a small copy, then places landmarks on crops of the chosen one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from kcnrc.plumbing.arrays import Floats, Ints, Pixels
from kcnrc.vision.frame import Frame
from kcnrc.vision.geometry import TEMPLATE, Detection, similarity_transform
from kcnrc.vision.runtime import Network
from kcnrc.vision.search import Scan, finer_scans, scaled_region
from kcnrc.vision.yunet_heads import COLUMNS, one_row_an_anchor

_STRIDES = (8, 16, 32)
_CANVAS_HEIGHT, _CANVAS_WIDTH = 256, 320
_SMALL_CANVAS_PX = 160  # Holds the scan for a close-up, with its border.
_DETECTS_FROM_PX = 20  # It finds 39 of 40 faces of this size, 32 at 16 pixels and 17 at 12.
_COARSE_PX = 96  # A picture's long side in the scan for a face that fills it.
_TILE_OVERLAP_PX = 48
_TIGHT_BORDER_PX = 32
_SHIFTED = np.array([(0, 1, 0, 0, 0, *(1, 0) * 5), (0, 0, 1, 0, 0, *(0, 1) * 5)])  # The x and y in an anchor's row.
_MIN_CONFIDENCE = 0.6
_MIN_ANCHOR_CONFIDENCE = 0.3
# Landmarks are averaged over these views (scale against the template, mirrored), whose errors partly cancel.
_VIEWS = ((0.6, False), (0.7, True), (0.8, False), (0.9, True))
_UNMIRRORED = np.array([(2, 3, 0, 1, 4, 5, 8, 9, 6, 7) if mirrored else range(10) for _, mirrored in _VIEWS])
_VIEW_WIDTH, _VIEW_HEIGHT = 96, 128
_VIEW_CENTRE = np.array([_VIEW_WIDTH, _VIEW_HEIGHT]) / 2
_FACE_CENTRE = np.array([56, 64])  # In the template.
# YuNet reports little over half of a head's tilt, so a tilted face is looked at again, turned further.
_LEVEL_DEGREES, _SETTLED_DEGREES, _UNREPORTED_TILT, _MOST_LOOKS = 8, 3, 0.8, 4


class YuNet:
    """Every input has one of three fixed shapes, which runs twice as fast and keeps memory flat."""

    def __init__(self, weights: Path) -> None:
        network = partial(Network, weights, channels="bgr", output=one_row_an_anchor)
        self._search = network((1, 3, _CANVAS_HEIGHT, _CANVAS_WIDTH))
        self._search_small = network((1, 3, _SMALL_CANVAS_PX, _SMALL_CANVAS_PX), most_cores=1)
        self._inspect = network((len(_VIEWS), 3, _VIEW_HEIGHT, _VIEW_WIDTH))

    def scans(self, size: tuple[int, int]) -> list[Scan]:
        whole = min(1.0, _CANVAS_WIDTH / size[0], _CANVAS_HEIGHT / size[1])
        # The first scan seldom misses a close-up, so this one is spared where a large face has been found.
        close_up = [Scan(_COARSE_PX / max(size), min(size) / 5)] if _COARSE_PX / max(size) < whole else []
        return [Scan(whole), *close_up, *finer_scans(size, _DETECTS_FROM_PX / whole, _DETECTS_FROM_PX)]

    def search(self, picture: Frame, scan: Scan, region: Floats) -> list[Detection]:
        small, corner = scaled_region(picture, scan.scale, region)
        border = _TIGHT_BORDER_PX if max(small.shape[:2]) <= _CANVAS_HEIGHT - 2 * _TIGHT_BORDER_PX else 0
        # A tiny picture gets no other scan, so it keeps the full canvas.
        is_small = scan.scale < 1 and max(small.shape[:2]) + 2 * border <= _SMALL_CANVAS_PX
        network = self._search_small if is_small else self._search
        found = []
        for top, left in product(
            _tile_starts(small.shape[0], _CANVAS_HEIGHT), _tile_starts(small.shape[1], _CANVAS_WIDTH)
        ):
            tile = small[top : top + _CANVAS_HEIGHT, left : left + _CANVAS_WIDTH]
            canvas = np.zeros(network.images_shape, np.uint8)
            canvas[0, border : border + tile.shape[0], border : border + tile.shape[1]] = tile
            _, anchors = _anchors(network, canvas)
            found.append(anchors + (left - border, top - border) @ _SHIFTED)
        return [face.moved(1 / scan.scale, corner) for face in _faces(np.concatenate(found))]

    def confirm(self, pixels: Pixels, face: Detection) -> Detection | None:
        """The face with better landmarks, or None if a closer look finds no face there."""
        seen = self._look_closer(pixels, face)
        if seen and abs(seen.tilt_degrees) > _LEVEL_DEGREES:
            start = seen.tilted(seen.tilt_degrees * _UNREPORTED_TILT)
            for _ in range(_MOST_LOOKS):
                seen = self._look_closer(pixels, start) or seen
                if abs(seen.tilt_degrees - start.tilt_degrees) < _SETTLED_DEGREES:
                    break
                start = seen
        return seen

    def _look_closer(self, pixels: Pixels, face: Detection) -> Detection | None:
        to_template = np.array([*similarity_transform(face.landmarks, TEMPLATE).tolist(), (0, 0, 1)])
        warps = _from_template_to_views() @ to_template
        views = np.empty((len(_VIEWS), _VIEW_HEIGHT, _VIEW_WIDTH, 3), np.uint8)
        for warp, canvas in zip(warps, views, strict=True):
            cv2.warpAffine(pixels, warp[:2], (_VIEW_WIDTH, _VIEW_HEIGHT), canvas)
        view_of, anchors = _anchors(self._inspect, views)
        is_central = np.abs(anchors[:, 1:3] - _VIEW_CENTRE).max(axis=1) < 0.3 * anchors[:, 3]
        by_view = (view_of == np.arange(len(_VIEWS))[:, None]) * (is_central * anchors[:, 0])
        best = by_view.max(axis=1, initial=0)
        if (confidence := float(best.mean())) < _MIN_CONFIDENCE:
            return None
        seen = np.flatnonzero(best)
        points = np.take_along_axis(_merged(anchors, by_view[seen])[:, 5:], _UNMIRRORED[seen], 1).reshape(-1, 5, 2)
        back = np.linalg.inv(warps[seen])[:, :2].mT
        return replace(face, landmarks=(points @ back[:, :2] + back[:, 2:]).mean(axis=0), confidence=confidence)


@cache
def _from_template_to_views() -> Floats:
    matrices = []
    for scale, mirrored in _VIEWS:
        x, y = _VIEW_CENTRE - scale * _FACE_CENTRE
        matrices.append([(-scale, 0, _VIEW_WIDTH - 1 - x) if mirrored else (scale, 0, x), (0, scale, y), (0, 0, 1)])
    return np.array(matrices)


def _tile_starts(length: int, tile: int) -> range:
    return range(0, max(length - _TILE_OVERLAP_PX, 1) if length > tile else 1, tile - _TILE_OVERLAP_PX)


@cache
def _grid(images: int, height: int, width: int) -> Ints:
    """Column, row, image and stride of every anchor, in the order of the network's outputs."""
    cells = [np.mgrid[s : s + 1, :images, : height // s, : width // s].reshape(4, -1)[::-1].T for s in _STRIDES]
    return np.concatenate(cells)


def _anchors(network: Network, images: Pixels) -> tuple[Ints, Floats]:
    """Each likely anchor's image, and its row of confidence, centre, size and ten landmark coordinates."""
    outputs = network(images).reshape(-1, COLUMNS)
    likely = np.flatnonzero(outputs[:, 0] * outputs[:, 1] > _MIN_ANCHOR_CONFIDENCE**2)
    rows, grid = outputs[likely, 1:].astype(np.float64), _grid(*images.shape[:3])[likely]
    rows[:, 0] = np.sqrt(rows[:, 0] * outputs[likely, 0])
    rows[:, 3:5] = np.exp(rows[:, 3:5])
    rows += grid[:, :2] @ _SHIFTED
    rows[:, 1:] *= grid[:, 3:]
    return grid[:, 2], rows


def _faces(anchors: Floats) -> Iterator[Detection]:
    while len(anchors) and (best := anchors[anchors[:, 0].argmax()])[0] >= _MIN_CONFIDENCE:
        (mean,) = _merged(anchors, anchors[None, :, 0])
        box = np.concatenate([mean[1:3] - mean[3:5] / 2, mean[3:5]])
        yield Detection(box, mean[5:].reshape(5, 2), float(best[0]))
        anchors = anchors[np.abs(anchors[:, 1:3] - best[1:3]).max(axis=1) >= 0.5 * best[3]]


def _merged(anchors: Floats, confidences: Floats) -> Floats:
    """For each row of confidences, a weighted mean of the anchors around its best, which is steadier than one."""
    best = anchors[confidences.argmax(axis=1), None]
    weights = (np.abs(anchors[:, 1:3] - best[..., 1:3]).max(axis=2) < 0.25 * best[..., 3]) * confidences**8
    return np.asarray(weights @ anchors / weights.sum(axis=1, keepdims=True))
