"""The threshold policy: from a false-accept budget and the evidence to a threshold, with its explanation.

Each constant stands beside its evidence. `make accuracy` measures the result, and docs/decisions.md explains it.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, Self

import numpy as np

from kcnrc.calibration.priors import MARGIN_SPREADS, Prior
from kcnrc.calibration.tail import FEWEST_PEOPLE, StrangerScores, closeness, score_at, spreads
from kcnrc.plumbing.arrays import Bools, Floats, Ints
from kcnrc.schemas.galleries import DEFAULT_BUDGET, GallerySettings, ThresholdBasis
from kcnrc.schemas.reasons import ADVICE

_THRESHOLD_ERROR = 4.0  # A threshold from n scores errs by this many spreads over the root of n.
_HALF_TRUST_SAMPLES = 35  # A spread from this many errs by as much as the face sets' spreads differ.
_FEWEST_PEOPLE_WITHOUT_PRIOR = 20
_ERRORS_WITHOUT_PRIOR = 3  # With 2, synthetic galleries of 25 people admitted twice the budget.
_UNKNOWN_CAMERA_SPREADS = 2.0  # Without a prior. People from a studio camera among LFW's needed up to 2.4.
# Faces from one camera have a mean cosine of up to 0.2 in a gallery of other photos, and 0 in their own. Centring on
# 5 to 30 of them left up to 0.4 of that in the threshold, and on 75 none.
_LEFT_BY_CENTRING, _HALF_CENTRED_PEOPLE = 0.5, 35
_CENTRING_NOISE = 0.25  # Over the root of the people: how far a door's centring may raise a score by chance.
_LIKENESS_ERROR = 0.35  # Over the people less one: 2.5 standard errors of their mean cosine.
_VERIFY_EXPONENT, _HIGHEST_VERIFY_RATE, _FEWEST_CLAIMS = 0.8, 0.02, 3
_EARLY_LOOKS = 3  # A camera spends half of the budget on these, in which most people are recognised.
_LOWEST_THRESHOLD = 0.05
_USUAL_SPREAD = 0.08

TOO_CLOSE = 0.12  # In score, between the best person and a runner-up who nearly passes too.
NEARLY = 0.03
LINK_SLACK = 0.05  # Under the threshold, for two frames to count as one person.
FRAMES_DISCOUNT = 0.5  # Averaging frames sharpens a stranger's likeness too, so this share of the gain is given back.
# A face is learned if its cosine to an enrolled photo beats the threshold by this. Cosines run 0.03 above scores.
_LEARNING_MARGIN, _NOTHING_NEW_COSINE = 0.08, 0.85


@dataclass(frozen=True)
class GallerySize:
    people: int
    faces: int
    faces_each: float  # For the owner of a typical face, so that a few people with many faces count.

    @classmethod
    def of(cls, owners: Ints) -> Self:
        counts = np.unique(owners, return_counts=True)[1]
        return cls(len(counts), len(owners), float(counts @ counts) / max(len(owners), 1))


@dataclass(frozen=True)
class DoorEvidence:
    """From one face of each person who was recognised at a door."""

    people: int = 0
    likeness: float = 0.0  # Their mean cosine to each other, apart from what the gallery's faces share.
    scores: StrangerScores = field(default_factory=StrangerScores)  # Against everyone but themselves.


@dataclass(frozen=True)
class Evidence:
    size: GallerySize
    prior: Prior | None = None
    held_out: StrangerScores = field(default_factory=StrangerScores)
    supplied: StrangerScores = field(default_factory=StrangerScores)
    door: DoorEvidence = field(default_factory=DoorEvidence)


@dataclass(frozen=True)
class Threshold:
    value: float | None  # None if no figure can be justified.
    settings: GallerySettings
    evidence: Evidence
    door_margin: float = 0.0  # How much of it the door adds to the gallery's own.

    def explained(self) -> ThresholdBasis:
        return _explained(self)


def threshold(
    evidence: Evidence, settings: GallerySettings, purpose: Literal["identify", "verify"] = "identify"
) -> Threshold:
    """The score that strangers at this door exceed no more often than the budget allows."""
    if settings.threshold is not None:
        return Threshold(settings.threshold, settings, evidence)
    rate = settings.false_accept_rate
    if purpose == "verify":  # A stranger's best match must also be the one claimed, among those who use this door.
        claims = min(max(evidence.door.people, _FEWEST_CLAIMS), evidence.size.people)
        rate = max(rate, min(rate * claims**_VERIFY_EXPONENT, _HIGHEST_VERIFY_RATE))
    if (own := gallery_threshold(evidence, rate)) is None:
        return Threshold(None, settings, evidence)
    at_door = _in_range(_door_threshold(evidence, rate, own))
    return Threshold(at_door, settings, evidence, at_door - own)


def share_of_look(number: int) -> float:
    """The share of the budget for a camera's nth look at one face. However long a stranger stays, they add up to 1."""
    return _EARLY_LOOKS / ((number + _EARLY_LOOKS - 1) * (number + _EARLY_LOOKS))


def tightened(settings: GallerySettings, share: float) -> GallerySettings:
    """With that share of the budget. A threshold that was set by hand rises as the default budget's would."""
    rise = _USUAL_SPREAD * (spreads(DEFAULT_BUDGET * share) - spreads(DEFAULT_BUDGET))
    by_hand = settings.threshold and _raised(settings.threshold, rise)
    return settings.model_copy(update={"false_accept_rate": settings.false_accept_rate * share, "threshold": by_hand})


def lookalike_threshold(evidence: Evidence, settings: GallerySettings) -> float | None:
    """From this score on a new face is taken for someone enrolled. A loose budget should not turn new staff away."""
    own, people = gallery_threshold(evidence, min(settings.false_accept_rate, DEFAULT_BUDGET)), evidence.size.people
    return settings.threshold or (own and own - min(_CENTRING_NOISE * math.sqrt(people - 1) / people, NEARLY))


def is_worth_learning(cosines: Floats, is_enrolled: Bools, threshold: float) -> bool:
    """From a face's cosines to its person's faces. Learned ones vouch for nothing, or a person could drift."""
    return bool(
        cosines[is_enrolled].max(initial=0) > threshold + _LEARNING_MARGIN and cosines.max() < _NOTHING_NEW_COSINE
    )


@lru_cache(1024)
def gallery_threshold(evidence: Evidence, rate: float) -> float | None:
    """For strangers who resemble the enrolled people and their photos."""
    size, prior, samples = evidence.size, evidence.prior, (evidence.held_out, evidence.supplied)
    if not size.faces:
        return None
    if prior is None:
        enough = [sample for sample in samples if sample.people + sample.dropped_people >= _FEWEST_PEOPLE_WITHOUT_PRIOR]
        found = [one.threshold(rate / 2, size.faces, _ERRORS_WITHOUT_PRIOR * _error(one)) for one in enough]
        return _in_range(max(found)) if found else None

    # A median is sure from few scores and a spread is not, so that starts as the widest of the face sets.
    found = [] if evidence.held_out.people else [prior.threshold(rate, size.people, size.faces_each)]
    for sample in filter(lambda one: one.people, samples):
        doubt = 1 / (1 + (sample.effective_samples / _HALF_TRUST_SAMPLES) ** 2)
        spread = sample.spread + doubt * (prior.widest_spread(size.people) - sample.spread)
        found.append(replace(sample, spread=spread).threshold(rate, size.faces, MARGIN_SPREADS * math.cbrt(doubt)))
    return _in_range(max(found))


@lru_cache(1024)
def _door_threshold(evidence: Evidence, rate: float, own: float) -> float:
    """Never under the gallery's. A door without evidence is taken to have the hardest camera known."""
    size, door = evidence.size, evidence.door
    if evidence.prior:
        cautious = max(own, evidence.prior.threshold(rate, size.people, size.faces_each))
    else:
        cautious = _raised(own, _UNKNOWN_CAMERA_SPREADS * max(evidence.held_out.spread, evidence.supplied.spread))
    if door.people < 2:
        return cautious
    likeness = max(door.likeness + _LIKENESS_ERROR / (door.people - 1), 0)
    margin = likeness * _LEFT_BY_CENTRING * _HALF_CENTRED_PEOPLE / (door.people + _HALF_CENTRED_PEOPLE)
    # The door's own scores are few, so they count only where they are plainly higher.
    scores = door.scores
    measured = scores.threshold(rate, size.faces, -_error(scores)) if scores.people >= FEWEST_PEOPLE else own
    return max(min(own + margin, cautious), measured)


def _raised(score: float, by_closeness: float) -> float:
    return max(score_at(float(closeness(score)) + by_closeness), score)


def _error(sample: StrangerScores) -> float:
    return _THRESHOLD_ERROR / math.sqrt(sample.effective_samples)


def _in_range(score: float) -> float:
    return min(max(score, _LOWEST_THRESHOLD), 1.0)


def _explained(found: Threshold) -> ThresholdBasis:
    evidence, rate = found.evidence, found.settings.false_accept_rate
    prior, held_out, supplied, door = evidence.prior, evidence.held_out, evidence.supplied, evidence.door
    if found.settings.threshold is not None:
        return ThresholdBasis(
            source="manual", summary=f"{found.value:.3f}, set by hand; false_accept_rate is not enforced."
        )
    if found.value is None:
        return ThresholdBasis(source="none", summary=ADVICE["no_threshold" if evidence.size.faces else "empty_gallery"])

    sources = [f"strangers' scores on {', '.join(prior.sets)}"] if prior else []
    sources += [f"{held_out.people} enrolled people scored as strangers"] if held_out.people else []
    sources += [f"{supplied.people} samples of strangers"] if supplied.people else []
    summary = f"A face must score over {found.value:.3f}, to admit at most 1 stranger in {1 / rate:,.0f}."
    summary += f" That rests on {' and on '.join(sources)}."
    if door.people < 2:
        summary += " Too few people have been recognised here to know this camera, so it is cautious"
    else:
        summary += f" It has learned this camera from {door.people} people who were recognised here"
    summary += f", and adds {found.door_margin:.3f} to the gallery's own threshold."
    if dropped := held_out.dropped_people + supplied.dropped_people:
        summary += f" Left out: {dropped} people who score like someone else who is enrolled."

    measured_rate = min(DEFAULT_BUDGET if prior else 1, 1 / max(held_out.effective_samples, supplied.people, 1))
    extrapolated = [f"Rates under {measured_rate:.2g} were not measured."] if rate < measured_rate else []
    if prior and evidence.size.people > prior.largest_gallery:
        extrapolated.append(f"The shipped statistics end at {prior.largest_gallery} people.")
    if held_out.people and evidence.size.faces > 1.3 * held_out.gallery_faces:
        extrapolated.append(f"The gallery's own scores were measured among {held_out.gallery_faces:.0f} faces.")
    return ThresholdBasis(
        source="gallery"
        if prior is None
        else "shipped_and_gallery"
        if held_out.people or supplied.people
        else "shipped",
        summary=summary,
        shipped_sets=list(prior.sets) if prior else [],
        held_out_people=held_out.people,
        stranger_samples=supplied.people,
        door_people=door.people,
        dropped_people=dropped,
        extrapolated=extrapolated,
    )
