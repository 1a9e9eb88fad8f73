"""From an attempt's vectors to a decision. Knows nothing of requests or storage."""

from dataclasses import dataclass, field

import numpy as np

from kcnrc.matching.matcher import LOWEST_SCORE, Matcher
from kcnrc.methods.grouping import all_linked
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.reasons import Decision, Reason

TOO_CLOSE = 0.12  # In score, between the best person and a runner-up who nearly passes too.
_NEARLY = 0.03
_LINK_SLACK = 0.05  # Under the threshold, for two frames to count as one person.
# Averaging frames sharpens a stranger's likeness too. This much of the gain is given back, so the budget holds.
_FRAMES_DISCOUNT = 0.5


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: Reason | None = None
    person: int | None = None  # Set for a match.
    score: float | None = None
    ranking: dict[int, float] = field(default_factory=dict)


def judge(matcher: Matcher, frames: Floats, threshold: float | None, claimed: int | None = None) -> Verdict:
    """With `claimed`, only that person can match, and only if nobody else comes close."""
    ranking = matcher.ranking(frames[0]) if len(frames) == 1 else _joint_ranking(matcher, frames)
    if not ranking:
        return Verdict("unknown", "empty_gallery")
    person = next(iter(ranking)) if claimed is None else claimed
    score = ranking.get(person, 0.0)
    rival = next((theirs for other, theirs in ranking.items() if other != person), LOWEST_SCORE)
    if threshold is None:
        return Verdict("unknown", "no_threshold", None, score, ranking)
    if not score > threshold or rival - score >= TOO_CLOSE:
        return Verdict("unknown", "below_threshold", None, score, ranking)
    if len(frames) > 1 and not _show_one_person(matcher, frames, person, threshold - _LINK_SLACK):
        return Verdict("unknown", "frames_disagree", None, score, ranking)
    if score - rival < TOO_CLOSE and rival > threshold - _NEARLY:
        return Verdict("ambiguous", "too_close", None, score, ranking)
    return Verdict("match", None, person, score, ranking)


def _joint_ranking(matcher: Matcher, frames: Floats) -> dict[int, float]:
    agreement = float(np.linalg.norm(matcher.space(frames).mean(axis=0)))  # 1 if the frames are identical.
    ranking = matcher.ranking(unit_rows(frames).mean(axis=0))
    return {person: score * agreement**_FRAMES_DISCOUNT for person, score in ranking.items()}


def _show_one_person(matcher: Matcher, frames: Floats, person: int, least: float) -> bool:
    """Whether the frames are all linked: by resembling each other, or by each resembling that person."""
    atoms = matcher.space(frames)
    owners, scores = matcher.scores(frames)
    resemble = ((owners == person) & (scores > least)).any(axis=1)
    return all_linked((atoms @ atoms.T > least) | np.outer(resemble, resemble))
