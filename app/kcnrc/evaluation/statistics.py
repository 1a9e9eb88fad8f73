"""Measures the statistics of strangers' scores that thresholds start from."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from kcnrc.calibration.holdout import best_scores
from kcnrc.calibration.priors import PRIOR_FACES, PRIOR_PEOPLE, SetStatistics
from kcnrc.errors import InvalidInput
from kcnrc.evaluation.faceset import FaceSet
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats

_SCORES_A_CELL = 8000
_STRANGERS_A_GALLERY = 200
_MISMATCH_RATE = 0.01


def measure_set(faces: FaceSet, recipe: Recipe) -> SetStatistics:
    faces = faces.only(faces.usable)
    rng = np.random.default_rng(0)
    p90_scores: list[list[float]] = []
    above_p90 = []
    for faces_each in PRIOR_FACES:
        p90_scores.append([])
        for people in PRIOR_PEOPLE:
            scores = _strangers_scores(faces, recipe, people, faces_each, rng)
            if scores is None:
                break
            p90 = float(np.quantile(scores, 0.9))
            p90_scores[-1].append(round(p90, 4))
            above_p90.append(scores - p90)
    if not all(p90_scores):
        detail = f"{faces.paths[0].parents[1].name} needs 6 people or more, some with {PRIOR_FACES[-1]} usable photos."
        raise InvalidInput("bad_folder", detail)
    pooled = np.concatenate(above_p90)
    first, second = np.quantile(pooled, (0.99, 0.999)).tolist()
    return SetStatistics(
        p90_scores,
        rises=[round(first, 4), round(second - first, 4)],
        mismatch_cosine=round(float(np.quantile(_genuine_cosines(faces), _MISMATCH_RATE)), 4),
    )


def write_statistics(statistics: Mapping[str, Mapping[str, SetStatistics]], path: Path) -> None:
    """One line for each set, so that a change reads well in a diff."""
    blocks = [
        f' "{key}": {{\n'
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(one.stored())}" for name, one in sets.items())
        for key, sets in statistics.items()
    ]
    path.write_text("{\n" + "\n },\n".join(blocks) + "\n }\n}\n", encoding="utf-8")


def _strangers_scores(
    faces: FaceSet, recipe: Recipe, people: int, faces_each: int, rng: np.random.Generator
) -> Floats | None:
    """Best scores against many random galleries of that shape, or None if the set cannot fill one."""
    enough = np.bincount(faces.people[faces.enrollable]) >= faces_each
    if people > min(int(enough.sum()), len(np.unique(faces.people)) - 5):
        return None
    scores: list[Floats] = []
    while sum(map(len, scores)) < _SCORES_A_CELL:
        chosen = rng.choice(np.flatnonzero(enough), people, replace=False)
        shuffled = rng.permutation(np.flatnonzero(faces.enrollable))
        rows = np.concatenate([shuffled[faces.people[shuffled] == one][:faces_each] for one in chosen])
        matcher, _ = Matcher.fitted(recipe, faces.vectors[rows], faces.people[rows], np.arange(len(rows)))
        strangers = rng.permutation(np.flatnonzero(~np.isin(faces.people, chosen)))
        scores.append(best_scores(matcher, faces.vectors[strangers[: max(_STRANGERS_A_GALLERY, 5 * people)]])[1])
    return np.concatenate(scores)


def _genuine_cosines(faces: FaceSet) -> Floats:
    groups = (unit_rows(faces.vectors[faces.enrollable & (faces.people == one)]) for one in np.unique(faces.people))
    return np.concatenate([(group @ group.T)[np.triu_indices(len(group), 1)] for group in groups])
