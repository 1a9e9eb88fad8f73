"""What is fitted to a gallery, and its stored form: plain arrays in an npz file, with a JSON header."""

import io
import json
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Self

import numpy as np

from kcnrc.calibration.holdout import held_out_scores, summarised, supplied_scores
from kcnrc.calibration.policy import GallerySize, StrangerScores
from kcnrc.calibration.priors import Prior
from kcnrc.errors import Unavailable
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.store.faces import Vectors
from kcnrc.store.tables import now

FORMAT = 2  # Raise it with any change to the fields of `Recipe` or `StrangerScores`.
_NONE = np.empty(0)
_SAME_PERSON_RATE = 1e-3


@dataclass(frozen=True)
class Model:
    version: int = 0
    revision: int = 0  # Of the gallery, when it was fitted.
    faces: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    held_out: StrangerScores = field(default_factory=StrangerScores)
    supplied: StrangerScores = field(default_factory=StrangerScores)  # From the user's samples of strangers.
    fitted_at: datetime | None = None
    arrays: dict[str, Floats | Ints] = field(default_factory=dict)  # Empty if the gallery was.

    @classmethod
    def fit(
        cls,
        faces: Vectors,
        size: GallerySize,
        recipe: Recipe,
        prior: Prior | None,
        strangers: Floats = _NONE,
        *,
        version: int = 1,
        revision: int = 0,
    ) -> tuple[Self, Matcher | None]:
        if not size.faces:
            return cls(version, revision, recipe=recipe, fitted_at=now()), None
        bound, sized = same_person_above(prior, size), recipe.for_size(size.faces)
        held_out = summarised(*held_out_scores(sized, faces.rows, faces.owners), bound)
        matcher, arrays = Matcher.fitted(sized, faces.rows, faces.owners, faces.row_ids)
        supplied = supplied_scores(matcher, strangers, bound)
        return cls(version, revision, size.faces, recipe, held_out, supplied, now(), arrays), matcher

    @property
    def age_seconds(self) -> float:
        return (now() - self.fitted_at).total_seconds() if self.fitted_at else float("inf")

    def matcher(self, faces: Vectors) -> Matcher | None:
        if not self.arrays or not len(faces.row_ids):
            return None
        return Matcher.restored(self.recipe.for_size(self.faces), self.arrays, faces.rows, faces.owners, faces.row_ids)

    def to_bytes(self) -> bytes:
        header = {
            "format": FORMAT,
            "version": self.version,
            "revision": self.revision,
            "faces": self.faces,
            "recipe": vars(self.recipe),
            "calibration": astuple(self.held_out),
            "supplied": astuple(self.supplied),
            "fitted_at": self.fitted_at and self.fitted_at.isoformat(),
        }
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **self.arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self | None:
        """None for an earlier format, as the model can be fitted again."""
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            arrays = dict(file)
        header = json.loads(arrays.pop("header").tobytes())
        if header["format"] > FORMAT:
            raise Unavailable("model_too_new", "The model was written by a newer release of kcnrc; upgrade this one.")
        if header["format"] < FORMAT:
            return None
        recipe, fitted_at = Recipe(**header["recipe"]), datetime.fromisoformat(header["fitted_at"])
        held_out, supplied = StrangerScores(*header["calibration"]), StrangerScores(*header["supplied"])
        return cls(
            header["version"], header["revision"], header["faces"], recipe, held_out, supplied, fitted_at, arrays
        )


def same_person_above(prior: Prior | None, size: GallerySize) -> float | None:
    """The score above which two ids are taken for one person."""
    return prior.threshold(_SAME_PERSON_RATE, size.people, size.faces_each) if prior else None
