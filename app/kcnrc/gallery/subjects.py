"""What CompreFace's clients do to people, beyond the native API. The same rules hold."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from kcnrc.errors import Conflict, NotFound
from kcnrc.gallery.enrolment import belonging_to
from kcnrc.gallery.erasure import finish_if_quick
from kcnrc.gallery.people import check_new_name, existing, remove, undamaged
from kcnrc.gallery.service import Caller, Service
from kcnrc.store import faces, people
from kcnrc.store.faces import NewFace
from kcnrc.store.people import PersonRow


def names(service: Service, caller: Caller) -> list[str]:
    with service.database.snapshot() as connection:
        return [person.id for person in people.walk(connection, service.cipher, caller.gallery.key)]


def create(service: Service, caller: Caller, name: str) -> None:
    with service.database.write() as connection:
        gallery = service.reread(caller.gallery, connection)
        if people.find(connection, service.cipher, gallery.key, name):
            raise Conflict("person_exists", "Subject already exists")
        check_new_name("subject", name)
        person = people.save(connection, service.cipher, gallery.key, PersonRow(name))
        caller.record(connection, "person.enrolled", person.key, faces=[])


def rename(service: Service, caller: Caller, old: str, new: str) -> bool:
    """Merges the two if `new` exists."""
    with service.database.write() as connection:
        person = undamaged(existing(service, connection, caller, old))
        if old == new:
            return False
        if target := people.find(connection, service.cipher, caller.gallery.key, new):
            _merge(service, connection, caller, person, undamaged(target))
        else:
            check_new_name("subject", new)
            people.save(connection, service.cipher, caller.gallery.key, replace(person, id=new))
            caller.record(connection, "person.updated", person.key, fields=["id"])
    return True


def clear(service: Service, caller: Caller, name: str) -> int:
    """Erases a person's faces. Clients do so before each training, which must lift no suspension or end date."""
    with service.database.write() as connection:
        person = people.find(connection, service.cipher, caller.gallery.key, name)
        if person is None:
            return 0
        theirs = faces.of_people(connection, [person.key])
        faces.remove(connection, caller.gallery.key, theirs)
        if caller.key.role == "admin" and _fields(person) == _fields(PersonRow(name)):
            people.remove(connection, person.key)
            caller.record(connection, "person.erased", person.key, faces=len(theirs))
        else:
            caller.record(connection, "face.erased", person.key, faces=[face.id for face in theirs])
    finish_if_quick(service, caller.gallery)
    return len(theirs)


def erase_all(service: Service, caller: Caller) -> int:
    with service.database.write() as connection:
        everyone = list(people.walk(connection, service.cipher, caller.gallery.key))
        for person in everyone:
            caller.record(
                connection, "person.erased", person.key, faces=remove(connection, caller.gallery.key, person.key)
            )
    finish_if_quick(service, caller.gallery)
    return len(everyone)


def page_of_faces(
    service: Service, caller: Caller, name: str | None, start: int, size: int
) -> tuple[list[tuple[str, str]], int]:
    """Face ids, each with its person's id, and how many there are in all."""
    with service.database.snapshot() as connection:
        if name:
            person = people.find(connection, service.cipher, caller.gallery.key, name)
            theirs = faces.of_people(connection, [person.key] if person else [])
            rows, total = theirs[start : start + size], len(theirs)
        else:
            rows, total = (
                faces.page(connection, caller.gallery.key, start, size),
                faces.count(connection, caller.gallery.key),
            )
        known = people.by_keys(connection, service.cipher, {face.person for face in rows})
    return [(face.id, known[face.person].id) for face in rows], total


def owner_of(service: Service, caller: Caller, face_id: str) -> str:
    with service.database.snapshot() as connection:
        if face := faces.find(connection, caller.gallery.key, face_id):
            return people.by_keys(connection, service.cipher, [face.person])[face.person].id
    raise NotFound("face_not_found", "Image Id is incorrect")


def _fields(person: PersonRow) -> dict[str, object]:
    return {name: value for name, value in vars(person).items() if name not in ("id", "key", "created_at")}


def _merge(service: Service, connection: Connection, caller: Caller, person: PersonRow, target: PersonRow) -> None:
    moving, cipher = faces.of_people(connection, [person.key]), service.cipher
    vectors = faces.vectors_of_person(connection, cipher, person.key)
    if _fields(person) not in (_fields(target), _fields(PersonRow(""))) or len(vectors) < len(moving):
        raise Conflict("cannot_merge", "Merging would drop this subject's standing, fields or unusable faces.")
    if not all(belonging_to(service, connection, caller.gallery, target, vectors)):
        raise Conflict("mismatch", "These two subjects' faces are not the same person's.")
    moved = [
        NewFace(face.source_digest, np.array(vector), faces.crop(connection, cipher, face.key), face.id)
        for face, vector in zip(moving, vectors, strict=True)
    ]
    caller.record(
        connection,
        "person.erased",
        person.key,
        faces=remove(connection, caller.gallery.key, person.key),
        merged_into=target.key,
    )
    ids = faces.add(connection, cipher, caller.gallery.key, target.key, moved)
    caller.record(connection, "person.enrolled", target.key, faces=ids)
