"""Takes stored faces that enrolment would now refuse as unrecognisable out of the dictionary."""

import logging

from sqlalchemy import Connection

from kcnrc.store import events, faces, galleries
from kcnrc.store.cipher import Cipher
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.vision.recognisability import VERSION, check_for

log = logging.getLogger(__name__)


def is_due(row: GalleryRow) -> bool:
    return row.screened != VERSION


def screen(connection: Connection, cipher: Cipher, row: GalleryRow) -> GalleryRow:
    """Flags them, with an event for each person. Nothing is deleted."""
    check = check_for(row.pipeline or "")
    if check and len((stored := faces.vectors_of_gallery(connection, cipher, row.row_id)).row_ids):
        refused = ~check.passes(stored.rows, for_enrolment=True)
        for person in set(stored.owners[refused].tolist()):
            flagged = [face for face in faces.of_people(connection, [person]) if face.row_id in stored.row_ids[refused]]
            faces.flag_unrecognisable(connection, row.row_id, flagged)
            detail = {"faces": [face.id for face in flagged], "reason": "unrecognisable"}
            events.add(connection, [EventRow("face.flagged", row.id, person=person, detail=detail)])
        if count := int(refused.sum()):
            log.warning("Gallery %s: %d unrecognisable faces are left out; see `face.flagged` events.", row.id, count)
    return galleries.change(connection, row.row_id, screened=VERSION)
