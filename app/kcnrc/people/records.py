"""Reading, changing and erasing people and their faces."""

from dataclasses import replace
from itertools import islice
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from kcnrc.auth.callers import Caller
from kcnrc.errors import Conflict, Forbidden, InvalidInput, NotFound
from kcnrc.gallery.models import Models
from kcnrc.schemas.common import Page
from kcnrc.schemas.people import Erasure, FaceInfo, Person, PersonFields, Restricted, Restriction
from kcnrc.schemas.spelling import check_spelling
from kcnrc.store import faces, people
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.faces import FaceRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now


def page(store: Store, caller: Caller, *, search: str, after: int, limit: int) -> Page[Person]:
    """`search` is looked for in ids and names, whatever their case."""
    gallery, needle = caller.gallery.row_id, search.casefold()
    with store.database.snapshot() as connection:
        if needle:
            everyone = people.walk(connection, store.cipher, gallery)
            found = [one for one in everyone if needle in f"{one.id}\n{one.name or ''}".casefold()]
            total, rows = len(found), [one for one in found if one.row_id > after][: limit + 1]
        else:
            total = people.count(connection, gallery)
            rows = list(islice(people.walk(connection, store.cipher, gallery, after=after, batch=limit + 1), limit + 1))
        items = described(connection, rows[:limit])
    return Page(items=items, total=total, next=str(rows[limit - 1].row_id) if len(rows) > limit else None)


def get(store: Store, caller: Caller, person_id: str) -> Person:
    with store.database.snapshot() as connection:
        return described(connection, [existing(connection, store.cipher, caller, person_id)])[0]


def update(store: Store, caller: Caller, person_id: str, fields: PersonFields) -> Person:
    with store.database.write() as connection:
        person = changed(existing(connection, store.cipher, caller, person_id), fields.given(), caller.key)
        people.save(connection, store.cipher, caller.gallery.row_id, person)
        caller.record(connection, "person.updated", person.row_id, **for_event(fields.given()))
        return described(connection, [person])[0]


def restrict(store: Store, caller: Caller, person_id: str, limits: Restriction) -> Restricted:
    """Narrows a person's access. An end before their start is kept too, as when a new hire never comes."""
    with store.database.write() as connection:
        before = undamaged(existing(connection, store.cipher, caller, person_id))
        after = replace(
            before,
            active=before.active and limits.active,
            groups=[group for group in before.groups if limits.groups is None or group in limits.groups],
            valid_from=max(filter(None, (before.valid_from, limits.valid_from)), default=None),
            valid_until=min(filter(None, (before.valid_until, limits.valid_until)), default=None),
        )
        narrowed = sorted(name for name, value in vars(after).items() if value != getattr(before, name))
        if narrowed and not limits.dry_run:
            people.save(connection, store.cipher, caller.gallery.row_id, after)
            caller.record(
                connection,
                "person.updated",
                after.row_id,
                **for_event({name: getattr(after, name) for name in narrowed}),
            )
        return Restricted(person=described(connection, [after])[0], changed=narrowed)


def erase(store: Store, models: Models, caller: Caller, person_id: str) -> Erasure:
    with store.database.write() as connection:
        person = existing(connection, store.cipher, caller, person_id)
        count = remove(connection, caller.gallery.row_id, person.row_id)
        caller.record(connection, "person.erased", person.row_id, faces=count)
    return Erasure(erasure=models.finish_erasure_if_quick(caller.gallery), faces=count)


def remove(connection: Connection, gallery: int, person: int) -> int:
    """Returns how many faces went with the person."""
    theirs = faces.of_people(connection, [person])
    faces.remove(connection, gallery, theirs)
    people.remove(connection, person)
    return len(theirs)


def get_face(store: Store, caller: Caller, person_id: str, face_id: str) -> FaceInfo:
    with store.database.snapshot() as connection:
        return _face_info(_existing_face(connection, store.cipher, caller, person_id, face_id))


def get_crop(store: Store, caller: Caller, person_id: str, face_id: str) -> bytes:
    with store.database.snapshot() as connection:
        face = _existing_face(connection, store.cipher, caller, person_id, face_id)
        if jpeg := faces.crop(connection, store.cipher, face.row_id):
            return jpeg
    raise NotFound("crop_not_found", "No image is stored for this face.")


def erase_face(store: Store, models: Models, caller: Caller, person_id: str, face_id: str) -> Erasure:
    with store.database.write() as connection:
        face = _existing_face(connection, store.cipher, caller, person_id, face_id)
        # Whatever was learned through a wrong photo is wrong too.
        gone = [
            one
            for one in faces.of_people(connection, [face.person])
            if one == face or (one.learned and not face.learned)
        ]
        faces.remove(connection, caller.gallery.row_id, gone)
        caller.record(connection, "face.erased", face.person, faces=[one.id for one in gone])
    return Erasure(erasure=models.finish_erasure_if_quick(caller.gallery), faces=len(gone))


def changed(person: PersonRow, updates: dict[str, Any], key: KeyRow) -> PersonRow:
    """The person with these updates, if the key may make them. What is stored already is not checked again."""
    after = replace(undamaged(person), **updates)
    if not person.row_id:
        check_new_name("person_id", person.id)
    for group in after.groups:
        if group not in person.groups:
            check_new_name("groups", group)
    new_dates = (after.valid_from, after.valid_until) != (person.valid_from, person.valid_until)
    if new_dates and after.valid_from and after.valid_until and after.valid_until <= after.valid_from:
        raise InvalidInput("invalid_field", "valid_until: must be later than valid_from.")
    if person.row_id and key.role != "admin" and (field := _field_needing_admin(person, after)):
        raise Forbidden("role_required", f"{field}: only an `admin` key may make this change to an enrolled person.")
    if after.retain_until and after.retain_until != person.retain_until and after.retain_until <= now():
        detail = "retain_until: must be in the future. To erase someone now, send DELETE /v1/people/{id}."
        raise InvalidInput("invalid_field", detail)
    return after


def for_event(updates: dict[str, Any]) -> dict[str, Any]:
    """An event's detail: the names of the fields that were set, and the values of those that name nobody."""
    values = {name: value for name, value in updates.items() if name not in ("name", "metadata", "consent")}
    return {"fields": sorted(updates), **to_jsonable_python(values)}


def check_new_name(field: str, name: str) -> None:
    """Refuses an id or a group that could be mistaken for another."""
    try:
        check_spelling(name)
    except ValueError as error:
        raise InvalidInput("invalid_field", f"{field}: {error}.") from None


def undamaged(person: PersonRow) -> PersonRow:
    if person.damaged:
        detail = "person_id: this person's record is damaged, so they are denied. Erase them and enrol them again."
        raise Conflict("person_damaged", detail)
    return person


def existing(connection: Connection, cipher: Cipher, caller: Caller, person_id: str) -> PersonRow:
    if person := people.find(connection, cipher, caller.gallery.row_id, person_id):
        return person
    raise NotFound("person_not_found", "person_id: nobody has that id in this gallery; ids are case-sensitive.")


def described(connection: Connection, rows: list[PersonRow]) -> list[Person]:
    theirs: dict[int, list[FaceInfo]] = {row.row_id: [] for row in rows}
    for face in faces.of_people(connection, theirs):
        theirs[face.person].append(_face_info(face))
    return [Person(**vars(row), faces=theirs[row.row_id]) for row in rows]


def _field_needing_admin(before: PersonRow, after: PersonRow) -> str | None:
    needs_admin = {
        "active": after.active and not before.active,
        "groups": not set(after.groups) <= set(before.groups),
        "valid_from": before.valid_from and (not after.valid_from or after.valid_from < before.valid_from),
        "valid_until": before.valid_until and (not after.valid_until or after.valid_until > before.valid_until),
        "retain_until": after.retain_until != before.retain_until,  # Later widens; earlier erases.
        "consent": before.consent and after.consent != before.consent,
    }
    return next((name for name, needed in needs_admin.items() if needed), None)


def _existing_face(connection: Connection, cipher: Cipher, caller: Caller, person_id: str, face_id: str) -> FaceRow:
    person = existing(connection, cipher, caller, person_id)
    for face in faces.of_people(connection, [person.row_id]):
        if face.id == face_id:
            return face
    raise NotFound("face_not_found", "face_id: this person has no face with that id.")


def _face_info(face: FaceRow) -> FaceInfo:
    reason: Any = None if face.usable else "unrecognisable" if face.has_vector else "no_face"
    return FaceInfo(id=face.id, created_at=face.created_at, usable=face.usable, learned=face.learned, reason=reason)
