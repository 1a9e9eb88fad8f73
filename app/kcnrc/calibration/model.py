"""What is fitted to a gallery, and its stored form: plain arrays in an npz file, with a JSON header."""

import io
import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import numpy as np

from kcnrc.calibration.holdout import held_out_scores, summarised, supplied_scores
from kcnrc.calibration.policy import GallerySize, StrangerScores
from kcnrc.calibration.priors import Prior
from kcnrc.errors import Unavailable
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.store.faces import Vectors
from kcnrc.store.tables import now

FORMAT = 2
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
        matcher, arrays = Matcher.fitted(sized, faces.rows, faces.owners, faces.keys)
        supplied = supplied_scores(matcher, strangers, bound)
        return cls(version, revision, size.faces, recipe, held_out, supplied, now(), arrays), matcher

    @property
    def age_seconds(self) -> float:
        return (now() - self.fitted_at).total_seconds() if self.fitted_at else float("inf")

    def matcher(self, faces: Vectors) -> Matcher | None:
        if not self.arrays or not len(faces.keys):
            return None
        return Matcher.restored(self.recipe.for_size(self.faces), self.arrays, faces.rows, faces.owners, faces.keys)

    def to_bytes(self) -> bytes:
        recipe = self.recipe
        header = {
            "format": FORMAT,
            "version": self.version,
            "revision": self.revision,
            "faces": self.faces,
            "recipe": {
                "method": recipe.method,
                "kernel_width": recipe.kernel_width,
                "ridge": recipe.ridge,
                "locality": recipe.locality,
                "residual": recipe.residual,
                "n_neighbors": recipe.n_neighbors,
                "pca_dimensions": recipe.pca_dimensions,
                "max_atoms_per_person": recipe.max_atoms_per_person,
            },
            "calibration": _stored_scores(self.held_out),
            "supplied": _stored_scores(self.supplied),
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
        if header["format"] not in (1, FORMAT):
            raise Unavailable("model_too_new", "The model was written by a newer release of kcnrc; upgrade this one.")
        stored = header["recipe"]
        recipe = Recipe(
            method=stored["method"],
            kernel_width=stored["kernel_width"],
            ridge=stored["ridge"],
            locality=stored["locality"],
            residual=stored["residual"],
            n_neighbors=stored["n_neighbors"],
            pca_dimensions=stored["pca_dimensions"],
            max_atoms_per_person=stored["max_atoms_per_person"],
        )
        held_out, supplied = (_read_scores(header[name], header["format"]) for name in ("calibration", "supplied"))
        fitted_at = datetime.fromisoformat(header["fitted_at"])
        return cls(
            header["version"], header["revision"], header["faces"], recipe, held_out, supplied, fitted_at, arrays
        )


def same_person_above(prior: Prior | None, size: GallerySize) -> float | None:
    """The score above which two ids are taken for one person."""
    return prior.threshold(_SAME_PERSON_RATE, size.people, size.faces_each) if prior else None


def _stored_scores(scores: StrangerScores) -> list[float]:
    sample = scores.people, scores.effective_samples, scores.median, scores.spread
    return [*sample, scores.gallery_faces, scores.dropped_people]


def _read_scores(stored: Any, format: int) -> StrangerScores:
    if format == 1:  # It held the 90th percentile, and the mean excess over that, which is 0.7 spreads.
        spread = stored["excess"] / 0.7
        stored = [
            stored["people"],
            stored["worth"],
            stored["anchor"] - 1.55 * spread,
            spread,
            stored["gallery_faces"],
            0,
        ]
    people, samples, median, spread, faces, dropped = stored
    return StrangerScores(
        people=people,
        effective_samples=samples,
        median=median,
        spread=spread,
        gallery_faces=faces,
        dropped_people=dropped,
    )
