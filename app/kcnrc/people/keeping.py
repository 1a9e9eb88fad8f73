"""Whose faces may be kept. Whoever may have none keeps their record, and loses every face."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import compress

from sqlalchemy import Connection

from kcnrc.auth.callers import record
from kcnrc.errors import Conflict
from kcnrc.gallery.likeness import likeness_for
from kcnrc.schemas.consent import is_refusal
from kcnrc.store import faces, galleries, people, snapshots
from kcnrc.store.cipher import Cipher
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

NO_CONSENT = "no_consent", "consent: this person does not consent, so no face of theirs is stored."
ACCESS_ENDED = "access_ended", "person_id: this gallery erases leavers' faces. Give them access again first."


def objection_to_faces(gallery: GalleryRow, person: PersonRow) -> Conflict | None:
    if is_refusal(person.consent):
        return Conflict(*NO_CONSENT)
    since, ends = leavers_since(gallery), (person.valid_until, None if person.active else person.suspended_at)
    return Conflict(*ACCESS_ENDED) if since and any(end and end <= since for end in ends) else None


def leavers_since(gallery: GalleryRow) -> datetime | None:
    """Whoever's access ended by then has their faces erased."""
    days = gallery.settings.get("erase_leavers_after_days")
    return None if days is None else now() - timedelta(days=days)


def erase_faces(
    connection: Connection, cipher: Cipher, by: KeyRow | None, gallery: GalleryRow, person: PersonRow, cause: str
) -> None:
    if gone := remove_pictures(connection, cipher, gallery, person.row_id):
        detail = {"faces": gone, "cause": cause}
        record(connection, by, EventRow("face.erased", gallery.id, person=person.row_id, detail=detail))
    if person.roster_photos and not person.damaged:  # So that a roster may give them again, if the cause ends.
        people.save(connection, cipher, gallery.row_id, replace(person, roster_photos={}))


def erase_refusers(connection: Connection, cipher: Cipher, gallery: GalleryRow) -> None:
    """For those whom an earlier release stored. Who wrote the refusal is not known, so no file may undo it."""
    for person in people.walk(connection, cipher, gallery.row_id):
        if is_refusal(person.consent) and not person.damaged and faces.of_people(connection, [person.row_id]):
            held = replace(person, held=person.held.model_copy(update={"no_consent": True}))
            people.save(connection, cipher, gallery.row_id, held)
            erase_faces(connection, cipher, None, gallery, held, "no_consent")


def remove_pictures(connection: Connection, cipher: Cipher, gallery: GalleryRow, person: int) -> list[str]:
    """Removes a person's faces and snapshots. Returns the faces' ids."""
    theirs = faces.of_people(connection, [person])
    snapshots.remove(
        connection, [*snapshots.naming(connection, person), *_snapshots_like(connection, cipher, gallery, person)]
    )
    faces.remove(connection, gallery.row_id, theirs)
    return [face.id for face in theirs]


def _snapshots_like(connection: Connection, cipher: Cipher, gallery: GalleryRow, person: int) -> list[str]:
    """The events whose snapshots seem to show the person, whether or not the door knew them."""
    own = faces.vectors_of_person(connection, cipher, person)
    every = snapshots.vectors(connection, cipher, gallery.row_id)
    if not (kept := {event: one for event, one in every if own and len(one) == len(own[0])}):
        return []
    likeness = likeness_for(galleries.latest(connection, gallery).pipeline or "")
    return list(compress(kept, likeness.cosines([*kept.values()], own).max(axis=1) > likeness.same_person))
