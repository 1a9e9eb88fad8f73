"""A door's rules as they are stored, and what they mean for one person."""

from datetime import datetime

from sqlalchemy import Connection

from kcnrc.doors.rules import Rules, authorise
from kcnrc.schemas.doors import Access, DoorAccess
from kcnrc.schemas.reasons import ADVICE
from kcnrc.store import doors, faces, schedules
from kcnrc.store.doors import DoorRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.people import PersonRow
from kcnrc.store.tables import now

_NO_FACE = "This person has no face that can be matched. Enrol a photo."


def rules_of(connection: Connection, door: DoorRow) -> Rules:
    known = schedules.by_id(connection, list(door.schedules.values())) if door.schedules else {}
    by_group = {group: known.get(schedule_id) for group, schedule_id in door.schedules.items()}
    return Rules(door.allowed_groups, door.mode == "lockdown", by_group)


def access_of(connection: Connection, gallery: GalleryRow, person: PersonRow, at: datetime | None) -> Access:
    moment, has_face = at or now(), any(face.usable for face in faces.of_people(connection, [person.row_id]))

    def at_door(door: DoorRow) -> DoorAccess:
        denial = authorise(person, rules_of(connection, door), moment)
        return DoorAccess(
            door=door.id,
            name=door.name,
            mode=door.mode,
            admitted=has_face and not denial,
            reason=denial or (None if has_face else "no_usable_face"),
            detail=ADVICE[denial] if denial else None if has_face else _NO_FACE,
        )

    own_doors = [door for door in doors.every(connection) if door.gallery == gallery.id]
    return Access(person_id=person.id, at=moment, held=person.held, doors=list(map(at_door, own_doors)))
