"""The export of all that is held on one person."""

import base64

from kcnrc.audit.trail import readable
from kcnrc.auth.callers import Caller
from kcnrc.people.records import described, existing
from kcnrc.schemas.events import ExportedFace, PersonExport
from kcnrc.store import door_samples, events, faces, liveness_scores
from kcnrc.store.encrypted import Store
from kcnrc.store.events import Selection


def export_person(store: Store, caller: Caller, person_id: str) -> PersonExport:
    with store.database.write() as connection:
        caller.record(connection, "person.exported", existing(connection, store.cipher, caller, person_id).row_id)
    with store.database.consistent_read() as connection:
        person = existing(connection, store.cipher, caller, person_id)
        exported = [
            ExportedFace(
                id=face.id,
                vector=None if (found := faces.vector(connection, store.cipher, face)) is None else found.tolist(),
                jpeg_base64=base64.b64encode(faces.crop(connection, store.cipher, face.row_id) or b"").decode() or None,
            )
            for face in faces.of_people(connection, [person.row_id])
        ]
        theirs = events.oldest_first(connection, Selection(people=[person.row_id]), None)
        return PersonExport(
            gallery=caller.gallery.id,
            pipeline=caller.gallery.pipeline,
            person=described(connection, [person])[0],
            held=person.held,
            faces=exported,
            door_vectors=[
                one.tolist() for one in door_samples.vectors_of_person(connection, store.cipher, person.row_id)
            ],
            liveness_scores=liveness_scores.of_person(connection, store.cipher, person.row_id),
            events=readable(connection, store.cipher, theirs),
        )
