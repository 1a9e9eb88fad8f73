"""Measures the statistics of strangers' scores that thresholds start from."""

import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from kcnrc.calibration.holdout import top_two
from kcnrc.calibration.priors import PRIOR_FACES, PRIOR_PEOPLE, SetStatistics
from kcnrc.calibration.tail import FEWEST_PEOPLE, closeness, mean_and_deviation, score_at, spreads, with_small_leads
from kcnrc.errors import InvalidInput
from kcnrc.evaluation.faceset import FaceSet
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats

_SCORES_A_CELL = 8000
_STRANGERS_A_GALLERY = 200
_FAR_RATE = 0.002  # The furthest point of the tail that a cell has enough scores for.
_MISMATCH_RATE = 0.01


def measure_set(faces: FaceSet, recipe: Recipe) -> SetStatistics:
    faces, rng = faces.only(faces.usable), np.random.default_rng(0)
    anchors: list[list[float]] = []
    own_spreads, scales = defaultdict(list), defaultdict(list)
    for faces_each in PRIOR_FACES:
        anchors.append([])
        for people in PRIOR_PEOPLE:
            if not (galleries := _strangers_scores(faces, recipe, people, faces_each, rng)):
                break
            anchor, far = np.quantile(np.concatenate(galleries)[:, 0], (0.9, 1 - _FAR_RATE)).tolist()
            anchors[-1].append(round(score_at(anchor), 4))
            own_spreads[people].append(spread := (far - anchor) / (spreads(_FAR_RATE) - spreads(0.1)))
            if people >= FEWEST_PEOPLE:
                runner_ups = (one[with_small_leads(*one.T), 1] for one in galleries)
                mean, deviation = np.mean([*map(mean_and_deviation, runner_ups)], axis=0)
                scales[people].append([(anchor - spread * spreads(0.1) - mean) / deviation, spread / deviation])
    if not all(anchors):
        detail = f"{faces.paths[0].parents[1].name} needs 6 people or more, some with {PRIOR_FACES[-1]} usable photos."
        raise InvalidInput("bad_folder", detail)
    return SetStatistics(
        anchors,
        spreads=[round(float(np.mean(found)), 4) for found in own_spreads.values()],
        mismatch_cosine=round(float(np.quantile(_genuine_cosines(faces), _MISMATCH_RATE)), 4),
        runner_up=[np.mean(found, axis=0).round(3).tolist() for found in scales.values()],
    )


def write_statistics(statistics: Mapping[str, Mapping[str, SetStatistics]], path: Path) -> None:
    """One line for each set, so that a change reads well in a diff."""
    blocks = [
        f' "{key}": {{\n' + ",\n".join(f"  {json.dumps(name)}: {json.dumps(vars(one))}" for name, one in sets.items())
        for key, sets in statistics.items()
    ]
    path.write_text("{\n" + "\n },\n".join(blocks) + "\n }\n}\n", encoding="utf-8")


def _strangers_scores(
    faces: FaceSet, recipe: Recipe, people: int, faces_each: int, rng: np.random.Generator
) -> list[Floats]:
    """The two best scores, in closeness, against each of many random galleries of that shape that the set can fill."""
    enough = np.bincount(faces.people[faces.enrollable]) >= faces_each
    if people > min(int(enough.sum()), len(np.unique(faces.people)) - 5):
        return []
    scores: list[Floats] = []
    while sum(map(len, scores)) < _SCORES_A_CELL:
        chosen = rng.choice(np.flatnonzero(enough), people, replace=False)
        shuffled = rng.permutation(np.flatnonzero(faces.enrollable))
        rows = np.concatenate([shuffled[faces.people[shuffled] == one][:faces_each] for one in chosen])
        matcher, _ = Matcher.fitted(recipe, faces.vectors[rows], faces.people[rows], np.arange(len(rows)))
        strangers = rng.permutation(np.flatnonzero(~np.isin(faces.people, chosen)))
        probes = faces.vectors[strangers[: max(_STRANGERS_A_GALLERY, 5 * people)]]
        scores.append(closeness(top_two(*matcher.scores(probes))))
    return scores


def _genuine_cosines(faces: FaceSet) -> Floats:
    groups = (unit_rows(faces.vectors[faces.enrollable & (faces.people == one)]) for one in np.unique(faces.people))
    return np.concatenate([(group @ group.T)[np.triu_indices(len(group), 1)] for group in groups])
