"""What a door sees in a frame: the faces that are in its zone and near enough."""

import numpy as np

from kcnrc.calibration.gallery_state import settings_of
from kcnrc.errors import Conflict
from kcnrc.gallery.features import Features
from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.store.doors import DoorRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.vision.frame import Frame
from kcnrc.vision.geometry import Detection
from kcnrc.vision.pipeline import Pipeline, Sighting

_DEFAULT_FACES_ACROSS = 16  # One look at a small copy of the frame finds faces down to this size.
_AS_NEAR = 0.6  # A face smaller than this share of the largest is waiting behind it, and must not open the door for it.
_MOST_FACES = 4


def pipeline_for_video(features: Features, gallery: GalleryRow) -> Pipeline:
    if settings_of(gallery).cropped or (pipeline := features.pipeline(gallery)) is None:
        raise Conflict("wrong_gallery", "A camera needs a gallery of whole photos, not a `vectors` or `cropped` one.")
    return pipeline


def upright(pixels: Pixels, door: DoorRow) -> Frame:
    return Frame(np.ascontiguousarray(np.rot90(pixels, -door.rotation // 90)))


def zone_px(frame: Frame, door: DoorRow) -> Floats:
    return np.asarray(np.multiply(door.zone or (0, 0, 1, 1), frame.size * 2), float)


def least_face_px(frame: Frame, door: DoorRow) -> float:
    return float(door.min_face * frame.size[1] if door.min_face else max(frame.size) / _DEFAULT_FACES_ACROSS)


def is_in_zone(face: Detection, zone: Floats) -> bool:
    return bool(((zone[:2] <= face.centre) & (face.centre <= zone[:2] + zone[2:])).all())


def faces_at_door(frame: Frame, door: DoorRow, pipeline: Pipeline) -> list[Sighting]:
    """The largest first."""
    zone, least = zone_px(frame, door), least_face_px(frame, door)
    found: list[Sighting] = []
    in_zone = pipeline.detect(frame, least, _AS_NEAR, lambda face: is_in_zone(face, zone) and face.box[3] >= least)
    for detection in in_zone[:_MOST_FACES]:
        if found and detection.side < _AS_NEAR * found[0].face.in_picture.side:
            break
        if face := pipeline.confirm(frame, detection):
            found.append(Sighting(face, [], frame.size))
    return found
