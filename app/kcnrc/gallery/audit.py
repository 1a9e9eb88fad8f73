"""Reading events, and the export of all that is held on one person."""

import base64
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from kcnrc.gallery import keys
from kcnrc.gallery.people import described, existing
from kcnrc.gallery.service import Caller, Service
from kcnrc.schemas.common import Page
from kcnrc.schemas.events import Event, EventFilter, EventPaging, ExportedFace, PersonExport
from kcnrc.store import events, faces, galleries, people
from kcnrc.store.events import Selection
from kcnrc.store.keys import KeyRow

BATCH = 1000


def selection(service: Service, key: KeyRow, wanted: EventFilter) -> Selection:
    """Also writes out waiting decisions, so that the caller sees those it has just been given."""
    if wanted.gallery:
        keys.require_gallery(key, wanted.gallery)
    allowed = [wanted.gallery] if wanted.gallery else key.galleries
    service.events.flush()
    person_keys = None
    if wanted.person_id:
        with service.database.read() as connection:
            rows = [row for row in galleries.every(connection) if allowed is None or row.id in allowed]
            found = [people.find(connection, service.cipher, row.key, wanted.person_id) for row in rows]
        person_keys = [person.key for person in found if person]
    equal = wanted.model_dump(include={"id", "type", "decision", "key_id"}, exclude_none=True)
    return Selection(equal, allowed, person_keys, since=wanted.since, until=wanted.until)


def page(service: Service, key: KeyRow, wanted: EventPaging) -> Page[Event]:
    chosen = selection(service, key, wanted)
    with service.database.snapshot() as connection:
        rows = events.newest_first(connection, chosen, wanted.limit + 1, before=int(wanted.cursor or 0))
        items, total = readable(service, connection, rows[: wanted.limit]), events.count(connection, chosen)
    return Page(items=items, total=total, next=str(items[-1].sequence) if len(rows) > wanted.limit else None)


def after(service: Service, chosen: Selection, sequence: int) -> tuple[list[Event], int]:
    """The next batch, oldest first, and where the one after it begins."""
    with service.database.snapshot() as connection:
        found = readable(service, connection, events.oldest_first(connection, chosen, BATCH, after=sequence))
        return found, found[-1].sequence if len(found) == BATCH else events.newest_key(connection)


def newest_sequence(service: Service) -> int:
    with service.database.read() as connection:
        return events.newest_key(connection)


def readable(service: Service, connection: Connection, rows: Sequence[Any]) -> list[Event]:
    known = people.by_keys(connection, service.cipher, {row["person"] for row in rows if row["person"]})
    return [
        Event(
            **row,
            sequence=row["key"],
            person_ref=row["person"],
            person_id=known[row["person"]].id if row["person"] in known else None,
        )
        for row in rows
    ]


def export_person(service: Service, caller: Caller, person_id: str) -> PersonExport:
    service.events.flush()
    with service.database.write() as connection:
        caller.record(connection, "person.exported", existing(service, connection, caller, person_id).key)
    with service.database.snapshot() as connection:
        person = existing(service, connection, caller, person_id)
        exported = [
            ExportedFace(
                id=face.id,
                vector=None if (found := faces.vector(connection, service.cipher, face)) is None else found.tolist(),
                jpeg_base64=base64.b64encode(faces.crop(connection, service.cipher, face.key) or b"").decode() or None,
            )
            for face in faces.of_people(connection, [person.key])
        ]
        theirs = events.oldest_first(connection, Selection(people=[person.key]), None)
        return PersonExport(
            gallery=caller.gallery.id,
            pipeline=caller.gallery.pipeline,
            person=described(connection, [person])[0],
            faces=exported,
            events=readable(service, connection, theirs),
        )
