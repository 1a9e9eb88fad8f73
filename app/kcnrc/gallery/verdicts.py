"""From an attempt's vectors to a decision. Knows nothing of requests or storage."""

from dataclasses import dataclass, field

from kcnrc.arrays import Floats
from kcnrc.engine.matcher import Matcher
from kcnrc.reasons import Decision, Reason

TOO_CLOSE = 0.12  # In score, between the best person and a runner-up who nearly passes too.
_NEARLY = 0.03


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reason: Reason | None = None
    person: int | None = None  # Set for a match.
    score: float | None = None
    ranking: dict[int, float] = field(default_factory=dict)


def judge(matcher: Matcher, frames: Floats, threshold: float | None, claimed: int | None = None) -> Verdict:
    """With `claimed`, only that person can match, and only by beating everyone else."""
    rankings = [matcher.ranking(frame) for frame in frames]
    ranking = _combined(rankings)
    if not ranking:
        return Verdict("unknown", "empty_gallery")
    best, *others = ranking
    person = best if claimed is None else claimed
    score = ranking.get(person, 0.0)
    if threshold is None:
        return Verdict("unknown", "no_threshold", None, score, ranking)
    if not score > threshold:
        return Verdict("unknown", "below_threshold", None, score, ranking)
    if any(one.get(person, 0.0) <= 0 for one in rankings):
        return Verdict("unknown", "frames_disagree", None, score, ranking)
    rival = ranking[best] if person != best else ranking[others[0]] if others else -1.0
    if rival - score >= TOO_CLOSE:
        return Verdict("unknown", "below_threshold", None, score, ranking)
    if score - rival < TOO_CLOSE and rival > threshold - _NEARLY:
        return Verdict("ambiguous", "too_close", None, score, ranking)
    return Verdict("match", None, person, score, ranking)


def _combined(rankings: list[dict[int, float]]) -> dict[int, float]:
    if len(rankings) == 1:
        return rankings[0]
    people = set().union(*rankings)
    means = {person: sum(one.get(person, 0.0) for one in rankings) / len(rankings) for person in people}
    return dict(sorted(means.items(), key=lambda item: -item[1]))
