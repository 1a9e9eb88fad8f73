"""Reads the shipped statistics of strangers' scores, and merges the face sets' into one cautious prior."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np

from kcnrc.engine.matcher import Recipe
from kcnrc.engine.thresholds import PRIOR_PEOPLE, Prior

SHIPPED = Path(__file__).with_name("statistics.json")
_CAUTION = 0.75  # Standard deviations between the sets.


@dataclass(frozen=True)
class SetStatistics:
    """What one face set showed. A row of anchors stops where the set ran out of people."""

    anchors: list[list[float]]
    rises: list[float]
    mismatch_cosine: float


def statistics_key(pipeline: str, recipe: Recipe) -> str:
    """Pruning is left out: fewer atoms give strangers no higher scores."""
    return " ".join(map(str, (pipeline, *astuple(replace(recipe, max_atoms_per_person=None)))))


def merged(sets: Mapping[str, SetStatistics]) -> Prior:
    found = list(sets.values())
    anchors = np.array([[row + row[-1:] * (len(PRIOR_PEOPLE) - len(row)) for row in one.anchors] for one in found])
    rises = np.cumsum([[0, *one.rises] for one in found], axis=1)
    percentiles = anchors[:, None] + rises[..., None, None]
    # The next building may be harder than the hardest set seen, the more so the more the sets differ.
    cautious = percentiles.max(axis=0) + _CAUTION * percentiles.std(axis=0).mean(axis=0)
    return Prior(
        sets=tuple(sets),
        percentiles=np.maximum.accumulate(cautious, axis=1),
        largest_gallery=PRIOR_PEOPLE[max(len(one.anchors[0]) for one in found) - 1],
        mismatch_cosine=min(one.mismatch_cosine for one in found),
    )


def read_priors(path: Path = SHIPPED) -> dict[str, Prior]:
    """By `statistics_key`."""
    return {
        key: merged({name: SetStatistics(**figures) for name, figures in sets.items()})
        for key, sets in json.loads(path.read_bytes()).items()
    }
