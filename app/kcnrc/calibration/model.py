"""What is fitted to a gallery, and its stored form: plain arrays in an npz file, with a JSON header."""

import io
import json
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Self

import numpy as np

from kcnrc.calibration.holdout import held_out_scores, supplied_scores
from kcnrc.calibration.thresholds import Calibration, GallerySize, Prior, threshold
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.store.faces import Vectors
from kcnrc.store.tables import now

FORMAT = 1
_NONE = np.empty(0)
_SAME_PERSON_RATE = 1e-3


@dataclass(frozen=True)
class Model:
    version: int = 0
    revision: int = 0  # Of the gallery, when it was fitted.
    faces: int = 0
    recipe: Recipe = field(default_factory=Recipe)
    calibration: Calibration = field(default_factory=Calibration)
    supplied: Calibration = field(default_factory=Calibration)  # From the user's samples of strangers.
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
        same_person_above = threshold(_SAME_PERSON_RATE, size, Calibration(), prior)
        sized = recipe.for_size(size.faces)
        calibration = Calibration.of(held_out_scores(sized, faces.rows, faces.owners, same_person_above))
        matcher, arrays = Matcher.fitted(sized, faces.rows, faces.owners, faces.keys)
        matcher = replace(matcher, usual_crowding=calibration.usual_crowding)
        supplied = Calibration.of(supplied_scores(matcher, strangers, same_person_above))
        return cls(version, revision, size.faces, recipe, calibration, supplied, now(), arrays), matcher

    @property
    def age_seconds(self) -> float:
        return (now() - self.fitted_at).total_seconds() if self.fitted_at else float("inf")

    def matcher(self, faces: Vectors) -> Matcher | None:
        if not self.arrays or not len(faces.keys):
            return None
        matcher = Matcher.restored(self.recipe.for_size(self.faces), self.arrays, faces.rows, faces.owners, faces.keys)
        return matcher and replace(matcher, usual_crowding=self.calibration.usual_crowding)

    def to_bytes(self) -> bytes:
        header = {
            "format": FORMAT,
            "version": self.version,
            "revision": self.revision,
            "faces": self.faces,
            "recipe": asdict(self.recipe),
            "calibration": asdict(self.calibration),
            "supplied": asdict(self.supplied),
            "fitted_at": self.fitted_at and self.fitted_at.isoformat(),
        }
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **self.arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as file:
            arrays = dict(file)
        header = json.loads(arrays.pop("header").tobytes())
        return cls(
            header["version"],
            header["revision"],
            header["faces"],
            Recipe(**header["recipe"]),
            Calibration(**header["calibration"]),
            Calibration(**header["supplied"]),
            datetime.fromisoformat(header["fitted_at"]),
            arrays,
        )
