"""The liveness policy: an attempt's score, and a door's threshold. Scores are log-odds that a face is live."""

from collections.abc import Collection, Sequence

import numpy as np

SHIPPED_THRESHOLD = 0.0
_FEWEST_PEOPLE = 5
# At one camera, people's scores deviate by about 2.2, and a change of light lowers them by up to 2.5.
_LEAST_MARGIN, _MARGIN_DEVIATIONS = 5.0, 2.2
_LEAST_TIGHTENING = 1.5  # Less stops few attacks, and only adds refusals.
_NEW_SCORE_WEIGHT = 0.3
_DECISIVE_FRAMES = 0.2  # Frames whose match score is within this of the best are those that the match rests on.


def attempt_score(scores: Sequence[float], match_scores: Sequence[float]) -> float:
    """The frames' mean, or that of the frames which the match rests on, so that other faces cannot lift a print."""
    every = np.array(scores)
    decisive = every[np.array(match_scores) >= max(match_scores) - _DECISIVE_FRAMES] if match_scores else every
    return float(min(every.mean(), decisive.mean()))


def visit_score(score: float, earlier: Sequence[float]) -> float:
    """For a camera's latest look. Its earlier ones count too, or a print would get a new chance with each."""
    return min(score, (sum(earlier) + score) / (len(earlier) + 1))


def door_threshold(usual_scores: Collection[float]) -> float:
    """From one score a person. The median and its deviation ignore any one of them."""
    if len(usual_scores) < _FEWEST_PEOPLE:
        return SHIPPED_THRESHOLD
    scores = np.array([*usual_scores])
    deviation = 1.48 * np.median(np.abs(scores - np.median(scores)))
    tightened = float(np.median(scores) - max(_LEAST_MARGIN, _MARGIN_DEVIATIONS * deviation))
    return tightened if tightened >= SHIPPED_THRESHOLD + _LEAST_TIGHTENING else SHIPPED_THRESHOLD


def usual_score(before: float | None, accepted: float) -> float:
    return accepted if before is None else before + _NEW_SCORE_WEIGHT * (accepted - before)
