"""Writes the shipped damage directions, from the development half of LFW: python -m devtools.damage_directions"""

import numpy as np

from devtools.damage import FORESEEN, damaged
from devtools.faces import WEIGHTS, lfw_portraits
from kcnrc.evaluation.faceset import in_parallel
from kcnrc.methods.kernels import unit_rows
from kcnrc.vision.catalogue import Catalogue
from kcnrc.vision.decode import Picture
from kcnrc.vision.recognisability import DIRECTIONS_FILE

_PEOPLE = {"sface": 300, "buffalo_s": 100, "classic": 120}
_FEWEST_FOUND = 20
# Milder damage brings no two people close enough to match.
_SHORTEST_DIRECTION = {"sface": 0.3, "buffalo_s": 0.3, "classic": 0.45}


def mean_vector(pipeline, photos, damage):
    def embed(photo):
        sighting = pipeline.look(Picture(damaged(photo.read_bytes(), damage)))
        return sighting and sighting.face.vector()

    found = [vector for vector in in_parallel(embed, photos, "Embedding") if vector is not None]
    return unit_rows(np.array(found)).mean(axis=0) if len(found) >= _FEWEST_FOUND else None


def measure(features):
    """The centre, then one row for each kind of damage."""
    pipeline, photos = Catalogue(WEIGHTS).pipeline(features), lfw_portraits(development=True)[: _PEOPLE[features]]
    clean = mean_vector(pipeline, photos, lambda pixels: pixels)
    # To `classic`, a stretched face looks like any face that was cropped more tightly.
    kinds = [damage for name, damage in FORESEEN.items() if features != "classic" or "stretched" not in name]
    means = np.array([mean for damage in kinds if (mean := mean_vector(pipeline, photos, damage)) is not None])
    if features != "classic":  # Its mean is LFW's own, and other cameras' faces do not share it.
        centre, directions = 0 * clean, means - np.outer(means @ clean, clean) / (clean @ clean)
    else:
        centre, directions = clean, means - clean
    return np.vstack(
        [centre, unit_rows(directions[np.linalg.norm(directions, axis=1) > _SHORTEST_DIRECTION[features]])]
    ).astype(np.float16)


if __name__ == "__main__":
    np.savez_compressed(DIRECTIONS_FILE, **{features: measure(features) for features in _PEOPLE})
