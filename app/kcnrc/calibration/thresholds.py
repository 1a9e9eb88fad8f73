"""From a false-accept budget to a threshold. docs/decisions.md explains the model.

A stranger's best score is described by its 90th percentile, the anchor, and by how far the score rises
for each further tenfold drop in probability. Shipped statistics give a cautious value for both; the
gallery's own held-out scores correct them as far as their number allows.
"""

import math
from bisect import bisect
from dataclasses import dataclass

import numpy as np

from kcnrc.calibration.holdout import StrangerSample
from kcnrc.plumbing.arrays import Floats, Ints

ANCHOR_RATE = 0.1
FEWEST_PEOPLE_WITHOUT_PRIOR = 20
PRIOR_PEOPLE = (1, 3, 10, 30, 100, 300, 1000)
PRIOR_FACES = (1, 5)
_ANCHOR_WORTH = 15  # The shipped anchor counts as this many held-out scores,
_TAIL_WORTH = 25  # and the shipped tail as this many scores above the anchor.
_LOWEST_THRESHOLD = 0.05
_LOWEST_EXCESS = 0.015


@dataclass(frozen=True)
class Tail:
    anchor: float
    first_rise: float  # From the 90th percentile to the 99th.
    later_rise: float  # On to the 99.9th, and assumed for each further tenfold drop.

    def rise(self, log_odds: float) -> float:
        """How far above the anchor the probability has fallen by that many factors of e."""
        decades = log_odds / math.log(10)
        return self.first_rise * min(decades, 1) + self.later_rise * max(decades - 1, 0)

    @property
    def excess(self) -> float:
        """The mean distance from the anchor of the scores above it."""
        return self.first_rise / math.log(10)


@dataclass(frozen=True)
class Prior:
    """Strangers' scores with one kind of features, on the hardest of several face sets."""

    sets: tuple[str, ...]
    percentiles: Floats  # The 90th, 99th and 99.9th, by PRIOR_FACES a person, by PRIOR_PEOPLE.
    largest_gallery: int
    mismatch_cosine: float  # Two photos of one person are almost never less alike.

    def tail(self, people: int, faces_each: float) -> Tail:
        place = min(bisect(PRIOR_PEOPLE, people), len(PRIOR_PEOPLE) - 1)
        smaller, larger = PRIOR_PEOPLE[place - 1 : place + 1]
        onwards = min(math.log(people / smaller) / math.log(larger / smaller), 1)
        few, many = (self.percentiles[..., place - 1 : place + 1] @ (1 - onwards, onwards)).T
        # Each further face adds less than the one before.
        more_faces = (1 - faces_each**-0.25) / (1 - PRIOR_FACES[1] ** -0.25)
        ninety, ninety_nine, highest = (few + (many - few) * more_faces).tolist()
        return Tail(ninety, ninety_nine - ninety, highest - ninety_nine)


@dataclass(frozen=True)
class GallerySize:
    people: int
    faces: int
    faces_each: float  # For the owner of a typical face, so that a few people with many faces count.

    @classmethod
    def of(cls, owners: Ints) -> "GallerySize":
        counts = np.unique(owners, return_counts=True)[1]
        return cls(len(counts), len(owners), float(counts @ counts) / max(len(owners), 1))


@dataclass(frozen=True)
class Calibration:
    """A held-out sample, reduced to what thresholds need."""

    people: int = 0
    worth: float = 0.0
    anchor: float = 0.0
    excess: float = 0.0
    gallery_faces: float = 0.0
    usual_crowding: float = 1.0

    @classmethod
    def of(cls, sample: StrangerSample) -> "Calibration":
        if len(sample.scores) < 3:
            return cls()
        middle, anchor = np.quantile(sample.scores, (0.5, 1 - ANCHOR_RATE), method="weibull")
        above = sample.scores[sample.scores > anchor]
        # Very few scores may lie above the anchor, and by chance close to it.
        excess = max(float(np.mean(above - anchor)) if len(above) else 0.0, 0.3 * (anchor - middle))
        return cls(
            sample.people, sample.worth, float(anchor), float(excess), sample.gallery_faces, sample.usual_crowding
        )


def threshold(
    rate: float, size: GallerySize, own: Calibration, prior: Prior | None, staleness: float = 0.0
) -> float | None:
    """The score that strangers exceed at no more than `rate`, or None if no figure can be justified.

    `staleness` runs from 0, when `own` describes today's gallery, to 1, when it may no longer.
    """
    log_odds = math.log(ANCHOR_RATE / rate)
    if prior is None:
        if own.people < FEWEST_PEOPLE_WITHOUT_PRIOR:
            return None
        excess = max(own.excess, _LOWEST_EXCESS)
        odds = _doubted(log_odds, own.worth * ANCHOR_RATE) + _growth(size.faces, own.gallery_faces) + staleness
        return _in_range(own.anchor + 2 * _anchor_error(excess, own.worth) + excess * odds)

    tail = prior.tail(size.people, size.faces_each)
    shipped = tail.anchor + tail.rise(log_odds + _growth(size.people, prior.largest_gallery))
    if not own.worth:
        return _in_range(shipped)
    above = own.worth * ANCHOR_RATE
    scale = (above * own.excess / tail.excess + _TAIL_WORTH) / (above + _TAIL_WORTH)
    own_anchor = own.anchor + _anchor_error(tail.excess, own.worth)
    # Signs of a hard gallery are believed sooner than signs of an easy one.
    trust = own.worth / (own.worth + (_ANCHOR_WORTH if own_anchor < tail.anchor else 2))
    anchor = tail.anchor + trust * (own_anchor - tail.anchor)
    odds = _doubted(log_odds, above + _TAIL_WORTH) + _growth(size.faces, own.gallery_faces)
    fitted = anchor + scale * tail.rise(odds)
    return _in_range(fitted + staleness * max(shipped - fitted, 0))


def _doubted(log_odds: float, tail_scores: float) -> float:
    """An exponential tail whose slope is estimated from few scores predicts a heavier, Lomax tail."""
    return tail_scores * math.expm1(log_odds / tail_scores)


def _anchor_error(excess: float, worth: float) -> float:
    """One standard error of a 90th percentile."""
    return 3 * excess / math.sqrt(worth)


def _growth(count: float, measured_at: float) -> float:
    """Twice the gallery at most doubles a stranger's chance."""
    return max(math.log(count / measured_at), 0)


def _in_range(score: float) -> float:
    return min(max(score, _LOWEST_THRESHOLD), 1.0)
