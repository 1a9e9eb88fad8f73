"""Reads the shipped statistics of strangers' scores, and merges the face sets' into one cautious prior."""

import json
import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kcnrc.errors import InvalidInput
from kcnrc.matching.matcher import Recipe
from kcnrc.plumbing.arrays import Floats

SHIPPED = Path(__file__).with_name("statistics.json")
PRIOR_PEOPLE = (1, 3, 10, 30, 100, 300, 1000)
PRIOR_FACES = (1, 5)
_MARGIN = 0.04  # The next building may be harder than the hardest set seen. The sets differ by about this.


@dataclass(frozen=True)
class SetStatistics:
    """Strangers' best scores on one face set."""

    p90_scores: list[list[float]]  # By PRIOR_FACES, by PRIOR_PEOPLE. A row stops where the set ran out of people.
    rises: list[float]  # From the 90th percentile to the 99th, and on to the 99.9th.
    mismatch_cosine: float

    def stored(self) -> dict[str, object]:
        return {"anchors": self.p90_scores, "rises": self.rises, "mismatch_cosine": self.mismatch_cosine}


@dataclass(frozen=True, eq=False)
class Prior:
    """Strangers' scores with one kind of features, on the hardest of several face sets."""

    sets: tuple[str, ...]
    percentiles: Floats  # The 90th, 99th and 99.9th, by PRIOR_FACES a person, by PRIOR_PEOPLE.
    largest_gallery: int
    mismatch_cosine: float  # Two photos of one person are seldom less alike.

    def threshold(self, rate: float, people: int, faces_each: float) -> float:
        place = min(bisect(PRIOR_PEOPLE, people), len(PRIOR_PEOPLE) - 1)
        smaller, larger = PRIOR_PEOPLE[place - 1 : place + 1]
        onwards = min(math.log(people / smaller) / math.log(larger / smaller), 1)
        few, many = (self.percentiles[..., place - 1 : place + 1] @ (1 - onwards, onwards)).T
        # Each further face adds less than the one before.
        more_faces = (1 - faces_each**-0.25) / (1 - PRIOR_FACES[1] ** -0.25)
        p90, p99, p999 = (few + (many - few) * more_faces).tolist()
        # Beyond what was measured, the tail is taken as exponential, and a stranger's chance as proportional to size.
        decades = math.log10(0.1 / rate * max(people / self.largest_gallery, 1))
        return float(p90 + (p99 - p90) * min(decades, 1) + (p999 - p99) * max(decades - 1, 0))


def statistics_key(pipeline: str, recipe: Recipe) -> str:
    """Pruning is left out: fewer atoms give strangers no higher scores."""
    # Statistics files are keyed by this text. The last word of each key is unused.
    numbers = recipe.kernel_width, recipe.ridge, recipe.locality
    words = pipeline, recipe.method, *numbers, recipe.residual, recipe.n_neighbors, recipe.pca_dimensions, None
    return " ".join(map(str, words))


def prior_for(priors: Mapping[str, Prior], pipeline: str | None, recipe: Recipe) -> Prior | None:
    return priors.get(statistics_key(pipeline or "", recipe))


def merged(sets: Mapping[str, SetStatistics]) -> Prior:
    found = list(sets.values())
    p90_scores = np.array(
        [[row + row[-1:] * (len(PRIOR_PEOPLE) - len(row)) for row in one.p90_scores] for one in found]
    )
    rises = np.cumsum([[0, *one.rises] for one in found], axis=1)
    percentiles = p90_scores[:, None] + rises[..., None, None]
    cautious = percentiles.max(axis=0) + _MARGIN
    return Prior(
        sets=tuple(sets),
        percentiles=np.maximum.accumulate(cautious, axis=1),
        largest_gallery=PRIOR_PEOPLE[max(len(one.p90_scores[0]) for one in found) - 1],
        mismatch_cosine=min(one.mismatch_cosine for one in found),
    )


def read_statistics(path: Path) -> dict[str, dict[str, SetStatistics]]:
    """By `statistics_key`, then by face set."""
    try:
        return {
            key: {
                name: SetStatistics(one["anchors"], one["rises"], one["mismatch_cosine"]) for name, one in sets.items()
            }
            for key, sets in json.loads(path.read_bytes()).items()
        }
    except ValueError, TypeError, AttributeError, KeyError:
        raise InvalidInput("bad_statistics", f"{path} was not written by `kcnrc statistics`.") from None


def read_priors(own: Path | None = None) -> dict[str, Prior]:
    """The user's own file takes the shipped one's place for the features that it covers."""
    statistics = read_statistics(SHIPPED) | (read_statistics(own) if own else {})
    return {key: merged(sets) for key, sets in statistics.items()}
