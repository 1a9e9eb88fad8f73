"""Erasing people and faces, and keeping erased people from coming back."""

from sqlalchemy import Connection

from kcnrc.auth.callers import Caller, record
from kcnrc.errors import Conflict
from kcnrc.gallery.models import Models
from kcnrc.people.keeping import remove_pictures
from kcnrc.people.records import existing, existing_face
from kcnrc.schemas.people import Erasure
from kcnrc.store import erased_ids, faces, people
from kcnrc.store.cipher import Cipher
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.faces import FaceRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow

_ERASED = (
    "person_id: this person was erased. Only an admin may bring them back: by enrolling them by hand, or by "
    "importing them with --allow-erased ID."
)


def erase(store: Store, models: Models, caller: Caller, person_id: str) -> Erasure:
    with store.database.write() as connection:
        person = existing(connection, store.cipher, caller, person_id)
        count = remove(connection, store.cipher, caller.key, caller.gallery, person.row_id)
    return Erasure(erasure=models.finish_erasure_if_quick(caller.gallery), faces=count)


def remove(
    connection: Connection, cipher: Cipher, by: KeyRow | None, gallery: GalleryRow, person: int, **why: object
) -> int:
    """Erases a person, with its event, and returns how many faces went. Without a `why`, it is an admin's decision."""
    theirs = remove_pictures(connection, cipher, gallery, person)
    erased_ids.add(connection, person, by_admin=not why)
    people.remove(connection, person)
    record(connection, by, EventRow("person.erased", gallery.id, person=person, detail={"faces": len(theirs), **why}))
    return len(theirs)


def erase_face(store: Store, models: Models, caller: Caller, person_id: str, face_id: str) -> Erasure:
    with store.database.write() as connection:
        count = remove_faces(connection, caller, [existing_face(connection, store.cipher, caller, person_id, face_id)])
    return Erasure(erasure=models.finish_erasure_if_quick(caller.gallery), faces=count)


def remove_faces(connection: Connection, caller: Caller, chosen: list[FaceRow]) -> int:
    """Takes faces of one person. Whatever was learned through a wrong photo is wrong too, so it goes with them."""
    person, any_enrolled = chosen[0].person, not all(face.learned for face in chosen)
    gone = [face for face in faces.of_people(connection, [person]) if face in chosen or (face.learned and any_enrolled)]
    faces.remove(connection, caller.gallery.row_id, gone)
    caller.record(connection, "face.erased", person, faces=[face.id for face in gone])
    return len(gone)


def check_may_return(caller: Caller, erased_by_admin: bool, *, imported: bool, allow_erased: bool) -> None:
    """Enrolling by hand is an admin's consent. Someone whose `retain_until` ran out may also return at reception."""
    is_allowed = (allow_erased or not imported) if caller.key.role == "admin" else not (imported or erased_by_admin)
    if not is_allowed:
        raise Conflict("erased", _ERASED)


def free_id(
    connection: Connection,
    cipher: Cipher,
    caller: Caller,
    person_id: str,
    *,
    imported: bool = False,
    allow_erased: bool = False,
    dry_run: bool = False,
) -> bool:
    """Makes an id ready for a new person, if the caller may use it. Returns whether it was an erased person's."""
    erased = erased_ids.among(connection, cipher, caller.gallery.row_id, [person_id])
    if erased:
        check_may_return(caller, erased[person_id], imported=imported, allow_erased=allow_erased)
        if not dry_run:
            erased_ids.remove(connection, cipher, caller.gallery.row_id, person_id)
    return bool(erased)
