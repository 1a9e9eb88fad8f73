"""Tries a network on a gallery's own crops, before the gallery comes to depend on it."""

import numpy as np
from sqlalchemy import Connection

from kcnrc.errors import Conflict
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats
from kcnrc.store import faces
from kcnrc.store.cipher import Cipher
from kcnrc.vision.decode import Picture
from kcnrc.vision.pipeline import Pipeline

_PEOPLE = 40
# SFace recognises all of a sample. With a wrong `mean` or `std`, different people have a cosine of over 0.9.
_LEAST_RECOGNISED, _HIGHEST_STRANGERS_COSINE = 0.7, 0.8


def sample_crops(connection: Connection, cipher: Cipher, gallery: int) -> list[bytes]:
    """One crop each of the first people."""
    by_person = {face.person: face.row_id for face in faces.page(connection, gallery, 0, 25 * _PEOPLE) if face.usable}
    return list(filter(None, (faces.crop(connection, cipher, face) for face in list(by_person.values())[:_PEOPLE])))


def try_features(pipeline: Pipeline, crops: list[bytes], *, cropped: bool) -> None:
    """Raises unless it tells the people apart, and knows each again in a mirrored, darker copy of their crop."""
    pairs = [pair for crop in crops if (pair := _both_vectors(pipeline, crop, cropped))]
    if len(pairs) < 2:
        return
    plain, altered = (unit_rows(np.array(vectors)) for vectors in zip(*pairs, strict=True))
    cosines = plain @ altered.T
    recognised = int((cosines.argmax(axis=0) == np.arange(len(pairs))).sum())
    strangers = float(np.median((plain @ plain.T)[np.triu_indices(len(pairs), 1)]))
    if recognised < _LEAST_RECOGNISED * len(pairs) or strangers > _HIGHEST_STRANGERS_COSINE:
        detail = (
            f"features: tried on this gallery's crops, they recognise {recognised} of {len(pairs)} people, and give "
            f"different people a cosine of {strangers:.2f}. They need {_LEAST_RECOGNISED:.0%} and at most "
            f"{_HIGHEST_STRANGERS_COSINE}; check `mean`, `std` and `channels` in the model card."
        )
        raise Conflict("features_failed_trial", detail, recognised=recognised, tried=len(pairs))


def _both_vectors(pipeline: Pipeline, crop: bytes, cropped: bool) -> tuple[Floats, Floats] | None:
    sighting = pipeline.look(Picture(crop), cropped=cropped)
    if sighting is None:
        return None
    face = sighting.face
    altered = pipeline.embedder((face.crop[:, ::-1] * 0.7).astype(np.uint8), face.in_crop.mirrored(face.crop.shape[1]))
    return face.vector(), altered
