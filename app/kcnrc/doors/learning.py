"""What a recorded attempt teaches: its door's model and liveness threshold, and with `learn` its person's faces."""

import os
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from kcnrc.calibration.gallery_state import settings_of
from kcnrc.calibration.policy import is_worth_learning
from kcnrc.doors.liveness import LivenessCheck
from kcnrc.doors.memory import DoorMemory
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.recognition import Recognition
from kcnrc.doors.sources import Trial
from kcnrc.gallery.probes import face_complaint
from kcnrc.store import events, faces, galleries
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.faces import NewFace
from kcnrc.store.tables import now
from kcnrc.vision.recognisability import check_for

MOST_LEARNED = 3
_REPLACED_AFTER = timedelta(days=30)


@dataclass(frozen=True)
class Learner:
    store: Store
    memory: DoorMemory
    liveness: LivenessCheck

    def learn(self, outcome: Outcome) -> None:
        found, verdict = outcome.recognition, outcome.verdict
        source, model, state, vector = found.source, found.door_model, found.state, found.frame.vector
        if isinstance(source, Trial) or model is None or vector is None or state.matcher is None:
            return
        if source.door and verdict.person and found.liveness:
            self.liveness.learn(source.door, verdict.person, found.liveness)
        if verdict.decision == "not_live":
            return
        if model.is_stranger(state, settings := settings_of(source.gallery), verdict):
            model.note_stranger(state.matcher, vector)
        elif verdict.person and (threshold := model.sure_threshold(state, settings, verdict)):
            if settings.threshold is None:
                self.memory.remember(source.gallery, source.door, verdict.person, vector)
            if settings.learn and verdict.decision == "match" and not found.is_spoof:
                _learn_face(self.store, found, outcome.event, threshold)


def _learn_face(store: Store, found: Recognition, match: EventRow, threshold: float) -> None:
    """Stores the frame's face, if it is fit to enrol, clearly like an enrolled photo, and adds something."""
    gallery, state, vector, sighting = found.source.gallery, found.state, found.frame.vector, found.frame.sighting
    check = check_for(gallery.pipeline or "")
    if vector is None or state.matcher is None or match.person is None:
        return
    if (sighting and face_complaint(sighting, for_enrolment=True)) or (
        check and not check.passes(vector, for_enrolment=True)
    ):
        return
    with store.database.write() as connection:
        latest = galleries.latest(connection, gallery)
        theirs = [face for face in faces.of_people(connection, [match.person]) if face.usable]
        learned = [face for face in theirs if face.learned]
        replaced = learned[:1] if len(learned) >= MOST_LEARNED else []
        if not settings_of(latest).learn or latest.epoch != gallery.epoch or not theirs:
            return
        if replaced and now() - replaced[0].created_at < _REPLACED_AFTER:
            return
        stored = faces.vectors_of_person(connection, store.cipher, match.person)
        is_enrolled = np.array([not face.learned for face in theirs])
        if len(stored) != len(theirs) or not is_worth_learning(
            state.matcher.cosines(stored, vector), is_enrolled, threshold
        ):
            return
        crop = sighting.face.crop_jpeg() if sighting and settings_of(latest).store_crops else None
        faces.remove(connection, gallery.row_id, replaced)
        new = NewFace(os.urandom(20), vector, crop, learned=True)
        ids = faces.add(connection, store.cipher, gallery.row_id, match.person, [new])
        detail = {"faces": ids, "replaced": [face.id for face in replaced], "from_event": match.id}
        event = EventRow("face.learned", gallery.id, person=match.person, door=match.door, detail=detail)
        events.add(connection, [event])
