"""Reads the shipped statistics of strangers' scores, and merges the face sets' into one cautious prior."""

import json
import math
from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from kcnrc.calibration.tail import FEWEST_PEOPLE, RunnerUpScale, closeness, score_at, spreads
from kcnrc.errors import InvalidInput
from kcnrc.matching.matcher import Recipe
from kcnrc.plumbing.arrays import Floats

SHIPPED = Path(__file__).with_name("statistics.json")
PRIOR_PEOPLE = (1, 3, 10, 30, 100, 300, 1000)
PRIOR_FACES = (1, 5)
MARGIN_SPREADS = 0.8  # The next building may be harder than the hardest set. The sets differ by about this.


@dataclass(frozen=True)
class SetStatistics:
    """Strangers' best scores on one face set. Rows go by PRIOR_PEOPLE, and stop where the set ran out of people."""

    anchors: list[list[float]]  # Their 90th percentile: a row for each of PRIOR_FACES.
    spreads: list[float]  # In closeness.
    mismatch_cosine: float
    # A `RunnerUpScale` for each size, from FEWEST_PEOPLE on.
    runner_up: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Prior:
    """Strangers' scores with one kind of features, on several face sets."""

    sets: tuple[str, ...]
    anchors: Floats  # In closeness: by set, by PRIOR_FACES a person, by PRIOR_PEOPLE.
    spreads: Floats  # By set, by PRIOR_PEOPLE.
    largest_gallery: int
    mismatch_cosine: float  # Two photos of one person are seldom less alike.
    scales: Floats  # By PRIOR_PEOPLE, unless no set was large enough. The best stands out more among more people.

    def threshold(self, rate: float, people: int, faces_each: float) -> float:
        """That of the hardest set, with a margin."""
        few, many = _at(people, self.anchors).T
        # Each further face adds less than the one before.
        anchors = few + (many - few) * (1 - faces_each**-0.25) / (1 - PRIOR_FACES[1] ** -0.25)
        # Beyond what was measured, a stranger's chance is taken as proportional to size.
        above = _at(people, self.spreads) * (spreads(rate * min(self.largest_gallery / people, 1)) - spreads(0.1))
        hardest = float((anchors + above).max())
        return score_at(hardest + MARGIN_SPREADS * self.widest_spread(people))

    def widest_spread(self, people: int) -> float:
        return float(_at(people, self.spreads).max())

    def scale(self, people: int) -> RunnerUpScale | None:
        return RunnerUpScale(*_at(people, self.scales).tolist()) if self.scales.size else None


def _at(people: int, by_people: Floats) -> Floats:
    place = min(bisect(PRIOR_PEOPLE, people), len(PRIOR_PEOPLE) - 1)
    smaller, larger = PRIOR_PEOPLE[place - 1 : place + 1]
    onwards = min(math.log(people / smaller) / math.log(larger / smaller), 1)
    return np.asarray(by_people[..., place - 1 : place + 1] @ (1 - onwards, onwards))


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
    longest = max(found, key=lambda one: len(one.anchors[0])).anchors
    anchors = np.array([[*map(_continued, one.anchors, longest, strict=True)] for one in found])
    scales = [np.median([*filter(None, row)], axis=0) for row in zip_longest(*(one.runner_up for one in found))]
    return Prior(
        sets=tuple(sets),
        anchors=closeness(np.maximum.accumulate(anchors, axis=1)),
        spreads=np.array([_filled(_capped(one.spreads, found)) for one in found]),
        largest_gallery=PRIOR_PEOPLE[len(longest[0]) - 1],
        mismatch_cosine=min(one.mismatch_cosine for one in found),
        scales=np.array(_filled(scales[:1] * PRIOR_PEOPLE.index(FEWEST_PEOPLE) + scales)).T,
    )


def _filled[T](row: list[T]) -> list[T]:
    return row + row[-1:] * (len(PRIOR_PEOPLE) - len(row))


def _capped(row: list[float], found: list[SetStatistics]) -> list[float]:
    """A small set's last spread rests on a handful of strangers. At a size that most sets fill, theirs bound it."""
    theirs = [one.spreads[len(row)] for one in found if len(one.spreads) > len(row)]
    return [*row, min(row[-1], max(theirs))] if 2 * len(theirs) > len(found) else row


def _continued(row: list[float], longest: list[float]) -> list[float]:
    """Where a set ran out of people, it is taken to rise and fall as the largest does."""
    full = _filled(longest)
    return row + [row[-1] + later - full[len(row) - 1] for later in full[len(row) :]]


def _set_statistics(stored: dict[str, Any]) -> SetStatistics:
    """Files of format 1 have `rises`, from the anchors to the 99th percentile and on to the 99.9th."""
    if rises := stored.pop("rises", None):
        lower, upper = closeness(np.concatenate(stored["anchors"]).mean() + np.array([0, sum(rises)]))
        stored["spreads"] = [float(upper - lower) / (spreads(0.001) - spreads(0.1))]
    return SetStatistics(**stored)


def read_statistics(path: Path) -> dict[str, dict[str, SetStatistics]]:
    """By `statistics_key`, then by face set."""
    try:
        return {
            key: {name: _set_statistics(one) for name, one in sets.items()}
            for key, sets in json.loads(path.read_bytes()).items()
        }
    except ValueError, TypeError, AttributeError, KeyError:
        raise InvalidInput("bad_statistics", f"{path} was not written by `kcnrc statistics`.") from None


def read_priors(own: Path | None = None) -> dict[str, Prior]:
    """The user's own file takes the shipped one's place for the features that it covers."""
    statistics = read_statistics(SHIPPED) | (read_statistics(own) if own else {})
    return {key: merged(sets) for key, sets in statistics.items()}
