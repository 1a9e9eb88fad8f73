"""Face descriptions that need no trained weights. Both take a grey crop of any size."""

import cv2
import numpy as np
from numpy.linalg import norm

from kcnrc.plumbing.arrays import Floats, Pixels

_SIDE_PX, _ORIENTATIONS = 64, 8
_FINE_GRID, _COARSE_GRID, _COARSE_WEIGHT = 16, 4, 0.6
_MIRRORED_ORIENTATION = (_ORIENTATIONS // 2 - np.arange(_ORIENTATIONS)) % _ORIENTATIONS
# Hair and background change more than a face does, so the sides count less.
_COLUMN_WEIGHTS = np.exp(-((np.linspace(-1, 1, _FINE_GRID) / 1.3) ** 2))[:, None]
_PIXELS_SIZE = (40, 48)


def gradient_descriptor(grey: Pixels) -> Floats:
    """Histograms of the log image's gradient directions, on a fine grid and a coarse one.

    The fine grid sees the image without its shading, so it holds under changes of light. The coarse
    grid sees the head's shape, which holds when the head turns.
    """
    small = cv2.resize(grey.astype(np.float32), (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
    log_image = cv2.GaussianBlur(np.log(small + 2), (0, 0), 0.5)
    unshaded = log_image - cv2.GaussianBlur(log_image, (0, 0), 3)
    fine = (_histograms(unshaded, _FINE_GRID, mirror_weight=0.3) * _COLUMN_WEIGHTS).ravel()
    coarse = _histograms(log_image, _COARSE_GRID, mirror_weight=1).ravel()
    parts = [fine / (norm(fine) + 1e-9), _COARSE_WEIGHT * coarse / (norm(coarse) + 1e-9)]
    return np.concatenate(parts, dtype=np.float32)


def _histograms(image: Pixels, grid: int, mirror_weight: float) -> Floats:
    across, down = (cv2.Sobel(image, -1, dx, 1 - dx, ksize=1) for dx in (1, 0))
    strength, angle = cv2.cartToPolar(across, down)
    strength = strength / (cv2.GaussianBlur(strength, (0, 0), 3) + 0.1 * strength.mean() + 1e-6)

    bins_away = angle[..., None] * (_ORIENTATIONS / (2 * np.pi)) - np.arange(_ORIENTATIONS, dtype=np.float32)
    bins_away = np.abs(bins_away - _ORIENTATIONS * np.round(bins_away / _ORIENTATIONS))
    cell = _SIDE_PX // grid
    votes = cv2.GaussianBlur(strength[..., None] * np.maximum(0, 1 - bins_away), (0, 0), 0.4 * cell)
    cells = np.sqrt(votes.reshape(grid, cell, grid, cell, _ORIENTATIONS).mean(axis=(1, 3)))
    cells -= cells.mean(axis=2, keepdims=True)  # What all directions share is the same in every face.
    return np.asarray(cells + mirror_weight * cells[:, ::-1, _MIRRORED_ORIENTATION])


def pixel_descriptor(grey: Pixels) -> Floats:
    """The paper's features, before PCA."""
    return cv2.resize(grey, _PIXELS_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32).ravel()
