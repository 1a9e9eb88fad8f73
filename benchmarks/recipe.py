"""OpenCV's own recipe for the same two networks: the baseline for accuracy and for speed."""

import threading

import cv2
import numpy as np

from devtools.faces import WEIGHTS
from kcnrc.vision.cards import built_in_card
from kcnrc.vision.liveness import CARDS

_local = threading.local()


def embed(photo: bytes, *, with_liveness: bool = False) -> np.ndarray | None:
    return embed_pixels(cv2.imdecode(np.frombuffer(photo, np.uint8), cv2.IMREAD_COLOR), with_liveness=with_liveness)


def embed_pixels(pixels: np.ndarray, *, with_liveness: bool = False) -> np.ndarray | None:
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
    if with_liveness:
        _judge_liveness(pixels, central[:4])
    return _local.embedder.feature(_local.embedder.alignCrop(pixels, central))[0].copy()


def _judge_liveness(pixels: np.ndarray, box: np.ndarray) -> None:
    if not hasattr(_local, "liveness"):
        _local.liveness = [cv2.dnn.readNetFromONNX(str(WEIGHTS / built_in_card(name).file)) for name in CARDS]
    for network, faces_wide in zip(_local.liveness, CARDS.values(), strict=True):
        left, top = np.maximum(box[:2] + box[2:] * (1 - faces_wide) / 2, 0).astype(int)
        width, height = (box[2:] * faces_wide).astype(int)
        network.setInput(cv2.dnn.blobFromImage(pixels[top : top + height, left : left + width], size=(80, 80)))
        network.forward()
