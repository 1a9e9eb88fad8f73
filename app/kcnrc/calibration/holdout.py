"""What a gallery says of strangers' scores: its own people, held out and scored as strangers."""

from dataclasses import dataclass

import numpy as np

from kcnrc.matching import crowding
from kcnrc.matching.matcher import Matcher, Recipe
from kcnrc.plumbing.arrays import Bools, Floats, Ints

_FEWEST_PEOPLE = 5
_FOLDS = 10
_MOST_PROBES = 2000
_MOST_FACES = 100_000


@dataclass(frozen=True)
class StrangerSample:
    scores: Floats  # Each stranger's best score against anyone.
    people: int  # How many people those came from.
    gallery_faces: float  # The size of the galleries that they were scored against.
    usual_crowding: float = 1.0

    @property
    def worth(self) -> float:
        """As how many independent scores these count; one person's photos are alike."""
        return float(np.sqrt(self.people * len(self.scores)))


NO_SAMPLE = StrangerSample(np.empty(0), 0, 0)


def held_out_scores(recipe: Recipe, vectors: Floats, owners: Ints, same_person_above: float | None) -> StrangerSample:
    """Each fold of people is scored by a model fitted without them, so the fit cannot flatter them."""
    rng = np.random.default_rng(0)
    people, person = np.unique(owners, return_inverse=True)
    if len(people) < _FEWEST_PEOPLE:
        return NO_SAMPLE
    place = rng.permutation(len(people))[person]
    used = place < max(_FEWEST_PEOPLE, len(people) * _MOST_FACES / len(owners))
    found = []
    for fold in range(min(_FOLDS, len(people))):
        held = place % _FOLDS == fold
        rest = np.flatnonzero(used & ~held)
        matcher, _ = Matcher.fitted(recipe, vectors[rest], owners[rest], rest)
        share = _MOST_PROBES if len(owners) > _FOLDS * _MOST_PROBES else _MOST_PROBES // _FOLDS
        rows = rng.permutation(np.flatnonzero(used & held))[:share]
        near, scores, crowded = matcher.plain_scores(vectors[rows])
        found.append((owners[rows], *_best(near, scores), crowded, np.full(len(rows), len(rest))))
        if share == _MOST_PROBES:
            break
    strangers, winners, best, crowded, sizes = map(np.concatenate, zip(*found, strict=True))
    keep = ~_enrolled_twice(strangers, winners, best, same_person_above)
    usual = crowding.usual(crowded) if len(people) >= crowding.FEWEST_PEOPLE else 1.0
    return StrangerSample(best[keep], len(np.unique(strangers[keep])), float(np.mean(sizes)), usual)


def supplied_scores(matcher: Matcher, vectors: Floats, same_person_above: float | None) -> StrangerSample:
    """Each vector is taken to be of a different stranger."""
    if vectors.shape[1:] != matcher.space.centre.shape:
        return NO_SAMPLE
    _, best = best_scores(matcher, vectors)
    alone = np.arange(len(best))
    best = best[~_enrolled_twice(alone, alone, best, same_person_above, most_share=0.05)]
    return StrangerSample(best, len(best), matcher.dictionary.count)


def best_scores(matcher: Matcher, vectors: Floats) -> tuple[Ints, Floats]:
    return _best(*matcher.scores(vectors))


def _best(owners: Ints, scores: Floats) -> tuple[Ints, Floats]:
    return owners[np.arange(len(owners)), scores.argmax(axis=1)], scores.max(axis=1)


def _enrolled_twice(
    strangers: Ints, winners: Ints, scores: Floats, bound: float | None, most_share: float = 0.5
) -> Bools:
    """Scores between two ids that are plainly one person. Left in, they would lock everyone out."""
    if bound is None:
        middle, upper = np.quantile(scores, (0.5, 0.75))
        bound = float(middle + 10 * (upper - middle))
    pairs = np.minimum(strangers, winners) * 2**32 + np.maximum(strangers, winners)
    twice = np.isin(pairs, pairs[scores > bound])
    # If many people look like someone else, that is what these features are like.
    few = len(np.unique(strangers[twice])) <= max(4, len(np.unique(strangers)) * most_share)
    return twice if few else np.zeros_like(twice)
