"""What a gallery says of strangers' scores: its own people, held out and scored as strangers."""

import numpy as np

from kcnrc.calibration.policy import StrangerScores
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.plumbing.arrays import Bools, Floats, Ints

_FEWEST_PEOPLE = 5
_FOLDS = 10
_MOST_PROBES = 2000
_MOST_FACES = 100_000


def held_out_scores(recipe: Recipe, vectors: Floats, owners: Ints) -> tuple[Ints, Ints, Floats, float]:
    """Each probe's person, best match and score, and the mean size of the galleries that they were scored against.

    Each fold of people is scored by a model fitted without them, so the fit cannot flatter them.
    """
    rng = np.random.default_rng(0)
    people, person = np.unique(owners, return_inverse=True)
    if len(people) < _FEWEST_PEOPLE:
        return owners[:0], owners[:0], np.empty(0), 0
    place = rng.permutation(len(people))[person]
    used = place < max(_FEWEST_PEOPLE, len(people) * _MOST_FACES / len(owners))
    found = []
    for fold in range(min(_FOLDS, len(people))):
        held = place % _FOLDS == fold
        rest = np.flatnonzero(used & ~held)
        matcher, _ = Matcher.fitted(recipe, vectors[rest], owners[rest], rest)
        share = _MOST_PROBES if len(owners) > _FOLDS * _MOST_PROBES else _MOST_PROBES // _FOLDS
        rows = rng.permutation(np.flatnonzero(used & held))[:share]
        found.append((owners[rows], *best_scores(matcher, vectors[rows]), np.full(len(rows), len(rest))))
        if share == _MOST_PROBES:
            break
    strangers, winners, best, sizes = map(np.concatenate, zip(*found, strict=True))
    return strangers, winners, best, float(np.mean(sizes))


def summarised(
    strangers: Ints,
    winners: Ints,
    scores: Floats,
    gallery_faces: float,
    same_person_above: float | None,
    most_dropped: float = 0.5,
) -> StrangerScores:
    """Without the scores between two ids that are plainly one person, which would lock everyone out."""
    if not len(scores):
        return StrangerScores()
    twice = _enrolled_twice(strangers, winners, scores, same_person_above)
    dropped = len(np.unique(strangers[twice]))
    if dropped > max(4, len(np.unique(strangers)) * most_dropped):  # Then that is what these features are like.
        twice, dropped = np.zeros_like(twice), 0
    return StrangerScores.of(scores[~twice], len(np.unique(strangers[~twice])), gallery_faces, dropped)


def supplied_scores(matcher: Matcher, vectors: Floats, same_person_above: float | None) -> StrangerScores:
    """Each vector is taken to be of a different stranger."""
    if not len(vectors):
        return StrangerScores()
    each, scores = np.arange(len(vectors)), best_scores(matcher, vectors)[1]
    return summarised(each, each, scores, matcher.dictionary.count, same_person_above, most_dropped=0.05)


def best_scores(matcher: Matcher, vectors: Floats) -> tuple[Ints, Floats]:
    owners, scores = matcher.scores(vectors)
    return owners[np.arange(len(owners)), scores.argmax(axis=1)], scores.max(axis=1)


def _enrolled_twice(strangers: Ints, winners: Ints, scores: Floats, bound: float | None) -> Bools:
    if bound is None:
        middle, upper = np.quantile(scores, (0.5, 0.75))
        bound = float(middle + 10 * (upper - middle))
    pairs = np.minimum(strangers, winners) * 2**32 + np.maximum(strangers, winners)
    return np.isin(pairs, pairs[scores > bound])
