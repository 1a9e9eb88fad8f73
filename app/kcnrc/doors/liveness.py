"""Judges whether an attempt's faces are live, and keeps each door's own threshold for that."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from kcnrc.calibration.gallery_state import settings_of
from kcnrc.calibration.liveness import SHIPPED_THRESHOLD, attempt_score, door_threshold, usual_score, visit_score
from kcnrc.calibration.verdicts import Verdict
from kcnrc.errors import Unavailable
from kcnrc.gallery.probes import Reading
from kcnrc.store import events, liveness_scores
from kcnrc.store.doors import DoorRow
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.vision.catalogue import VECTORS, Catalogue
from kcnrc.vision.liveness import Surroundings

_READ_EVERY_S = 1.0
_LEAST_CHANGE = 0.3  # A smaller one is not stored.
# If a door's own threshold alone refuses this many people for this long, and passes nobody, its light has changed.
_LOCKED_OUT_PEOPLE, _LOCKED_OUT_S = 3, 20


@dataclass(frozen=True)
class Liveness:
    score: float
    threshold: float
    of_these_frames: float  # The score, whatever earlier looks found.

    @property
    def result(self) -> Literal["live", "spoof"]:
        return "live" if self.score >= self.threshold else "spoof"


@dataclass
class _History:
    scores: dict[int, float] = field(default_factory=dict)  # By person.
    threshold: float = SHIPPED_THRESHOLD
    read_at: float = -float("inf")
    refused_since: dict[int, float] = field(default_factory=dict)  # By person, since anyone last passed.


def applies_to(gallery: GalleryRow) -> bool:
    return gallery.features != VECTORS and not settings_of(gallery).cropped


def is_enforced(gallery: GalleryRow, door: DoorRow | None) -> bool:
    return door is not None and door.liveness == "enforce" and applies_to(gallery)


class LivenessCheck:
    def __init__(self, store: Store, catalogue: Catalogue, clock: Callable[[], float] = time.monotonic) -> None:
        self._store, self._catalogue, self._clock = store, catalogue, clock
        self._doors: dict[int, _History] = {}

    def judgeable(self, frames: list[Reading]) -> list[Reading]:
        """For an enforcing door: a frame whose liveness cannot be judged is not matched either."""
        self._catalogue.liveness()
        complaints = [found.complaint() if (found := _surroundings(frame)) else "no_face" for frame in frames]
        return [
            replace(frame, vector=None, complaint=complaint) if complaint and frame.vector is not None else frame
            for frame, complaint in zip(frames, complaints, strict=True)
        ]

    def judge(
        self,
        gallery: GalleryRow,
        door: DoorRow | None,
        frames: list[Reading],
        verdict: Verdict,
        earlier: Sequence[float],
    ) -> Liveness | None:
        """None if it is not judged. A look-up, which has no door, is judged only with a match."""
        wanted = door.liveness != "off" if door else verdict.decision == "match"
        if not (wanted and applies_to(gallery)):
            return None
        matched = [_surroundings(frame) for frame in frames if frame.vector is not None]
        judged = [one for one in matched if one and not one.complaint()]
        if not judged or len(judged) < len(matched):
            return None
        try:
            networks = self._catalogue.liveness()
        except Unavailable:
            if is_enforced(gallery, door):
                raise
            return None
        score = attempt_score([networks(one) for one in judged], verdict.frame_scores)
        threshold = self._history(door).threshold if door else SHIPPED_THRESHOLD
        return Liveness(visit_score(score, earlier), threshold, score)

    def learn(self, door: DoorRow, person: int, found: Liveness) -> None:
        """From an attempt in which that person was recognised."""
        history, now = self._history(door), self._clock()
        if found.result == "live":
            history.refused_since.clear()
            usual = usual_score(before := history.scores.get(person), found.score)
            if before is None or abs(usual - before) > _LEAST_CHANGE:
                with self._store.database.write() as connection:
                    liveness_scores.put(connection, self._store.cipher, door.row_id, person, usual)
                history.read_at = -float("inf")
        elif found.score >= SHIPPED_THRESHOLD:
            history.refused_since.setdefault(person, now)
            times = [*history.refused_since.values()]
            if len(times) >= _LOCKED_OUT_PEOPLE and now - min(times) >= _LOCKED_OUT_S:
                with self._store.database.write() as connection:
                    liveness_scores.remove(connection, door.row_id)
                    events.add(connection, [EventRow("door.liveness_reset", door.gallery, door=door.id)])
                self._doors.pop(door.row_id, None)

    def status(self, gallery: GalleryRow, door: DoorRow) -> tuple[float | None, str]:
        """The door's threshold if it judges liveness, and its state in words."""
        if not applies_to(gallery):
            return None, "Not checked: a `vectors` or `cropped` gallery has nothing to judge, so a photo can pass."
        if door.liveness == "off":
            return None, "Off: a photo can pass."
        try:
            self._catalogue.liveness()
        except Unavailable as error:
            return None, ("Every attempt gets 503: " if door.liveness == "enforce" else "Not checked: ") + error.detail
        history = self._history(door, fresh=True)
        mode = "Enforced" if door.liveness == "enforce" else "Only reported, so a photo can pass"
        basis = f"The threshold is tightened from {len(history.scores)} people's scores here."
        if history.threshold == SHIPPED_THRESHOLD:
            basis = "The shipped threshold stops hand-held prints, but few that fill the frame."
        return round(history.threshold, 2), f"{mode}. {basis}"

    def _history(self, door: DoorRow, *, fresh: bool = False) -> _History:
        history = self._doors.setdefault(door.row_id, _History())
        if fresh or self._clock() > history.read_at + _READ_EVERY_S:
            with self._store.database.read() as connection:
                history.scores = liveness_scores.at(connection, self._store.cipher, door.row_id)
            history.threshold, history.read_at = door_threshold(history.scores.values()), self._clock()
        return history


def _surroundings(frame: Reading) -> Surroundings | None:
    return frame.sighting.face.surroundings if frame.sighting else None
