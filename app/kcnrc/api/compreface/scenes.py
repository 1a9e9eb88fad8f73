"""Pictures in which every face is of interest, as CompreFace's clients send them."""

from dataclasses import dataclass, replace

from kcnrc.auth.callers import Caller
from kcnrc.calibration.gallery_state import settings_of
from kcnrc.doors.outcomes import Outcome
from kcnrc.doors.replies import present
from kcnrc.doors.sources import source_of
from kcnrc.errors import InvalidInput
from kcnrc.gallery.features import Features
from kcnrc.gallery.probes import Upload, read_for_door, read_for_enrolment
from kcnrc.schemas.decisions import Answer
from kcnrc.schemas.reasons import ADVICE
from kcnrc.service.wiring import Service
from kcnrc.vision.pipeline import Pipeline, Sighting

MOST_FACES = 16


@dataclass
class SeenFace:
    sighting: Sighting
    answer: Answer | None = None


def detect(features: Features, caller: Caller, upload: Upload, limit: int) -> list[SeenFace]:
    """Most prominent first."""
    pipeline, most = _pipeline(features, caller, upload), min(limit or MOST_FACES, MOST_FACES)
    picture, cropped = upload.picture(0, caller.rotation), settings_of(caller.gallery).cropped
    if sightings := pipeline.look_at_all(picture, most, cropped=cropped):
        return list(map(SeenFace, sightings))
    raise InvalidInput("no_face", ADVICE["no_face"])


def recognise(
    service: Service, caller: Caller, upload: Upload, limit: int, claimed_id: str | None = None
) -> list[SeenFace]:
    def work(caller: Caller) -> list[SeenFace]:
        seen, named = detect(service.features, caller, upload, limit), set[int]()
        for face in _judged(caller, seen):
            frame = read_for_door(face.sighting, _pipeline(service.features, caller, upload))
            found = service.recogniser.recognise(source_of(caller), [frame], service.attempts.claim(caller, claimed_id))
            if found.verdict.person in named:  # One person is in a picture once.
                twin = replace(found.verdict, decision="ambiguous", reason="too_close", person=None)
                found = replace(found, verdict=twin)
            if _is_match(face, service.attempts.decide(found), caller):
                named.add(found.verdict.person or 0)
        return seen

    return service.attempts.attempting(caller, work)


def compare(
    service: Service, caller: Caller, source: Upload, target: Upload, limit: int
) -> tuple[SeenFace, list[SeenFace]]:
    def work(caller: Caller) -> tuple[SeenFace, list[SeenFace]]:
        pipeline, cropped = _pipeline(service.features, caller, source), settings_of(caller.gallery).cropped
        known = read_for_enrolment(source.picture(0, caller.rotation), pipeline, cropped=cropped)
        if known.vector is None or known.sighting is None:
            raise InvalidInput(known.complaint or "no_face", f"source_image: {ADVICE[known.complaint or 'no_face']}")
        seen = detect(service.features, caller, target, limit)
        for face in _judged(caller, seen):
            found = service.recogniser.compare(source_of(caller), known.vector, read_for_door(face.sighting, pipeline))
            if _is_match(face, service.attempts.decide(found), caller):
                break  # One person is in a picture once.
        return SeenFace(known.sighting), seen

    return service.attempts.attempting(caller, work)


def _is_match(face: SeenFace, outcome: Outcome, caller: Caller) -> bool:
    """Also gives the face its answer."""
    face.answer = present(outcome, caller.key.role)
    return face.answer.decision == "match"


def _judged(caller: Caller, seen: list[SeenFace]) -> list[SeenFace]:
    """A door opens for the person before it, never for a bystander."""
    return seen[:1] if caller.door else seen


def _pipeline(features: Features, caller: Caller, upload: Upload) -> Pipeline:
    pipeline = features.pipeline(caller.gallery)
    upload.check_kind(pipeline)
    assert pipeline
    return pipeline
