"""Turns uploads into embeddings or rejection reasons."""

from dataclasses import dataclass, field

import numpy as np

from kcnrc.errors import InvalidInput
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.reasons import Reason
from kcnrc.vision import quality
from kcnrc.vision.decode import Picture
from kcnrc.vision.pipeline import LEAST_RIVAL, Face, Pipeline, Sighting
from kcnrc.vision.recognisability import check_for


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


def read_for_door(sighting: Sighting | None, pipeline: Pipeline) -> Reading:
    return _read(sighting, pipeline, for_enrolment=False)


def read_for_enrolment(picture: Picture, pipeline: Pipeline, *, cropped: bool) -> Reading:
    """If the photo is refused only because it is sideways or upside down, says so."""

    def read(picture: Picture) -> Reading:
        return _read(pipeline.look(picture, cropped=cropped, rivals_from=LEAST_RIVAL), pipeline, for_enrolment=True)

    reading = read(picture)
    if reading.complaint in ("no_face", "unrecognisable", "blurred") and any(
        read(picture.turned(degrees)).complaint is None for degrees in (90, 180, 270)
    ):
        return Reading(complaint="not_upright")
    return reading


def face_complaint(sighting: Sighting, *, for_enrolment: bool) -> Reason | None:
    if for_enrolment and not sighting.has_clear_subject():
        return "several_faces"
    return (quality.ENROLMENT if for_enrolment else quality.DOOR).complaint(sighting.face.quality())


def is_recognisable(face: Face, vector: Floats, pipeline: Pipeline, *, for_enrolment: bool) -> bool:
    """A judge sees only what is enrolled: with no damaged face stored, a damaged frame resembles nobody."""
    if pipeline.judge and for_enrolment:
        pipeline = pipeline.judge()
        vector = pipeline.embedder(face.crop, face.in_crop)
    check = check_for(pipeline.version)
    return check is None or bool(check.passes(vector, for_enrolment=for_enrolment))


def _read(sighting: Sighting | None, pipeline: Pipeline, *, for_enrolment: bool) -> Reading:
    if sighting is None:
        return Reading(complaint="no_face")
    if complaint := face_complaint(sighting, for_enrolment=for_enrolment):
        return Reading(None, complaint, sighting)
    if not is_recognisable(sighting.face, vector := sighting.face.vector(), pipeline, for_enrolment=for_enrolment):
        return Reading(None, "unrecognisable", sighting)
    return Reading(vector, None, sighting)


def check_length(vector: Floats, expected: int) -> None:
    if len(vector) != expected:
        raise InvalidInput("bad_vector", f"vectors: this gallery's have {expected} numbers, not {len(vector)}.")


def read_frame(picture: Picture, pipeline: Pipeline, *, cropped: bool) -> Reading:
    return read_for_door(pipeline.look(picture, cropped=cropped), pipeline)
