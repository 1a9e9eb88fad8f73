"""A picture to its faces: detect, confirm, measure, embed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.vision.frame import Frame
from kcnrc.vision.geometry import (
    Detection,
    aligned,
    padded_crop,
    prominence,
    typical_landmarks,
    where_prominent,
    within,
)
from kcnrc.vision.liveness import Surroundings
from kcnrc.vision.quality import Quality, measure
from kcnrc.vision.search import Scan

Embedder = Callable[[Pixels, Detection], Floats]
NO_PIXELS: Pixels = np.empty((0, 0, 3), np.uint8)  # In place of a crop that was not kept.
_CROP_FACE_PX = 128  # The face's width in its crop; the networks see about 90.
_ENOUGH_FACE_PX = 88  # A smaller face is worth decoding the picture again, larger.
# A rival for being a photo's subject has this share of the subject's prominence: less if the subject is off centre.
_RIVAL_OF_CENTRED, LEAST_RIVAL = 0.6, 0.3
# Every quality check refuses a face this small, so it is passed on unconfirmed: "too small" says more than "no face".
_HOPELESS_PX = 30
_SURE = 0.8  # A closer look confirms 96% of the detections with this confidence, and all from 0.9.
_MOST_CLOSER_LOOKS = 24


class Detector(Protocol):
    def scans(self, size: tuple[int, int]) -> list[Scan]: ...
    def search(self, picture: Frame, scan: Scan, region: Floats) -> list[Detection]: ...
    def confirm(self, pixels: Pixels, face: Detection) -> Detection | None: ...


@dataclass(frozen=True)
class Face:
    in_picture: Detection
    crop: Pixels  # Padded and unaligned, so that any detector can find the face in it again.
    in_crop: Detection
    embedder: Embedder
    surroundings: Surroundings | None = None  # None if not kept, or if the whole picture was taken for the face.

    def vector(self) -> Floats:
        return self.embedder(self.crop, self.in_crop)

    def quality(self) -> Quality:
        grey = cv2.cvtColor(self.crop, cv2.COLOR_RGB2GRAY)
        return measure(aligned(grey, self.in_crop.landmarks), self.in_picture)

    def crop_jpeg(self) -> bytes:
        bgr = cv2.cvtColor(self.crop, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 95))[1].tobytes()


@dataclass(frozen=True)
class Sighting:
    """A picture's most prominent face, and the others that were detected."""

    face: Face
    others: list[Detection]  # Most prominent first, with rough landmarks.
    picture_size: tuple[int, int]

    def has_clear_subject(self) -> bool:
        """Needs a search for rivals from `LEAST_RIVAL` on."""
        subject, size = self.face.in_picture, self.picture_size
        centrality = prominence(subject, size) / subject.side
        rival = max(_RIVAL_OF_CENTRED * centrality, LEAST_RIVAL) * prominence(subject, size)
        return all(prominence(other, size) < rival for other in self.others)

    def box(self) -> list[int]:
        """In whole pixels, inside the picture."""
        x, y, width, height = self.face.in_picture.box.tolist()
        left, right = (within(round(edge), 0, self.picture_size[0]) for edge in (x, x + width))
        top, bottom = (within(round(edge), 0, self.picture_size[1]) for edge in (y, y + height))
        return [left, top, right - left, bottom - top]


@dataclass(frozen=True)
class Pipeline:
    version: str  # Vectors of different versions are never compared.
    detector: Detector
    embedder: Embedder
    needs_landmarks: bool
    keeps_surroundings: bool = True  # Only liveness needs them.
    judge: Callable[[], Pipeline] | None = None  # Another, which tells damaged photos for a network that cannot.

    def look(self, picture: Frame, *, cropped: bool = False, rivals_from: float = 1.0) -> Sighting | None:
        """Finds the most prominent face, and every face with at least `rivals_from` times its prominence.

        Lesser faces are listed only if they turn up on the way. With `cropped` the picture is itself a face, and is
        searched only to place landmarks.
        """
        with picture.decoded():
            return self._look(picture, cropped, rivals_from)

    def look_at_all(self, picture: Frame, most: int, *, cropped: bool = False) -> list[Sighting]:
        """Every face, most prominent first."""
        with picture.decoded():
            first = self._look(picture, cropped, rivals_from=0 if most > 1 else 1)
            if first is None:
                return []
            others = (self.confirm(picture, other) for other in first.others[: most - 1])
            return [first, *(Sighting(face, [], picture.size) for face in others if face)]

    def detect(
        self, picture: Frame, least_side_px: float, rivals_from: float, counts: Callable[[Detection], bool]
    ) -> list[Detection]:
        """Unconfirmed faces that count, largest first. It seeks none under `rivals_from` times the largest's size."""
        found: list[Detection] = []
        for scan in self.detector.scans(picture.size):
            if scan.adds_faces_up_to_px > max([least_side_px + 1, *(rivals_from * face.side for face in found)]):
                new = self.detector.search(picture, scan, np.array([0.0, 0.0, *picture.size]))
                found += filter(counts, _apart_from(found, new))
        return sorted(found, key=lambda face: face.side, reverse=True)

    def _look(self, picture: Frame, cropped: bool, rivals_from: float) -> Sighting | None:
        picture.pixels()  # Which gives it its size.
        if (self.needs_landmarks or not cropped) and (sighting := self._search(picture, rivals_from)):
            return sighting
        if max(picture.size) < _HOPELESS_PX:
            return Sighting(self.whole(picture), [], picture.size)
        if not cropped:
            return None
        whole = self.whole(picture)
        # A network fed guessed landmarks gives different people much the same vector.
        face = self.confirm(picture, whole.in_picture) if self.needs_landmarks else whole
        return Sighting(face, [], picture.size) if face else None

    def _search(self, picture: Frame, rivals_from: float) -> Sighting | None:
        subject: Face | None = None
        others: list[Detection] = []
        highest, false_alarms = 0.0, 0

        def rank(detection: Detection) -> float:
            return prominence(detection, picture.size)

        for scan in self.detector.scans(picture.size):
            region = where_prominent(scan.adds_faces_up_to_px, rivals_from * highest, picture.size)
            if region is None:
                continue
            known = [subject.in_picture, *others] if subject else others
            others += _apart_from(known, self.detector.search(picture, scan, region))
            others.sort(key=rank, reverse=True)
            while others and rank(others[0]) > highest:
                if face := self.confirm(picture, others.pop(0)):
                    others += [subject.in_picture] if subject else []
                    subject, highest = face, rank(face.in_picture)
                    break
                if (false_alarms := false_alarms + 1) > _MOST_CLOSER_LOOKS:
                    return None
        if subject is None:
            return None
        others = sorted(_apart_from([subject.in_picture], others), key=rank, reverse=True)
        doubtful = [other for other in others if other.confidence < _SURE and other.side >= _HOPELESS_PX]
        confirmed = {id(one) for one in doubtful[:_MOST_CLOSER_LOOKS] if self.detector.confirm(*_crop(picture, one))}
        return Sighting(
            subject, [one for one in others if one.confidence >= _SURE or id(one) in confirmed], picture.size
        )

    def confirm(self, picture: Frame, detection: Detection) -> Face | None:
        crop, rough = _crop(picture, detection)
        in_crop = self.detector.confirm(crop, rough)
        if in_crop is None:
            if detection.box[2:].max() >= _HOPELESS_PX:
                return None
            in_crop = replace(rough, landmarks=typical_landmarks(rough.box))
        zoom = detection.side / rough.side
        in_picture = in_crop.moved(zoom, detection.box[:2] / zoom - rough.box[:2])
        pixels, scale = picture.pixels()
        surroundings = Surroundings.of(pixels, in_picture.moved(scale)) if self.keeps_surroundings else None
        return Face(in_picture, crop.copy(), in_crop, self.embedder, surroundings)

    def whole(self, picture: Frame) -> Face:
        pixels, scale = picture.pixels()
        box = np.array([0.0, 0.0, *picture.size])
        whole = Detection(box, typical_landmarks(box), confidence=0.0)
        crop, in_crop = padded_crop(pixels, whole.moved(scale), face_px=_CROP_FACE_PX)
        return Face(whole, crop.copy(), in_crop, self.embedder)


def _crop(picture: Frame, face: Detection) -> tuple[Pixels, Detection]:
    pixels, scale = picture.pixels(max(picture.size) * _ENOUGH_FACE_PX / face.side)
    return padded_crop(pixels, face.moved(scale), face_px=_CROP_FACE_PX)


def _apart_from(known: list[Detection], found: list[Detection]) -> list[Detection]:
    """Those that are neither a known face again, nor a piece of one that the edge of a tile cut off."""
    if not (known and found):
        return found
    boxes = np.array([face.box for face in known])
    corners, sizes = boxes[:, :2], boxes[:, 2:]

    def is_known(face: Detection) -> bool:
        inside = (corners < face.centre) & (face.centre < corners + sizes) & (face.box[2:] < 2 * sizes)
        return bool(inside.all(axis=1).any())

    return [face for face in found if not is_known(face)]
