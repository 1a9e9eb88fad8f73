"""What is fitted to a gallery, and its stored form: plain arrays in an npz file, with a JSON header."""

import io
import json
from dataclasses import astuple, dataclass, field
from datetime import datetime
from typing import Self

import numpy as np

from kcnrc.calibration.holdout import MOST_PROBES, held_out_scores, top_two
from kcnrc.calibration.policy import Evidence, GallerySize, gallery_threshold
from kcnrc.calibration.priors import Prior
from kcnrc.calibration.tail import FEWEST_PEOPLE, RunnerUpScale, StrangerScores
from kcnrc.errors import Unavailable
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats, Ints
from kcnrc.store.faces import Vectors
from kcnrc.store.tables import now

FORMAT = 3  # Raise it with any change to the fields of `Recipe` or `StrangerScores`.
_NONE = np.empty(0)
_FALSE_PAIRS = 0.1  # How many pairs of different people a fit may name, on average.
_MOST_PEOPLE_PAIRED = 300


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
    duplicates: list[list[int]] = field(default_factory=list)  # Pairs of people who seem to be one.
    mismatch_cosine: float = 0.5  # For a network that ships with no such limit.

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
        sized, scale = recipe.for_size(size.faces), runner_up_scale(prior, recipe, size)
        held_out = supplied = StrangerScores()
        if scale:
            held_out = StrangerScores.of(*held_out_scores(sized, faces.rows, faces.owners), scale)
        matcher, arrays = Matcher.fitted(sized, faces.rows, faces.owners, faces.row_ids)
        if len(strangers):  # Each is taken to be of a different stranger.
            scores = top_two(*matcher.scores(strangers))
            supplied = StrangerScores.of(np.arange(len(scores)), scores, matcher.dictionary.count, scale)
        found = _duplicates(matcher, faces, Evidence(size, prior, held_out)), mismatch_cosine(faces)
        return cls(version, revision, size.faces, recipe, held_out, supplied, now(), arrays, *found), matcher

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
            "duplicates": self.duplicates,
            "mismatch_cosine": self.mismatch_cosine,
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
        plain = {name: header[name] for name in ("version", "revision", "faces", "duplicates", "mismatch_cosine")}
        return cls(**plain, recipe=recipe, held_out=held_out, supplied=supplied, fitted_at=fitted_at, arrays=arrays)


def runner_up_scale(prior: Prior | None, recipe: Recipe, size: GallerySize) -> RunnerUpScale | None:
    """None if the gallery is too small for its runner-ups to count."""
    return (
        None if size.people < FEWEST_PEOPLE else (prior and prior.scale(size.people)) or RunnerUpScale.assumed(recipe)
    )


def mismatch_cosine(faces: Vectors) -> float:
    """A cosine that 99 in 100 pairs of different people stay under. It is the stricter, the fewer there are to tell."""
    rows = np.unique(faces.owners, return_index=True)[1][-_MOST_PEOPLE_PAIRED:]
    units = unit_rows(faces.rows[rows])
    seen = max(float(np.quantile((units @ units.T)[np.triu_indices(len(rows), 1)], 0.99)), 0) if len(rows) > 1 else 0
    return seen + (1 - seen) * 2 / (len(rows) + 3)


def _duplicates(matcher: Matcher, faces: Vectors, evidence: Evidence) -> list[list[int]]:
    """Pairs of people of whom one's newer faces score as the other, the likest first."""
    vectors, owners = faces.rows[-MOST_PROBES:], faces.owners[-MOST_PROBES:]
    if (bound := gallery_threshold(evidence, _FALSE_PAIRS / len(owners))) is None:
        return []
    others, scores = matcher.scores(vectors, without=owners)
    probes, places = np.nonzero(scores > bound)
    pairs = np.sort(np.column_stack([owners[probes], others[probes, places]]))[np.argsort(-scores[probes, places])]
    return [*map(list, dict.fromkeys(map(tuple, pairs.tolist())))][:MOST_PROBES]
