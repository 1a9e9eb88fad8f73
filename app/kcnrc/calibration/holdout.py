"""What a gallery says of strangers' scores: its own people, held out and scored as strangers."""

import numpy as np

from kcnrc.calibration.tail import FEWEST_PEOPLE
from kcnrc.matching.matcher import LOWEST_SCORE, Matcher, Recipe
from kcnrc.plumbing.arrays import Floats, Ints

_FOLDS = 10
MOST_PROBES = 2000
_MOST_FACES = 100_000


def held_out_scores(recipe: Recipe, vectors: Floats, owners: Ints) -> tuple[Ints, Floats, float]:
    """Each probe's person and two best scores, and the mean size of the galleries that they were scored against.

    Each fold of people is scored by a model fitted without them, so the fit cannot flatter them.
    """
    rng = np.random.default_rng(0)
    people, person = np.unique(owners, return_inverse=True)
    if len(people) < 3:
        return owners[:0], np.empty((0, 2)), 0
    place = rng.permutation(len(people))[person]
    used = place < max(FEWEST_PEOPLE, len(people) * _MOST_FACES / len(owners))
    found = []
    for fold in range(min(_FOLDS, len(people))):
        held = place % _FOLDS == fold
        rest = np.flatnonzero(used & ~held)
        matcher, _ = Matcher.fitted(recipe, vectors[rest], owners[rest], rest)
        share = MOST_PROBES if len(owners) > _FOLDS * MOST_PROBES else MOST_PROBES // _FOLDS
        rows = rng.permutation(np.flatnonzero(used & held))[:share]
        found.append((owners[rows], top_two(*matcher.scores(vectors[rows])), np.full(len(rows), len(rest))))
        if share == MOST_PROBES:
            break
    strangers, scores, sizes = map(np.concatenate, zip(*found, strict=True))
    return strangers, scores, float(np.mean(sizes))


def top_two(owners: Ints, scores: Floats) -> Floats:
    """From `Matcher.scores`: each probe's best score, and the best of any other person."""
    winners = np.take_along_axis(owners, scores.argmax(axis=1, keepdims=True), axis=1)
    return np.column_stack([scores.max(axis=1), np.where(owners == winners, LOWEST_SCORE, scores).max(axis=1)])
