"""Reading and changing people and their faces."""

from typing import Any

from sqlalchemy import Connection

from kcnrc.auth.callers import Caller
from kcnrc.errors import Conflict, NotFound
from kcnrc.people import history
from kcnrc.people.fields import changed_by_hand, holding, narrowed, updates_in
from kcnrc.schemas.common import differences
from kcnrc.schemas.consent import is_refusal
from kcnrc.schemas.people import FaceInfo, Person, PersonUpdate, Restricted, Restriction
from kcnrc.store import faces, people
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.faces import FaceRow
from kcnrc.store.people import PersonRow


def get(store: Store, caller: Caller, person_id: str) -> Person:
    with store.database.consistent_read() as connection:
        return described(connection, [existing(connection, store.cipher, caller, person_id)])[0]


def update(store: Store, caller: Caller, person_id: str, fields: PersonUpdate) -> Person:
    with store.database.write() as connection:
        before, updates = existing(connection, store.cipher, caller, person_id), updates_in(fields)
        if fields.expected and (stale := differences(vars(before), fields.expected.given())):
            raise Conflict(
                "changed_meanwhile", f"expected: {', '.join(sorted(stale))} changed meanwhile; read it again."
            )
        after = changed_by_hand(before, updates, caller.key)
        history.update(connection, store.cipher, caller, before, after, updates)
        return described(connection, [after])[0]


def restrict(store: Store, caller: Caller, person_id: str, limits: Restriction) -> Restricted:
    with store.database.write() as connection:
        before = existing(connection, store.cipher, caller, person_id)
        decided = [
            name for name, is_so in (("active", not limits.active), ("consent", is_refusal(limits.consent))) if is_so
        ]
        after = holding(before, narrowed(before, dict(limits)), decided)
        if after != before and not limits.dry_run:
            history.update(connection, store.cipher, caller, before, after)
        changed = sorted(history.changes_between(before, after))
        return Restricted(person=described(connection, [after])[0], changed=changed)


def get_face(store: Store, caller: Caller, person_id: str, face_id: str) -> FaceInfo:
    with store.database.consistent_read() as connection:
        return _face_info(existing_face(connection, store.cipher, caller, person_id, face_id))


def read_crop(store: Store, caller: Caller, person_id: str, face_id: str) -> bytes:
    with store.database.write() as connection:
        face = existing_face(connection, store.cipher, caller, person_id, face_id)
        if not (jpeg := faces.crop(connection, store.cipher, face.row_id)):
            raise NotFound("crop_not_found", "No image is stored for this face.")
        caller.record(connection, "face.read", face.person, faces=[face.id])
    return jpeg


def existing(connection: Connection, cipher: Cipher, caller: Caller, person_id: str) -> PersonRow:
    if person := people.find(connection, cipher, caller.gallery.row_id, person_id):
        return person
    raise NotFound("person_not_found", "person_id: nobody has that id in this gallery; ids are case-sensitive.")


def existing_face(connection: Connection, cipher: Cipher, caller: Caller, person_id: str, face_id: str) -> FaceRow:
    person = existing(connection, cipher, caller, person_id)
    for face in faces.of_people(connection, [person.row_id]):
        if face.id == face_id:
            return face
    raise NotFound("face_not_found", "face_id: this person has no face with that id.")


def described(connection: Connection, rows: list[PersonRow]) -> list[Person]:
    theirs: dict[int, list[FaceInfo]] = {row.row_id: [] for row in rows}
    for face in faces.of_people(connection, theirs):
        theirs[face.person].append(_face_info(face))
    return [Person(**vars(row), faces=theirs[row.row_id]) for row in rows]


def _face_info(face: FaceRow) -> FaceInfo:
    causes = {"no_face": not face.has_vector, "unrecognisable": face.unrecognisable, "mismatch": face.mismatched}
    reason: Any = next((cause for cause, is_so in causes.items() if is_so), None)
    return FaceInfo(id=face.id, created_at=face.created_at, usable=face.usable, learned=face.learned, reason=reason)
