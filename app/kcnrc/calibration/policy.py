"""The threshold policy: from a false-accept budget and the evidence to a threshold, with its explanation.

Each constant stands beside its evidence. `make accuracy` measures the result, and docs/decisions.md explains it.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, Self

import numpy as np

from kcnrc.calibration.priors import Prior
from kcnrc.plumbing.arrays import Bools, Floats, Ints
from kcnrc.schemas.galleries import GallerySettings, ThresholdBasis
from kcnrc.schemas.reasons import ADVICE

# Strangers' best scores have one shape: 1 in 10 lies 1.55 spreads above their median, 1 in 100 lies 3.2, and 1 in
# 1,000 lies 4.4. Five face sets and galleries of 10 to 830 people gave 2.8 to 3.5 and 3.6 to 4.8 for the last two.
_SPREADS_AT = {0.1: 1.55, 0.01: 3.2, 0.001: 4.4}
_SPREADS_A_DECADE = 1.15  # Assumed below 0.001, where no set is large enough to tell.
_THRESHOLD_ERROR = 4.0  # A threshold from n scores errs by this many spreads over the root of n.
_HALF_TRUST_SAMPLES = 22  # At this many, an easy gallery is half believed. Its error is then half the prior's margin.
_HALF_TRUST_HARD = 14  # The same for a hard one. Believed sooner, nine scores gave a threshold that nobody could pass.
# A threshold that errs low admits more than one that errs high saves. Without a margin for having few
# samples, galleries of 30 to 100 people admitted 1.3 to 1.5 times the budget.
_FEW_SAMPLES, _MOST_FEW_SAMPLES_SPREADS = 80, 0.6
_FEWEST_PEOPLE_WITHOUT_PRIOR = 20
_ERRORS_WITHOUT_PRIOR = 3  # With 2, synthetic galleries of 25 people admitted twice the budget.
_UNKNOWN_CAMERA_SPREADS = 2.0  # Without a prior. People from a studio camera among LFW's needed up to 2.4.
# Faces from one camera have a mean cosine of up to 0.2 in a gallery of other photos, and 0 in their own. Centring on
# 5 to 30 of them left up to 0.4 of that in the threshold, and on 75 none.
_LEFT_BY_CENTRING, _HALF_CENTRED_PEOPLE = 0.5, 35
_LIKENESS_ERROR = 0.35  # Over the people less one: 2.5 standard errors of their mean cosine.
# The scores of `cnrc_klfda` have a heavier tail: asked for 1 in 1,000, galleries of 75 to 830 people gave up to 2.1.
_SHARE_OF_RATE = {"cnrc_klfda": 0.4}
_VERIFY_EXPONENT, _HIGHEST_VERIFY_RATE, _FEWEST_CLAIMS = 0.8, 0.02, 3
_HIGHEST_LOOKALIKE_RATE = 0.0001  # A loose budget at the door should not turn new staff away.
_EARLY_LOOKS = 3  # A camera spends half of the budget on these, in which most people are recognised.
_LOWEST_THRESHOLD, _LOWEST_SPREAD = 0.05, 0.02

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
class StrangerScores:
    """A sample of strangers' best scores, reduced to what a threshold needs."""

    people: int = 0
    effective_samples: float = 0.0  # One person's photos are alike, and count for less.
    median: float = 0.0
    spread: float = 0.0  # The mean distance from the median of the scores above it.
    gallery_faces: float = 0.0  # How many they were scored against.
    dropped_people: int = 0  # Left out for scoring like one person under two ids.

    @classmethod
    def of(cls, scores: Floats, people: int, gallery_faces: float, dropped_people: int = 0) -> Self:
        if len(scores) < 3:
            return cls(dropped_people=dropped_people)
        median = float(np.median(scores))
        spread = max(2 * float(np.maximum(scores - median, 0).mean()), _LOWEST_SPREAD)
        if len(scores) >= 100:  # A heavier tail than usual is believed, beyond two errors of the tenth highest score.
            expected = median + spread * (_spreads(10 / len(scores)) + 0.45)
            median += max(float(np.sort(scores)[-10]) - expected, 0)
        return cls(people, math.sqrt(people * len(scores)), median, spread, gallery_faces, dropped_people)

    def threshold(self, rate: float, faces: int, errors: float = 0) -> float:
        """For a gallery that now has that many faces, plus that many standard errors."""
        rate *= min(self.gallery_faces / faces, 1)  # Twice the faces at most double a stranger's chance.
        return self.median + self.spread * (
            _spreads(rate) + errors * _THRESHOLD_ERROR / math.sqrt(self.effective_samples)
        )


@dataclass(frozen=True)
class DoorEvidence:
    """From one face of each person who was recognised at a door."""

    people: int = 0
    likeness: float = 0.0  # Their mean cosine to each other.
    scores: StrangerScores = field(default_factory=StrangerScores)  # Against everyone but themselves.


@dataclass(frozen=True)
class Evidence:
    size: GallerySize
    prior: Prior | None = None
    held_out: StrangerScores = field(default_factory=StrangerScores)
    supplied: StrangerScores = field(default_factory=StrangerScores)
    door: DoorEvidence = field(default_factory=DoorEvidence)
    method: str = "kcnrc"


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
    rate = settings.false_accept_rate * _SHARE_OF_RATE.get(evidence.method, 1)
    if purpose == "verify":  # A stranger's best match must also be the one claimed, among those who use this door.
        claims = min(max(evidence.door.people, _FEWEST_CLAIMS), evidence.size.people)
        rate = max(rate, min(rate * claims**_VERIFY_EXPONENT, _HIGHEST_VERIFY_RATE))
    if (own := _gallery_threshold(evidence, rate)) is None:
        return Threshold(None, settings, evidence)
    at_door = _in_range(_door_threshold(evidence, rate, own))
    return Threshold(at_door, settings, evidence, at_door - own)


def share_of_look(number: int) -> float:
    """The share of the budget for a camera's nth look at one face. However long a stranger stays, they add up to 1."""
    return _EARLY_LOOKS / ((number + _EARLY_LOOKS - 1) * (number + _EARLY_LOOKS))


def lookalike_threshold(evidence: Evidence, settings: GallerySettings) -> float | None:
    """The score from which a new face is taken for someone who is enrolled already."""
    return settings.threshold or _gallery_threshold(evidence, min(settings.false_accept_rate, _HIGHEST_LOOKALIKE_RATE))


def is_worth_learning(cosines: Floats, is_enrolled: Bools, threshold: float) -> bool:
    """From a face's cosines to its person's faces. Learned ones vouch for nothing, or a person could drift."""
    return bool(
        cosines[is_enrolled].max(initial=0) > threshold + _LEARNING_MARGIN and cosines.max() < _NOTHING_NEW_COSINE
    )


@lru_cache(1024)
def _gallery_threshold(evidence: Evidence, rate: float) -> float | None:
    """For strangers who resemble the enrolled people and their photos."""
    size, prior = evidence.size, evidence.prior
    if not size.faces:
        return None
    samples = [sample for sample in (evidence.held_out, evidence.supplied) if sample.people]
    if prior is None:
        enough = [sample for sample in samples if sample.people >= _FEWEST_PEOPLE_WITHOUT_PRIOR]
        return max(
            (_in_range(sample.threshold(rate / 2, size.faces, errors=_ERRORS_WITHOUT_PRIOR)) for sample in enough),
            default=None,
        )
    shipped = prior.threshold(rate, size.people, size.faces_each)

    def blended(sample: StrangerScores) -> float:
        count = sample.effective_samples
        own = sample.threshold(rate, size.faces) + sample.spread * min(
            (_FEW_SAMPLES / count) ** 2, _MOST_FEW_SAMPLES_SPREADS
        )
        # Signs of a hard gallery are believed sooner than signs of an easy one.
        trust = count**2 / (count**2 + (_HALF_TRUST_SAMPLES**2 if own < shipped else _HALF_TRUST_HARD**2))
        return shipped + trust * (own - shipped)

    return _in_range(max(map(blended, samples), default=shipped))


@lru_cache(1024)
def _door_threshold(evidence: Evidence, rate: float, own: float) -> float:
    """Never under the gallery's. A door without evidence is taken to have the hardest camera known."""
    size, door = evidence.size, evidence.door
    if evidence.prior:
        cautious = max(own, evidence.prior.threshold(rate, size.people, size.faces_each))
    else:
        cautious = own + _UNKNOWN_CAMERA_SPREADS * max(evidence.held_out.spread, evidence.supplied.spread)
    if door.people < 2:
        return cautious
    likeness = max(door.likeness + _LIKENESS_ERROR / (door.people - 1), 0)
    margin = likeness * _LEFT_BY_CENTRING * _HALF_CENTRED_PEOPLE / (door.people + _HALF_CENTRED_PEOPLE)
    # The door's own scores are few, so they count only where they are plainly higher.
    measured = door.scores.threshold(rate, size.faces, errors=-1) if door.scores.people >= 10 else own
    return max(min(own + margin, cautious), measured)


def _spreads(rate: float) -> float:
    decades, known = -math.log10(rate), -np.log10(list(_SPREADS_AT))
    return float(
        np.interp(decades, known, list(_SPREADS_AT.values())) + _SPREADS_A_DECADE * max(decades - known[-1], 0)
    )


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
        summary += (
            f" Left out: {dropped} people who score like one person under two ids. If they are different people, "
            "the budget does not cover such look-alikes; see /v1/model/closest-pairs."
        )

    measured_rate = min(min(_SPREADS_AT) if prior else 1, 1 / max(held_out.effective_samples, supplied.people, 1))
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
