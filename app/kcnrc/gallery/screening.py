"""Takes stored faces that enrolment would now refuse out of the dictionary."""

import logging

import numpy as np
from sqlalchemy import Connection

from kcnrc.calibration.model import mismatch_cosine
from kcnrc.gallery.likeness import likeness_for
from kcnrc.methods.grouping import rows_by_owner
from kcnrc.plumbing.arrays import Bools
from kcnrc.store import events, faces, galleries
from kcnrc.store.cipher import Cipher
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.vision.recognisability import VERSION, check_for

log = logging.getLogger(__name__)


def is_due(row: GalleryRow) -> bool:
    return row.screened != VERSION


def screen(connection: Connection, cipher: Cipher, row: GalleryRow) -> GalleryRow:
    check = check_for(row.pipeline or "")
    if check and len((stored := faces.vectors_of_gallery(connection, cipher, row.row_id)).row_ids):
        _flag(connection, row, stored, ~check.passes(stored.rows, for_enrolment=True), "unrecognisable")
    return galleries.change(connection, row.row_id, screened=VERSION)


def screen_for_strangers(connection: Connection, cipher: Cipher, row: GalleryRow) -> None:
    """For faces that only weight-free features have checked. Without a majority, a person's first face is theirs."""
    if len((stored := faces.vectors_of_gallery(connection, cipher, row.row_id)).row_ids):
        likeness = likeness_for(row.pipeline or "", own_mismatch=mismatch_cosine(stored))
        belongs = np.ones(len(stored.owners), bool)
        for own in filter(lambda rows: len(rows) > 1, map(np.sort, rows_by_owner(stored.owners))):
            first, *later = stored.rows[own]
            majority = likeness.belonging([], [first, *later])
            belongs[own] = majority if any(majority) else [True, *likeness.belonging([first], later)]
        _flag(connection, row, stored, ~belongs, "mismatch")


def _flag(connection: Connection, row: GalleryRow, stored: faces.Vectors, refused: Bools, reason: str) -> None:
    """With an event for each person. Nothing is deleted."""
    for person in set(stored.owners[refused].tolist()):
        flagged = [face for face in faces.of_people(connection, [person]) if face.row_id in stored.row_ids[refused]]
        faces.flag(connection, row.row_id, flagged, mismatched=reason == "mismatch")
        detail = {"faces": [face.id for face in flagged], "reason": reason}
        events.add(connection, [EventRow("face.flagged", row.id, person=person, detail=detail)])
    if count := int(refused.sum()):
        log.warning("Gallery %s: %d faces are left out as %s; see `face.flagged` events.", row.id, count, reason)
