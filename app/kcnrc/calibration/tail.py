"""The one model of strangers' best scores: a median, a spread, and a normal tail with a little skew.

Scores crowd together as they near 1. So all of it is in closeness, -ln(1 - score), in which they have one shape.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from kcnrc.matching.matcher import LOWEST_SCORE, Recipe
from kcnrc.plumbing.arrays import Bools, Floats, Ints
from kcnrc.schemas.galleries import DEFAULT_BUDGET

FEWEST_PEOPLE = 10  # Among fewer, the runner-up says little of the best.
_SKEW = 0.1  # With it 1 stranger in 10 lies 1.6 spreads above the median, 1 in 100 lies 3.2, and 1 in 1,000 lies 4.5.
_LOWEST_SPREAD = 0.02


def closeness(scores: ArrayLike) -> Floats:
    return np.asarray(-np.log(1 - np.minimum(scores, 0.999)))


def score_at(closeness: float) -> float:
    return -math.expm1(-closeness)


def spreads(rate: float) -> float:
    """How far above their median that share of strangers' scores lies."""
    deviations = -NormalDist().inv_cdf(min(rate, 0.5))
    return (deviations + _SKEW * deviations**2) / (math.sqrt(2 / math.pi) + _SKEW)


def mean_and_deviation(scores: Floats) -> tuple[float, float]:
    """The mean distance from the mean, which one far score moves less than it does the standard deviation."""
    return float(scores.mean()), float(np.abs(scores - scores.mean()).mean())


class RunnerUpScale(NamedTuple):
    """In the runner-ups' deviations: how far the best scores' median lies above their mean, and its spread."""

    gap: float = 1.2
    spread: float = 1.9

    @classmethod
    def assumed(cls, recipe: Recipe) -> Self:
        """For features that have no statistics. The best score stands further out with these two settings."""
        factor = (1.15 if recipe.method == "cnrc_klfda" else 1) * (1.8 if recipe.residual == "scaled" else 1)
        return cls(*(factor * one for one in cls()))


@dataclass(frozen=True)
class StrangerScores:
    """A sample of strangers' best scores, reduced to what a threshold needs."""

    people: int = 0
    effective_samples: float = 0.0  # One person's photos are alike, and count for less.
    median: float = 0.0
    spread: float = 0.0
    gallery_faces: float = 0.0  # How many they were scored against.
    dropped_people: int = 0  # Left out for scoring like someone who is enrolled.

    @classmethod
    def of(cls, strangers: Ints, top_two: Floats, gallery_faces: float, scale: RunnerUpScale | None) -> Self:
        """From each probe's best score and runner-up. Without a `scale`, from the best alone.

        A stranger who is in truth enrolled, under another id, raises their best score by any amount, but not their
        runner-up. A camera or a population whose faces are alike raises both. So the runner-ups are what is measured.
        """
        if len(strangers) < 3:
            return cls()
        best, runner_up = closeness(top_two).T
        used = with_small_leads(best, runner_up)
        if (top_two[used, 1] == LOWEST_SCORE).any():  # One person's faces fill the search.
            scale = None
        gap, factor = scale or (0, 1)
        scores, used = (runner_up, used) if scale else (best, np.ones(len(best), bool))
        # Leaving out a true stranger hardly moves the runner-ups, but it would cut the best scores' own tail.
        kept = _are_strangers(best, scores, used, gap + factor * spreads(DEFAULT_BUDGET ** (1 if scale else 2)))
        (mean, deviation), people = mean_and_deviation(scores[kept & used]), len(np.unique(strangers[kept]))
        tail = mean + gap * deviation, max(factor * deviation, _LOWEST_SPREAD)
        return cls(people, math.sqrt(people * kept.sum()), *tail, gallery_faces, len(np.unique(strangers[~kept])))

    def threshold(self, rate: float, faces: int, extra_spreads: float = 0) -> float:
        """For a gallery that now has that many faces: twice the faces at most double a stranger's chance."""
        above = spreads(rate * min(self.gallery_faces / faces, 1)) + extra_spreads
        return score_at(self.median + self.spread * above)


def with_small_leads(best: Floats, runner_up: Floats) -> Bools:
    """All but the quarter whose best leads most. Someone's second id is among those, and holds the runner-up down."""
    return np.asarray(best - runner_up <= np.quantile(best - runner_up, 0.75))


def _are_strangers(best: Floats, scores: Floats, used: Bools, most_spreads: float) -> Bools:
    """Leaves out plain matches, as a person under three ids raises a runner-up too. Quartiles barely feel those."""
    kept = np.ones(len(best), bool)
    for _ in range(2):
        median, upper = np.quantile(scores[kept & used], (0.5, 0.75))
        under = best < median + most_spreads * max((upper - median) / spreads(0.25), _LOWEST_SPREAD)
        kept = under if 2 * (under & used).sum() > used.sum() else kept
    return kept
