"""What CompreFace's clients do to people, beyond the native API. The same rules hold."""

from dataclasses import replace

from sqlalchemy import Connection

from kcnrc.auth.callers import Caller
from kcnrc.errors import Conflict, NotFound
from kcnrc.gallery.models import Models
from kcnrc.people import erasure, history
from kcnrc.people.enrolment import Enroller
from kcnrc.people.fields import check_new_name, undamaged
from kcnrc.people.records import existing
from kcnrc.store import faces, galleries, people
from kcnrc.store.encrypted import Store
from kcnrc.store.faces import NewFace
from kcnrc.store.people import PersonRow


def names(store: Store, caller: Caller) -> list[str]:
    with store.database.consistent_read() as connection:
        return [person.id for person in people.walk(connection, store.cipher, caller.gallery.row_id)]


def create(store: Store, caller: Caller, name: str) -> None:
    with store.database.write() as connection:
        gallery = galleries.latest(connection, caller.gallery)
        if people.find(connection, store.cipher, gallery.row_id, name):
            raise Conflict("person_exists", "Subject already exists")
        check_new_name("subject", name)
        erasure.free_id(connection, store.cipher, caller, name)
        person = people.save(connection, store.cipher, gallery.row_id, PersonRow(name))
        caller.record(connection, "person.enrolled", person.row_id, faces=[])


def rename(enroller: Enroller, caller: Caller, old: str, new: str) -> bool:
    """Merges the two if `new` exists."""
    store = enroller.store
    with store.database.write() as connection:
        person = undamaged(existing(connection, store.cipher, caller, old))
        if old == new:
            return False
        if target := people.find(connection, store.cipher, caller.gallery.row_id, new):
            _merge(enroller, connection, caller, person, undamaged(target))
        else:
            check_new_name("subject", new)
            erasure.free_id(connection, store.cipher, caller, new)
            history.update(connection, store.cipher, caller, person, replace(person, id=new))
    return True


def clear(store: Store, models: Models, caller: Caller, name: str) -> int:
    """Erases a person's faces. Clients do so before each training, which must lift no suspension or end date."""
    with store.database.write() as connection:
        person = people.find(connection, store.cipher, caller.gallery.row_id, name)
        if person is None:
            return 0
        theirs = faces.of_people(connection, [person.row_id])
        if caller.key.role == "admin" and _fields(person) == _fields(PersonRow(name)):
            erasure.remove(connection, store.cipher, caller.key, caller.gallery, person.row_id, cause="faces_deleted")
        else:
            faces.remove(connection, caller.gallery.row_id, theirs)
            caller.record(connection, "face.erased", person.row_id, faces=[face.id for face in theirs])
    models.finish_erasure_if_quick(caller.gallery)
    return len(theirs)


def erase_all(store: Store, models: Models, caller: Caller) -> int:
    with store.database.write() as connection:
        everyone = list(people.walk(connection, store.cipher, caller.gallery.row_id))
        for person in everyone:
            erasure.remove(connection, store.cipher, caller.key, caller.gallery, person.row_id)
    models.finish_erasure_if_quick(caller.gallery)
    return len(everyone)


def page_of_faces(
    store: Store, caller: Caller, name: str | None, start: int, size: int
) -> tuple[list[tuple[str, str]], int]:
    """Face ids, each with its person's id, and how many there are in all."""
    with store.database.consistent_read() as connection:
        if name:
            person = people.find(connection, store.cipher, caller.gallery.row_id, name)
            theirs = faces.of_people(connection, [person.row_id] if person else [])
            rows, total = theirs[start : start + size], len(theirs)
        else:
            rows = faces.page(connection, caller.gallery.row_id, start, size)
            total = faces.count(connection, caller.gallery.row_id)
        known = people.by_row_ids(connection, store.cipher, {face.person for face in rows})
    return [(face.id, known[face.person].id) for face in rows], total


def owner_of(store: Store, caller: Caller, face_id: str) -> str:
    with store.database.consistent_read() as connection:
        if face := faces.find(connection, caller.gallery.row_id, face_id):
            return people.by_row_ids(connection, store.cipher, [face.person])[face.person].id
    raise NotFound("face_not_found", "Image Id is incorrect")


def _fields(person: PersonRow) -> dict[str, object]:
    return {name: value for name, value in vars(person).items() if name not in ("id", "row_id", "created_at")}


def _merge(enroller: Enroller, connection: Connection, caller: Caller, person: PersonRow, target: PersonRow) -> None:
    moving, cipher = faces.of_people(connection, [person.row_id]), enroller.store.cipher
    vectors = faces.vectors_of_person(connection, cipher, person.row_id)
    if _fields(person) not in (_fields(target), _fields(PersonRow(""))) or len(vectors) < len(moving):
        raise Conflict("cannot_merge", "Merging would drop this subject's access, fields or unusable faces.")
    if not all(enroller.belonging_to(connection, caller.gallery, target, vectors)):
        raise Conflict("mismatch", "These two subjects' faces are not the same person's.")
    moved = [
        NewFace(face.source_digest, vector, faces.crop(connection, cipher, face.row_id), face.id, face.learned)
        for face, vector in zip(moving, vectors, strict=True)
    ]
    erasure.remove(connection, cipher, caller.key, caller.gallery, person.row_id, merged_into=target.row_id)
    ids = faces.add(connection, cipher, caller.gallery.row_id, target.row_id, moved)
    caller.record(connection, "person.enrolled", target.row_id, faces=ids)
