"""Follows each person through a camera's frames, and comes to one decision about them."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from kcnrc import limits
from kcnrc.calibration.policy import share_of_look
from kcnrc.cameras.view import faces_at_door, pipeline_for_video, upright
from kcnrc.doors.attempts import Attempts
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.recognition import Recogniser
from kcnrc.doors.sources import Attempt, Trial
from kcnrc.gallery.likeness import Likeness, likeness_for
from kcnrc.gallery.probes import Reading, read_for_door
from kcnrc.plumbing.arrays import Floats, Pixels
from kcnrc.vision.geometry import Detection

_LOOK_EVERY_S = 0.2
_HURRIED_FRAMES = 3  # A newcomer's first frames are taken as fast as they come.
_FEWEST_FRAMES = 2  # A frozen picture must open nothing.
_RECENT_S, _MOST_RECENT = 2, 10  # The frames that a look chooses from.
_PATIENCE_S = 3  # Until someone who stays is recorded as refused. They can still match later.
_GONE_S, _FORGOTTEN_S = 1, 5  # Someone who is back within the second time is on the same visit.


@dataclass
class Visit:
    """One person's stay before the camera."""

    arrived_at: float
    seen_at: float
    place: Detection
    sightings: int = 0
    looks: int = 0
    vectors: deque[Floats] = field(default_factory=lambda: deque(maxlen=_MOST_RECENT))
    frames: deque[tuple[float, Reading]] = field(default_factory=lambda: deque(maxlen=_MOST_RECENT))
    liveness_scores: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=_MOST_RECENT))
    admitted: int | None = None  # The person.
    refusal: Outcome | None = None
    is_recorded: bool = False

    def cosine_to(self, vector: Floats | None, likeness: Likeness) -> float:
        own = [one for one in self.vectors if vector is not None and len(one) == len(vector)]
        return float(likeness.cosines(own, [vector]).max()) if own and vector is not None else 0

    def best_frames(self) -> list[Reading]:
        """The newest, so that a decision is about whoever is there now, and the largest and clearest before it."""
        *earlier, newest = (frame for at, frame in self.frames if at > self.seen_at - _RECENT_S)
        return [newest, *sorted(earlier, key=_merit, reverse=True)[: limits.FRAMES_PER_ATTEMPT - 1]]


class Visits:
    """`decided` gets each visit's foreseen outcome and last frame's time, and says whether it admitted them."""

    def __init__(self, recogniser: Recogniser, attempts: Attempts, decided: Callable[[Outcome, float], bool]) -> None:
        self._recogniser, self._attempts, self._decided = recogniser, attempts, decided
        self._visits: list[Visit] = []
        self._present: list[Visit] = []

    @property
    def is_empty(self) -> bool:
        return not self._present

    @property
    def pause_s(self) -> float:
        """From the last frame to the next one worth looking at."""
        is_hurried = any(not visit.admitted and visit.sightings < _HURRIED_FRAMES for visit in self._present)
        return 0 if is_hurried else _LOOK_EVERY_S

    def see(self, source: Attempt | Trial, pixels: Pixels, at: float) -> None:
        pipeline = pipeline_for_video(self._recogniser.features, source.gallery)
        sightings = faces_at_door(upright(pixels, source.door), source.door, pipeline)
        readings = [read_for_door(sighting, pipeline) for sighting in sightings]
        self.pass_time(at)
        self._present = []
        for sighting, read, frame in zip(
            sightings, readings, self._recogniser.judgeable(source, readings), strict=True
        ):
            visit = self._visit_of(sighting.face.in_picture, read.vector, at, likeness_for(pipeline.version))
            self._present.append(visit)
            if not visit.admitted:
                self._look(source, visit, frame)

    def pass_time(self, now: float) -> None:
        """Records the refusals of those who have left or waited long enough."""
        for visit in self._visits:
            if visit.refusal and not visit.admitted and not visit.is_recorded:
                is_final = visit.refusal.verdict.decision == "denied" or now > visit.seen_at + _GONE_S
                if is_final or now > visit.arrived_at + _PATIENCE_S:
                    visit.is_recorded = True
                    self._decided(visit.refusal, visit.seen_at)
        self._visits = [visit for visit in self._visits if now < visit.seen_at + _FORGOTTEN_S]
        self._present = [visit for visit in self._present if now < visit.seen_at + _GONE_S]

    def _visit_of(self, place: Detection, vector: Floats | None, at: float, likeness: Likeness) -> Visit:
        """The face decides, as the next in a queue takes the same place. Only an unreadable one goes by place."""
        free = [visit for visit in self._visits if all(visit is not taken for taken in self._present)]
        alike = [visit for visit in free if visit.cosine_to(vector, likeness) > likeness.same_visit]
        near = [
            visit
            for visit in free
            if (vector is None or not visit.vectors) and np.linalg.norm(visit.place.centre - place.centre) < place.side
        ]
        if alike or near:
            visit = max(alike or near, key=lambda visit: (visit.cosine_to(vector, likeness), visit.seen_at))
        else:
            self._visits.append(visit := Visit(at, at, place))
        if vector is not None and not visit.admitted:  # Or an admitted visit could drift to the next person.
            if not visit.vectors:  # What could not be judged, from afar for instance, was not their answer yet.
                visit.arrived_at, visit.sightings, visit.is_recorded = at, 0, False
            visit.vectors.append(vector)
        visit.seen_at, visit.place, visit.sightings = at, place, visit.sightings + 1
        return visit

    def _look(self, source: Attempt | Trial, visit: Visit, frame: Reading) -> None:
        if frame.vector is None:
            if visit.sightings >= _FEWEST_FRAMES and not visit.looks:
                visit.refusal = self._attempts.foresee(self._recogniser.recognise(source, [frame]))
            return
        visit.frames.append((visit.seen_at, frame))
        if len(frames := visit.best_frames()) < _FEWEST_FRAMES:
            return
        visit.looks += 1
        scores = [score for at, score in visit.liveness_scores if at > visit.seen_at - _RECENT_S]
        share = share_of_look(visit.looks)
        found = self._recogniser.recognise(source, frames, budget_share=share, earlier_liveness=scores)
        if found.liveness:
            visit.liveness_scores.append((visit.seen_at, found.liveness.of_these_frames))
        if (outcome := self._attempts.foresee(found)).verdict.decision != "match":
            if outcome.event.person or not (visit.refusal and visit.refusal.event.person):
                visit.refusal = outcome
        elif any(other.admitted == outcome.event.person for other in self._visits) or self._decided(
            outcome, visit.seen_at
        ):
            visit.admitted, visit.refusal = outcome.event.person, None
            visit.frames.clear()


def _merit(frame: Reading) -> float:
    return frame.sighting.face.in_picture.side * frame.sighting.face.in_picture.confidence if frame.sighting else 0
