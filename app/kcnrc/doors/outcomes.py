"""From a recognition to its decision, by the key, door, schedules and person as they are stored now."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from kcnrc.calibration.verdicts import Verdict
from kcnrc.doors.access import rules_of
from kcnrc.doors.liveness import is_enforced
from kcnrc.doors.recognition import NOT_ENROLLED, Recognition
from kcnrc.doors.rules import Rules, authorise
from kcnrc.doors.sources import Attempt, CameraAttempt, Source, Trial
from kcnrc.gallery.live import GalleryChanged
from kcnrc.store import faces, people
from kcnrc.store.cipher import Cipher
from kcnrc.store.events import EventRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

_CANDIDATES = 5


@dataclass(frozen=True)
class Outcome:
    recognition: Recognition  # With its source's rows as they were authorised on.
    verdict: Verdict
    event: EventRow
    people: dict[int, PersonRow]  # Whoever was recognised, and except at a door the best candidates.

    @property
    def person(self) -> PersonRow | None:
        return self.people.get(self.verdict.person or NOT_ENROLLED)


def authorised(connection: Connection, cipher: Cipher, recognition: Recognition) -> Outcome:
    """Raises `GalleryChanged` if the frames must be recognised again."""
    source, verdict = recognition.source.reloaded(connection), recognition.verdict
    if _basis(source) != _basis(recognition.source) or _has_lost_a_face(connection, cipher, source, recognition):
        raise GalleryChanged
    candidates = islice(verdict.ranking, 0 if isinstance(source, Attempt) else _CANDIDATES)
    known = people.by_row_ids(connection, cipher, {*candidates, *filter(None, [verdict.person])})
    if verdict.person and verdict.person not in known:
        raise GalleryChanged
    groups = source.key.allowed_groups if source.key else []
    rules = rules_of(connection, source.door) if source.door else Rules(groups)
    denial = authorise(known.get(verdict.person or NOT_ENROLLED), rules, now())
    # A spoof gets the same answer whoever it shows, so that it tells nothing of who is enrolled.
    if recognition.is_spoof and is_enforced(source.gallery, source.door) and not rules.lockdown:
        verdict = replace(verdict, decision="not_live", reason="spoof")
    elif denial and verdict.decision != "no_face":
        verdict = replace(verdict, decision="denied", reason=denial)
    return Outcome(replace(recognition, source=source), verdict, _event(recognition, verdict), known)


def rounded(score: float | None) -> float | None:
    return None if score is None else round(max(score, 0.0), 5)


def _basis(source: Source) -> tuple[Any, ...]:
    """The settings that frames are read and recognised under."""
    gallery, door = source.gallery, source.door
    view = door and (door.liveness, door.rotation, door.zone, door.min_face, door.snapshot_days)
    return gallery.epoch, gallery.features, gallery.settings, view


def _has_lost_a_face(connection: Connection, cipher: Cipher, source: Source, recognition: Recognition) -> bool:
    """Whether the recognised person has, since the gallery was searched. It may be the face that matched."""
    gallery, person, revision = source.gallery, recognition.verdict.person, recognition.state.revision
    if not person or gallery.erased_revision <= revision:
        return False
    changes = faces.changes_since(connection, cipher, gallery.row_id, revision)
    return len(changes) < gallery.revision - revision or any(one.person == person and not one.added for one in changes)


def _event(recognition: Recognition, verdict: Verdict) -> EventRow:
    source, claimed, other = recognition.source, recognition.claimed, recognition.other_person
    detail: dict[str, Any] = {}
    if claimed is not None and verdict.ranking:
        detail["face"] = "claimed_person" if verdict.person else "other_person" if other else "not_recognised"
    if isinstance(source, Trial):
        detail["trial"] = True
    if liveness := recognition.liveness:
        detail |= {"liveness": liveness.result, "liveness_score": round(liveness.score, 2)}
    return EventRow(
        "compare" if recognition.door_model is None else "identify" if claimed is None else "verify",
        gallery=source.gallery.id,
        key_id=source.key.id if source.key else None,
        door=source.door.id if source.door else None,
        person=claimed or verdict.person,
        other_person=other,
        decision=verdict.decision,
        reason=verdict.reason,
        score=rounded(verdict.score),
        threshold=rounded(verdict.threshold),
        model_version=recognition.state.model.version,
        detail=detail or None,
        time=source.seen_at if isinstance(source, CameraAttempt) else now(),
    )
