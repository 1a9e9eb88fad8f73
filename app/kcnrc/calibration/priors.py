"""Reads the shipped statistics of strangers' scores, and merges the face sets' into one cautious prior."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kcnrc.calibration.thresholds import PRIOR_PEOPLE, Prior
from kcnrc.errors import InvalidInput
from kcnrc.matching.matcher import Recipe

SHIPPED = Path(__file__).with_name("statistics.json")
_MARGIN = 0.04  # The next building may be harder than the hardest set seen. The sets differ by about this.


@dataclass(frozen=True)
class SetStatistics:
    """What one face set showed. A row of anchors stops where the set ran out of people."""

    anchors: list[list[float]]
    rises: list[float]
    mismatch_cosine: float


def statistics_key(pipeline: str, recipe: Recipe) -> str:
    """Pruning is left out: fewer atoms give strangers no higher scores."""
    # Statistics files are keyed by this text. The last word of each key is unused.
    numbers = recipe.kernel_width, recipe.ridge, recipe.locality
    words = pipeline, recipe.method, *numbers, recipe.residual, recipe.n_neighbors, recipe.pca_dimensions, None
    return " ".join(map(str, words))


def merged(sets: Mapping[str, SetStatistics]) -> Prior:
    found = list(sets.values())
    anchors = np.array([[row + row[-1:] * (len(PRIOR_PEOPLE) - len(row)) for row in one.anchors] for one in found])
    rises = np.cumsum([[0, *one.rises] for one in found], axis=1)
    percentiles = anchors[:, None] + rises[..., None, None]
    cautious = percentiles.max(axis=0) + _MARGIN
    return Prior(
        sets=tuple(sets),
        percentiles=np.maximum.accumulate(cautious, axis=1),
        largest_gallery=PRIOR_PEOPLE[max(len(one.anchors[0]) for one in found) - 1],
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
    except (ValueError, TypeError, AttributeError, KeyError):
        raise InvalidInput("bad_statistics", f"{path} was not written by `kcnrc statistics`.") from None


def read_priors(own: Path | None = None) -> dict[str, Prior]:
    """The user's own file takes the shipped one's place for the features that it covers."""
    statistics = read_statistics(SHIPPED) | (read_statistics(own) if own else {})
    return {key: merged(sets) for key, sets in statistics.items()}
