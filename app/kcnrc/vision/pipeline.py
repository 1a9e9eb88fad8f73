"""A picture to its faces: detect, confirm, measure, embed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import cv2
import numpy as np

from kcnrc.arrays import Floats, Pixels
from kcnrc.vision.decode import Picture
from kcnrc.vision.geometry import Detection, aligned, prominence, surroundings, typical_landmarks
from kcnrc.vision.quality import Quality, measure

Embedder = Callable[[Pixels, Detection], Floats]
_CROP_FACE_PX = 128  # The face's width in its crop; the networks see about 90.
_ENOUGH_FACE_PX = 88  # A smaller face is worth decoding the picture again, larger.
_CLEAR_SUBJECT = 1.3  # Times the runner-up's prominence.
# Every quality bar refuses a face this small, so it is passed on unconfirmed: "too small" says more than "no face".
_HOPELESS_PX = 30
_MOST_FALSE_ALARMS = 8


class Detector(Protocol):
    def searches(self, picture: Picture) -> Iterator[list[Detection]]: ...
    def confirm(self, pixels: Pixels, face: Detection) -> Detection | None: ...


@dataclass(frozen=True)
class Face:
    in_picture: Detection
    crop: Pixels  # Padded and unaligned, so that any detector can find the face in it again.
    in_crop: Detection
    embedder: Embedder

    def vector(self) -> Floats:
        return self.embedder(self.crop, self.in_crop)

    def quality(self) -> Quality:
        grey = cv2.cvtColor(self.crop, cv2.COLOR_RGB2GRAY)
        return measure(aligned(grey, self.in_crop.landmarks), self.in_picture.landmarks)

    def crop_jpeg(self) -> bytes:
        bgr = cv2.cvtColor(self.crop, cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 95))[1].tobytes()


@dataclass(frozen=True)
class Sighting:
    """A picture's most prominent face, and the others that were detected."""

    face: Face
    others: list[Detection]  # Most prominent first; not yet confirmed.
    picture: Picture

    def box(self) -> list[int]:
        """In whole pixels, inside the picture."""
        box = self.face.in_picture.box
        corners = np.clip([box[:2], box[:2] + box[2:]], 0, self.picture.size).round().astype(int)
        return [*corners[0].tolist(), *(corners[1] - corners[0]).tolist()]


@dataclass(frozen=True)
class Pipeline:
    version: str  # Vectors of different versions are never compared.
    detector: Detector
    embedder: Embedder
    needs_landmarks: bool

    def look(self, picture: Picture, *, cropped: bool = False) -> Sighting | None:
        """With `cropped` the picture is itself a face, and is searched only to place landmarks."""
        if self.needs_landmarks or not cropped:
            for found in self.detector.searches(picture):
                found.sort(key=lambda face: -prominence(face, picture.size))
                for rank, detection in enumerate(found[:_MOST_FALSE_ALARMS]):
                    if face := self.confirm(picture, detection):
                        return Sighting(face, found[rank + 1 :], picture)
        if max(picture.size) < _HOPELESS_PX:
            return Sighting(self.whole(picture), [], picture)
        if not cropped:
            return None
        whole = self.whole(picture)
        # A network fed guessed landmarks gives different people much the same vector.
        face = self.confirm(picture, whole.in_picture) if self.needs_landmarks else whole
        return Sighting(face, [], picture) if face else None

    def has_clear_subject(self, sighting: Sighting) -> bool:
        size = sighting.picture.size
        bar = prominence(sighting.face.in_picture, size) / _CLEAR_SUBJECT
        rivals = (other for other in sighting.others if prominence(other, size) > bar)
        return not any(self.confirm(sighting.picture, rival) for rival in rivals)

    def confirm(self, picture: Picture, detection: Detection) -> Face | None:
        pixels, scale = picture.pixels(max(picture.size) * _ENOUGH_FACE_PX / detection.side)
        crop, rough = surroundings(pixels, detection.moved(scale), face_px=_CROP_FACE_PX)
        in_crop = self.detector.confirm(crop, rough)
        if in_crop is None:
            if detection.box[2:].max() >= _HOPELESS_PX:
                return None
            in_crop = replace(rough, landmarks=typical_landmarks(rough.box))
        zoom = detection.side / rough.side
        in_picture = in_crop.moved(zoom, detection.box[:2] / zoom - rough.box[:2])
        return Face(in_picture, crop, in_crop, self.embedder)

    def whole(self, picture: Picture) -> Face:
        pixels, scale = picture.pixels()
        box = np.array([0.0, 0.0, *picture.size])
        whole = Detection(box, typical_landmarks(box), confidence=0.0)
        crop, in_crop = surroundings(pixels, whole.moved(scale), face_px=_CROP_FACE_PX)
        return Face(whole, crop, in_crop, self.embedder)
