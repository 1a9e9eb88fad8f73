"""Identify and verify: one attempt, one decision, one event."""

from collections.abc import Container
from dataclasses import replace
from itertools import islice

import numpy as np

from kcnrc.errors import TooOften
from kcnrc.gallery.live import GalleryChanged
from kcnrc.gallery.probes import Reading, Upload, check_length, read_frames
from kcnrc.gallery.service import Caller, Service
from kcnrc.gallery.snapshot import settings_of
from kcnrc.gallery.verdicts import Verdict, judge
from kcnrc.reasons import ADVICE, Reason
from kcnrc.schemas.decisions import Answer, Candidate, FoundFace, MatchedPerson, ModelUsed
from kcnrc.store import people
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

_CANDIDATES = 5
_NOT_ENROLLED = 0  # No person has this key.


def check_rate(service: Service, key: KeyRow) -> None:
    """The budget is per attempt, so attempts must be limited."""
    if seconds := service.failed_attempts.wait_seconds(key.id):
        raise TooOften(
            "too_many_attempts", f"This key failed too often; try again in {seconds} s.", retry_after=seconds
        )


def attempt(service: Service, caller: Caller, upload: Upload, claimed_id: str | None = None) -> Answer:
    """Identifies, or with `claimed_id` verifies."""

    def work(caller: Caller) -> Answer:
        check_rate(service, caller.key)
        pipeline, cropped = service.pipeline(caller.gallery), settings_of(caller.gallery).cropped
        frames = read_frames(upload, pipeline, cropped=cropped, rotation_degrees=caller.key.rotation)
        return decide(service, caller, frames, claimed_id)

    return service.retrying(caller, work)


def decide(
    service: Service,
    caller: Caller,
    frames: list[Reading],
    claimed_id: str | None = None,
    named_already: Container[str] = (),
) -> Answer:
    """`named_already` are the people whom other faces in the same picture have matched."""
    gallery, key = service.confirmed(caller).gallery, caller.key
    check_rate(service, key)  # Again, for attempts that were sent together.
    settings = settings_of(gallery)
    snapshot = service.live(gallery).ready(gallery)
    if snapshot.census.faces and caller.gallery.pipeline is None:
        raise GalleryChanged  # Its first face arrived meanwhile, and fixed its features.
    threshold = snapshot.threshold(settings) if claimed_id is None else snapshot.verify_threshold(settings)
    vectors = [frame.vector for frame in frames if frame.vector is not None]
    shown = max(frames, key=lambda frame: (frame.vector is not None, frame.sighting is not None))

    claimed = None
    if claimed_id is not None:
        with service.database.read() as connection:
            holder = people.find(connection, service.cipher, gallery.key, claimed_id)
        claimed = holder.key if holder else _NOT_ENROLLED
    if not vectors:
        verdict = Verdict("no_face" if shown.complaint == "no_face" else "low_quality", shown.complaint)
    elif snapshot.matcher is None:
        verdict = Verdict("unknown", "empty_gallery")
    else:
        check_length(vectors[0], len(snapshot.matcher.space.centre))
        verdict = judge(snapshot.matcher, np.array(vectors), threshold, claimed)

    # Standing is read from the database for each attempt, so a suspension needs no notice to hold.
    listed = [] if key.role == "door" else list(islice(verdict.ranking, _CANDIDATES))
    known: dict[int, PersonRow] = {}
    if wanted := {*listed, *([verdict.person] if verdict.person else [])}:
        with service.database.read() as connection:
            known = people.by_keys(connection, service.cipher, wanted)
    person = known.get(verdict.person or _NOT_ENROLLED)
    if verdict.person and person is None:
        raise GalleryChanged
    if person and person.id in named_already:
        verdict = replace(verdict, decision="ambiguous", reason="too_close", person=None)
    elif person and (refusal := _refusal(person, key)):
        verdict = replace(verdict, decision="denied", reason=refusal)

    event = EventRow(
        "identify" if claimed_id is None else "verify",
        gallery.id,
        key.id,
        verdict.person or claimed or None,
        verdict.decision,
        verdict.reason,
        _shown(verdict.score),
        _shown(threshold),
        snapshot.model.version,
    )
    matched = person if verdict.decision == "match" else None
    record(service, key, event)

    sighting = shown.sighting
    return Answer(
        decision=verdict.decision,
        reason=verdict.reason,
        detail=ADVICE[verdict.reason] if verdict.reason else None,
        person=matched and MatchedPerson(id=matched.id, name=matched.name, metadata=matched.metadata),
        score=event.score if matched or key.role != "door" else None,
        threshold=event.threshold,
        candidates=[
            Candidate(person_id=known[one].id, score=_shown(verdict.ranking[one]) or 0)
            for one in listed
            if one in known
        ],
        face=sighting and FoundFace(box=sighting.box()),
        faces_found=1 + len(sighting.others) if sighting else int(bool(vectors)),
        model=ModelUsed(
            version=snapshot.model.version,
            features=service.features(gallery),
            method=snapshot.model.recipe.method,
        ),
        event_id=None if verdict.decision == "no_face" else event.id,
    )


def record(service: Service, key: KeyRow, event: EventRow) -> None:
    """A match is on disk when this returns. `no_face` is only counted."""
    if event.decision == "match":
        service.events.record_now(event)
    elif event.decision != "no_face":
        service.events.record_soon(event)
    service.metrics.decisions.labels(event.decision).inc()
    failed = key.role == "door" and event.decision in ("unknown", "ambiguous")
    if failed and service.failed_attempts.count_failure(key.id):
        service.events.record_soon(EventRow("key.limited", event.gallery, key.id))


def _refusal(person: PersonRow, key: KeyRow) -> Reason | None:
    moment = now()
    if not person.active:
        return "suspended"
    if person.valid_from and moment < person.valid_from:
        return "not_yet_valid"
    if any(end and moment >= end for end in (person.valid_until, person.retain_until)):
        return "expired"
    if key.allowed_groups is not None and set(key.allowed_groups).isdisjoint(person.groups):
        return "not_in_group"
    return None


def _shown(score: float | None) -> float | None:
    return None if score is None else round(max(score, 0.0), 5)
