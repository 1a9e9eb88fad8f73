"""From an attempt's vectors to a decision. Knows nothing of requests or storage."""

from dataclasses import dataclass, field

import numpy as np

from kcnrc.calibration.policy import FRAMES_DISCOUNT, LINK_SLACK, NEARLY, TOO_CLOSE
from kcnrc.matching.matcher import LOWEST_SCORE, Matcher
from kcnrc.matching.traffic import Traffic
from kcnrc.methods.grouping import all_linked
from kcnrc.methods.kernels import unit_rows
from kcnrc.plumbing.arrays import Floats
from kcnrc.schemas.reasons import Decision, Reason


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: Reason | None = None
    person: int | None = None  # Set for a match.
    score: float | None = None
    ranking: dict[int, float] = field(default_factory=dict)
    threshold: float | None = None
    frame_scores: tuple[float, ...] = ()  # For a match from several frames: each one's own score.


def judge(
    matcher: Matcher,
    frames: Floats,
    threshold: float | None,
    claimed: int | None = None,
    traffic: Traffic | None = None,
) -> Verdict:
    """With `claimed`, only that person can match, and only if nobody else comes close."""
    ranking = matcher.ranking(frames[0], traffic) if len(frames) == 1 else _joint_ranking(matcher, frames, traffic)
    if not ranking:
        return Verdict("unknown", "empty_gallery")
    person = next(iter(ranking)) if claimed is None else claimed
    score = ranking.get(person, 0.0)
    rival = next((theirs for other, theirs in ranking.items() if other != person), LOWEST_SCORE)
    if threshold is None:
        return Verdict("unknown", "no_threshold", None, score, ranking)
    if not score > threshold or rival - score >= TOO_CLOSE:
        return Verdict("unknown", "below_threshold", None, score, ranking)
    frame_scores: tuple[float, ...] = ()
    if len(frames) > 1:
        owners, scores = matcher.scores(frames, traffic)
        frame_scores = tuple(np.where(owners == person, scores, LOWEST_SCORE).max(axis=1).tolist())
        if not _show_one_person(matcher.space(frames), np.array(frame_scores), threshold - LINK_SLACK):
            return Verdict("unknown", "frames_disagree", None, score, ranking)
    if score - rival < TOO_CLOSE and rival > threshold - NEARLY:
        return Verdict("ambiguous", "too_close", None, score, ranking)
    return Verdict("match", None, person, score, ranking, frame_scores=frame_scores)


def _joint_ranking(matcher: Matcher, frames: Floats, traffic: Traffic | None) -> dict[int, float]:
    agreement = float(np.linalg.norm(matcher.space(frames).mean(axis=0)))  # 1 if the frames are identical.
    ranking = matcher.ranking(unit_rows(frames).mean(axis=0), traffic)
    return {person: score * agreement**FRAMES_DISCOUNT for person, score in ranking.items()}


def _show_one_person(atoms: Floats, scores: Floats, least: float) -> bool:
    """Whether the frames are all linked: by resembling each other, or by each scoring as the person."""
    return all_linked((atoms @ atoms.T > least) | np.outer(scores > least, scores > least))
