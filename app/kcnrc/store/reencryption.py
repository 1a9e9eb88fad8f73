"""Encrypts everything again under a new data key."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sqlalchemy import Column, Connection, Select, bindparam, select, update

from kcnrc.store import doors, faces, galleries, people, private_changes, snapshots, strangers, tables, webhooks
from kcnrc.store.cipher import Cipher, Damaged

_BATCH = 500
_NEXT = tables.next_vectors.c
# Each encrypted column, the value that its context is made from, and how.
ENCRYPTED: list[tuple[Column[Any], Any, Callable[[Any], bytes]]] = [
    (tables.people.c.profile, tables.people.c.id_digest, people.profile_context),
    (tables.faces.c.vector, tables.faces.c.person, faces.vector_context),
    (tables.door_samples.c.vector, tables.door_samples.c.person, faces.vector_context),
    (tables.liveness_scores.c.score, tables.liveness_scores.c.person, faces.vector_context),
    (tables.crops.c.jpeg, tables.crops.c.face, faces.crop_context),
    (
        _NEXT.vector,
        select(tables.faces.c.person).where(tables.faces.c.key == _NEXT.face).scalar_subquery(),
        faces.vector_context,
    ),
    (tables.strangers.c.vector, tables.strangers.c.key, lambda _: faces.vector_context(strangers.NO_PERSON)),
    (tables.models.c.arrays, tables.models.c.gallery, galleries.model_context),
    (tables.private_changes.c.changes, tables.private_changes.c.event, private_changes.context),
    (tables.snapshots.c.vector, tables.snapshots.c.event, snapshots.context),
    (tables.snapshots.c.jpeg, tables.snapshots.c.event, snapshots.context),
    (tables.webhooks.c.target, tables.webhooks.c.id, webhooks.target_context),
    (tables.doors.c.camera, tables.doors.c.id, doors.device_context),
    (tables.doors.c.unlock, tables.doors.c.id, doors.device_context),
]


def encrypt_all_again(connection: Connection, old: Cipher, new: Cipher) -> None:
    for column, basis, context_of in ENCRYPTED:
        (row_id,) = column.table.primary_key.columns
        page: Select[*tuple[Any, ...]] = (
            select(row_id, column, basis).where(column.is_not(None)).order_by(row_id).limit(_BATCH)
        )
        rewrite = update(column.table).where(row_id == bindparam("row")).values({column: bindparam("encrypted")})
        after = 0
        while rows := connection.execute(page.where(row_id > after)).all():
            after, values = rows[-1][0], []
            for row in rows:
                context, encrypted = context_of(row[2]), row[1]
                with suppress(Damaged):  # It was unreadable before, and must not hold up the rest.
                    encrypted = new.encrypt(old.decrypt(encrypted, context), context)
                values.append({"row": row[0], "encrypted": encrypted})
            connection.execute(rewrite, values)
    for gallery in galleries.every(connection):
        galleries.change(connection, gallery.row_id, epoch=galleries.new_epoch())
