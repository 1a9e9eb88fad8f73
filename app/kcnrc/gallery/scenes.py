"""Pictures in which every face is of interest, as CompreFace's clients send them."""

from dataclasses import dataclass

import numpy as np

from kcnrc.engine.thresholds import Census
from kcnrc.errors import InvalidInput
from kcnrc.gallery import door
from kcnrc.gallery.model import Model
from kcnrc.gallery.probes import Reading, Upload, read_for_door, read_for_enrolment
from kcnrc.gallery.service import Caller, Service
from kcnrc.gallery.snapshot import Snapshot, recipe_of, settings_of
from kcnrc.gallery.verdicts import Verdict, judge
from kcnrc.reasons import ADVICE
from kcnrc.store.events import EventRow
from kcnrc.store.faces import Vectors
from kcnrc.vision.pipeline import Pipeline, Sighting

MOST_FACES = 16


@dataclass(frozen=True)
class SeenFace:
    sighting: Sighting
    person_id: str | None = None
    margin: float | None = None  # For a match: how far from the threshold to a perfect score, from 0 to 1.


def detect(service: Service, caller: Caller, upload: Upload, limit: int) -> list[SeenFace]:
    """Most prominent first."""
    pipeline = _pipeline(service, caller, upload)
    picture, cropped = upload.picture(0, caller.key.rotation), settings_of(caller.gallery).cropped
    if sightings := pipeline.look_at_all(picture, min(limit or MOST_FACES, MOST_FACES), cropped=cropped):
        return list(map(SeenFace, sightings))
    raise InvalidInput("no_face", ADVICE["no_face"])


def recognise(
    service: Service, caller: Caller, upload: Upload, limit: int, claimed_id: str | None = None
) -> list[SeenFace]:
    def work(caller: Caller) -> list[SeenFace]:
        door.check_rate(service, caller.key)
        seen, named = detect(service, caller, upload, limit), set[str]()
        for index in _judged(caller, seen):
            answer = door.decide(
                service,
                caller,
                [read_for_door(seen[index].sighting, _pipeline(service, caller, upload))],
                claimed_id,
                named_already=named,
            )
            if answer.person and answer.score and answer.threshold:
                named.add(answer.person.id)
                seen[index] = SeenFace(seen[index].sighting, answer.person.id, _margin(answer.score, answer.threshold))
        return seen

    return service.retrying(caller, work)


def compare(
    service: Service, caller: Caller, source: Upload, target: Upload, limit: int
) -> tuple[SeenFace, list[SeenFace]]:
    """Judges the target's faces against a gallery of the source's face alone, under this gallery's budget."""
    door.check_rate(service, caller.key)
    settings, prior = settings_of(caller.gallery), service.prior(caller.gallery)
    pipeline = _pipeline(service, caller, source)
    reading = read_for_enrolment(source.picture(0, caller.key.rotation), pipeline, cropped=settings.cropped)
    if reading.vector is None or reading.sighting is None:
        raise InvalidInput(reading.complaint or "no_face", f"source_image: {ADVICE[reading.complaint or 'no_face']}")
    lone, census = np.ones(1, np.int64), Census(1, 1, 1)
    model, matcher = Model.fit(Vectors(lone, lone, reading.vector[None]), census, recipe_of(caller.gallery), prior)
    assert matcher
    threshold = Snapshot(model.revision, model, matcher, census, prior).threshold(settings)
    seen = detect(service, caller, target, limit)
    service.confirmed(caller)
    for index in _judged(caller, seen):
        probe: Reading = read_for_door(seen[index].sighting, pipeline)
        verdict = (
            Verdict("low_quality", probe.complaint)
            if probe.vector is None
            else judge(matcher, probe.vector[None], threshold)
        )
        figures = verdict.decision, verdict.reason, verdict.score, threshold
        door.record(service, caller.key, EventRow("compare", caller.gallery.id, caller.key.id, None, *figures))
        if verdict.decision == "match" and verdict.score and threshold:
            seen[index] = SeenFace(seen[index].sighting, margin=_margin(verdict.score, threshold))
            break  # One person is in a picture once.
    return SeenFace(reading.sighting), seen


def _judged(caller: Caller, seen: list[SeenFace]) -> range:
    """A door opens for the person before it, never for a bystander."""
    return range(1 if caller.key.role == "door" else len(seen))


def _margin(score: float, threshold: float) -> float:
    return (score - threshold) / max(1 - threshold, 1e-9)


def _pipeline(service: Service, caller: Caller, upload: Upload) -> Pipeline:
    pipeline = service.pipeline(caller.gallery)
    upload.check_kind(pipeline)
    assert pipeline
    return pipeline
