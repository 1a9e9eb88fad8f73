"""OpenCV's own recipe for the same two networks: the baseline for accuracy and for speed."""

import threading

import cv2
import numpy as np

from devtools.faces import WEIGHTS

_local = threading.local()


def embed(photo: bytes) -> np.ndarray | None:
    return embed_pixels(cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR))


def embed_pixels(pixels: np.ndarray) -> np.ndarray | None:
    """The vector of the face nearest the centre, which is whom LFW labels."""
    if not hasattr(_local, "detector"):
        _local.detector = cv2.FaceDetectorYN.create(str(next(WEIGHTS.glob("*yunet*.onnx"))), "", (320, 320), 0.6)
        _local.embedder = cv2.FaceRecognizerSF.create(str(next(WEIGHTS.glob("*sface*.onnx"))), "")
    size = pixels.shape[1::-1]
    if _local.detector.getInputSize() != size:
        _local.detector.setInputSize(size)
    faces = _local.detector.detect(pixels)[1]
    if faces is None:
        return None
    central = min(faces, key=lambda face: np.linalg.norm(face[:2] + face[2:4] / 2 - np.divide(size, 2)))
    return _local.embedder.feature(_local.embedder.alignCrop(pixels, central))[0].copy()
