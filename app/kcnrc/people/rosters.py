"""Makes enrolled people follow a roster's rows. Their photos come through enrolment."""

import json
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from kcnrc.auth.callers import Caller, confirm
from kcnrc.errors import Conflict, InvalidInput
from kcnrc.people import erasure, history
from kcnrc.people.fields import as_imported, changed_by_file, holding, loses_access, narrowed, undamaged, updates_in
from kcnrc.people.keeping import objection_to_faces
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.rosters import Objection, RosterOutcomes, RosterRow, RosterRows, RowOutcome
from kcnrc.store import erased_ids, faces, galleries, people, refused_photos
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.faces import FaceRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

_PHOTO_ERASED = Objection(reason="conflict", detail="photo: it was erased by hand, and is not enrolled again.")
_STAYS_SUSPENDED = Objection(reason="conflict", detail="active: they stay suspended, as no status says otherwise.")
_END_STANDS = Objection(
    reason="end_date_stands",
    detail="valid_until: an empty cell does not undo a past end. Give a rehire a later start, or add --yes.",
)


def follow(store: Store, caller: Caller, batch: RosterRows) -> RosterOutcomes:
    ids, cipher = [row.person_id for row in batch.rows], store.cipher
    if len(set(ids)) < len(ids):
        raise InvalidInput("invalid_field", "rows: two have the same person_id.")
    with store.database.consistent_read() if batch.dry_run else store.database.write() as connection:
        confirm(connection, caller.key)
        caller = replace(caller, gallery=galleries.latest(connection, caller.gallery))
        known = people.by_ids(connection, cipher, caller.gallery.row_id, ids)
        their_faces: dict[int, list[FaceRow]] = {person.row_id: [] for person in known.values()}
        for face in faces.of_people(connection, their_faces):
            their_faces[face.person].append(face)
        erased = erased_ids.among(connection, cipher, caller.gallery.row_id, set(ids) - known.keys())
        follower = _Follower(
            connection, cipher, caller, batch.source, batch.dry_run, batch.confirmed, their_faces, erased
        )
        return RosterOutcomes(rows=[follower.follow(row, known.get(row.person_id)) for row in batch.rows])


def check_not_anothers(person: PersonRow, source: str | None) -> None:
    if source and person.listed and person.source != source:
        raise Conflict("other_source", f"person_id: the roster `{person.source}` lists this id, so it is left alone.")


def _is_out(person: PersonRow) -> bool:
    return person.validity.has_ended(now()) or is_refusal(person.consent)


def _is_rehire(person: PersonRow, start: datetime | None) -> bool:
    """Whether they start again after they left. A date alone may be the day that they were suspended."""
    left = person.valid_until or (person.suspended_at and person.suspended_at - timedelta(days=1))
    return bool(start and left and start >= left)


def _undoes_past_end(before: PersonRow, after: PersonRow) -> bool:
    has_passed = before.valid_until and before.valid_until <= now()
    return bool(has_passed) and not after.valid_until and not _is_rehire(before, after.valid_from)


@dataclass(frozen=True)
class _Follower:
    connection: Connection
    cipher: Cipher
    caller: Caller
    source: str | None
    dry_run: bool
    confirmed: bool
    faces: dict[int, list[FaceRow]]
    erased: dict[str, bool]

    def follow(self, row: RosterRow, stored: PersonRow | None) -> RowOutcome:
        before = stored or PersonRow(row.person_id)
        try:
            check_not_anothers(undamaged(before), self.source)
            self._check_not_erased(row)
        except Conflict as error:
            objection = Objection(reason=error.code, detail=error.detail)
            return RowOutcome(enrolled=stored is not None, skipped=True, objections=[objection])
        after, objections = self._as_the_row_says(before, row, confirmed=self.confirmed)
        wanted = self._as_the_row_says(before, row, confirmed=True)[0] if objections else after
        outcome = self._outcome(before, after, wanted)
        outcome.objections = objections
        if self.source and row.photos and not (row.only_losses or outcome.wants_no_face):
            after = self._with_photos(after, row, outcome)
        if row.ends_roster is not None:
            after = replace(after, ends_roster=row.ends_roster)
        outcome.changes_anything = after != before
        if not self.dry_run:
            if stored and (outcome.changes or after.held != before.held):
                history.update(self.connection, self.cipher, self.caller, before, after)
            elif stored and after != before:
                people.save(self.connection, self.cipher, self.caller.gallery.row_id, after)
            for photo, reason in row.refused.items():
                refused_photos.add(self.connection, self.caller.gallery, self._refusal_digest(row, photo), reason)
        return outcome

    def _outcome(self, before: PersonRow, after: PersonRow, wanted: PersonRow) -> RowOutcome:
        """`wanted` is what they would be if the row were confirmed."""
        moment, gallery, is_enrolled = now(), self.caller.gallery, bool(before.row_id)
        denial = before.validity.denial(moment) if is_enrolled else "suspended"
        outcome = RowOutcome(
            enrolled=is_enrolled,
            has_access=not denial,
            awaits_access=denial == "not_yet_valid",
            has_left=after.validity.has_ended(moment),
            ended_roster=before.ends_roster,
            wants_no_face=bool(objection_to_faces(gallery, after)),
            awaits_row=bool(objection_to_faces(gallery, before)),
            changes=history.changes_between(before, after) if after != before else {},
        )
        if is_enrolled and wanted != before:
            outcome.loses_access, outcome.gains_access = loses_access(before, after), loses_access(wanted, before)
            outcome.readmits = _is_out(before) and not _is_out(wanted) and not _is_rehire(before, wanted.valid_from)
        return outcome

    def _check_not_erased(self, row: RosterRow) -> None:
        if row.person_id in self.erased and row.listed and not row.only_losses:
            by_admin = self.erased[row.person_id]
            erasure.check_may_return(self.caller, by_admin, imported=True, allow_erased=row.allow_erased)

    def _as_the_row_says(
        self, person: PersonRow, row: RosterRow, *, confirmed: bool
    ) -> tuple[PersonRow, list[Objection]]:
        updates = updates_in(row)
        if not row.listed:
            return replace(person, active=False, listed=False) if person.listed else person, []
        if row.only_losses:
            return as_imported(person, narrowed(person, updates), self.source), []
        if self.source and not person.listed:
            if person.source:  # Only leaving a roster suspended them, unless something is held.
                updates = {"active": True} | updates
            elif not person.active and updates.get("active", True):  # Another file did, which this one cannot know.
                person = holding(person, person, ["active"])
        try:
            after, objections = changed_by_file(person, updates, self.caller.key)
        except InvalidInput as error:
            after, objections = narrowed(person, updates), [Objection(reason=error.code, detail=error.detail)]
        if not confirmed and _undoes_past_end(person, after):
            after = replace(after, valid_until=person.valid_until)
            objections += [_END_STANDS] if after.active else []
        if not self.source:
            return as_imported(person, after, None), objections
        if not (after.active or after.held.suspended or "active" in updates):
            objections.append(_STAYS_SUSPENDED)
        # Someone who is back stays unlisted until a key lets them in, so that the next run tries again.
        is_kept_out = person.source and not person.listed and any(one.reason != "conflict" for one in objections)
        return (after if is_kept_out else replace(after, source=self.source, listed=True)), objections

    def _with_photos(self, person: PersonRow, row: RosterRow, outcome: RowOutcome) -> PersonRow:
        """Notes which photos are needed. Once none is, erases those that the roster gave before."""
        enrolled = {face.source_digest.hex(): face for face in self.faces.get(person.row_id, [])}
        given = person.roster_photos
        if new := {self._refusal_digest(row, photo): photo for photo in row.photos if photo not in given}:
            reasons = refused_photos.reasons(self.connection, self.caller.gallery, new)
            outcome.photos_refused = {new[digest]: reason for digest, reason in reasons.items()}
            outcome.photos_wanted = [photo for digest, photo in new.items() if digest not in reasons]
        if any(given[photo] not in enrolled for photo in row.photos if photo in given):
            outcome.objections.append(_PHOTO_ERASED)
        if new and not self.dry_run:
            return person
        replaced = [enrolled[face] for photo, face in given.items() if photo not in row.photos and face in enrolled]
        outcome.photos_replaced = len(replaced)
        if replaced and not self.dry_run:
            erasure.remove_faces(self.connection, self.caller, replaced)
        return replace(person, roster_photos={photo: face for photo, face in given.items() if photo in row.photos})

    def _refusal_digest(self, row: RosterRow, photo: str) -> bytes:
        """Also of all that a refusal depends on, so that a change of any has the photo tried again."""
        gallery = self.caller.gallery
        causes = [row.person_id, photo, gallery.pipeline, gallery.settings, self.caller.rotation]
        return self.cipher.digest(json.dumps(causes, sort_keys=True).encode())
