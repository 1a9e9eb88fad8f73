"""What a request's images or vectors amount to."""

from dataclasses import dataclass, field

import numpy as np

from kcnrc.arrays import Floats
from kcnrc.engine.kernels import unit_rows
from kcnrc.errors import InvalidInput
from kcnrc.reasons import Reason
from kcnrc.vision import quality
from kcnrc.vision.decode import Picture
from kcnrc.vision.pipeline import Pipeline, Sighting


@dataclass(frozen=True)
class Upload:
    """Holds one kind or the other."""

    images: list[bytes] = field(default_factory=list)
    vectors: list[list[float]] = field(default_factory=list)
    image_field: str = "image"

    def picture(self, index: int, rotation_degrees: int = 0) -> Picture:
        alone = len(self.images) == 1 and self.image_field != "images"
        label = self.image_field if alone else f"{self.image_field}[{index}]"
        return Picture(self.images[index], label=label, rotation_degrees=rotation_degrees)

    def check_kind(self, pipeline: Pipeline | None) -> None:
        if pipeline and self.vectors:
            # Anyone who could compute a vector could otherwise skip the camera.
            raise InvalidInput("wrong_input", "vectors: only a gallery with features `vectors` takes them.")
        if pipeline is None and self.images:
            raise InvalidInput("wrong_input", f"{self.image_field}: this gallery takes JSON with `vectors`.")

    def unit_vectors(self) -> Floats:
        if len(set(map(len, self.vectors))) > 1:
            raise InvalidInput("bad_vector", "vectors: all must have the same length.")
        rows = np.array(self.vectors, dtype=np.float64)
        if not rows.any(axis=1).all():
            raise InvalidInput("bad_vector", "vectors: one is all zeros, which has no direction.")
        return unit_rows(rows).astype(np.float32)


@dataclass(frozen=True)
class Reading:
    """One image or vector: either a vector, or a complaint."""

    vector: Floats | None = None
    complaint: Reason | None = None
    sighting: Sighting | None = None


def read_for_door(sighting: Sighting | None) -> Reading:
    return _reading(sighting, quality.DOOR.complaint(sighting.face.quality()) if sighting else "no_face")


def read_for_enrolment(sighting: Sighting | None, pipeline: Pipeline) -> Reading:
    return _reading(sighting, enrolment_complaint(sighting, pipeline))


def enrolment_complaint(sighting: Sighting | None, pipeline: Pipeline) -> Reason | None:
    if sighting is None:
        return "no_face"
    return (
        quality.ENROLMENT.complaint(sighting.face.quality())
        if pipeline.has_clear_subject(sighting)
        else "several_faces"
    )


def _reading(sighting: Sighting | None, complaint: Reason | None) -> Reading:
    return Reading(sighting.face.vector() if sighting and not complaint else None, complaint, sighting)


def check_length(vector: Floats, expected: int) -> None:
    if len(vector) != expected:
        raise InvalidInput("bad_vector", f"vectors: this gallery's have {expected} numbers, not {len(vector)}.")


def read_frames(
    upload: Upload, pipeline: Pipeline | None, *, cropped: bool, rotation_degrees: int = 0
) -> list[Reading]:
    upload.check_kind(pipeline)
    if pipeline is None:
        return [Reading(vector) for vector in upload.unit_vectors()]
    pictures = (upload.picture(index, rotation_degrees) for index in range(len(upload.images)))
    return [read_for_door(pipeline.look(picture, cropped=cropped)) for picture in pictures]
