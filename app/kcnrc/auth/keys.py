"""Creating, listing and revoking keys. `by` is None for the service's host."""

import itertools
import re
import secrets
import unicodedata
from typing import Any

from sqlalchemy import Connection

from kcnrc.auth.callers import record
from kcnrc.errors import Conflict, InvalidInput, NotFound
from kcnrc.schemas.keys import IssuedKey, Key, NewKey
from kcnrc.store import doors, galleries, keys
from kcnrc.store.database import Database
from kcnrc.store.doors import DoorRow
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.tables import DEFAULT_GALLERY


def new_secret() -> str:
    return "kcnrc_" + secrets.token_hex(24)


def every(database: Database) -> list[Key]:
    with database.read() as connection:
        return [Key(**vars(row)) for row in keys.every(connection)]


def create(database: Database, fields: NewKey, by: KeyRow | None = None) -> IssuedKey:
    secret = new_secret()
    with database.write() as connection:
        if unknown := set(fields.galleries or []) - {row.id for row in galleries.every(connection)} - {DEFAULT_GALLERY}:
            raise InvalidInput("invalid_field", f"galleries: there is no gallery {min(unknown)}; create it first.")
        values = _at_a_door(connection, fields, by) if fields.role == "door" else fields.model_dump()
        row = add(connection, secret, by, **values)
    return IssuedKey(**vars(row), key=secret)


def add(connection: Connection, secret: str, by: KeyRow | None = None, **values: Any) -> KeyRow:
    row = keys.add(connection, secret, **values)
    _record(connection, "key.created", row, by)
    return row


def revoke(database: Database, key_id: str, by: KeyRow | None = None) -> Key:
    with database.write() as connection:
        known = keys.every(connection)
        row = next((key for key in known if key.id == key_id), None)
        if row is None:
            raise NotFound("key_not_found", "key_id: there is no key with that id.")
        if by and admins_of_all(known) == [row]:
            raise Conflict("last_admin_key", "This is the last admin key; create another first.")
        return Key(**vars(end(connection, row, by)))


def end(connection: Connection, key: KeyRow, by: KeyRow | None = None) -> KeyRow:
    """Revokes the key, unless it is revoked already."""
    if key.revoked_at:
        return key
    _record(connection, "key.revoked", key, by)
    return keys.revoke(connection, key.row_id)


def admins_of_all(known: list[KeyRow]) -> list[KeyRow]:
    return [key for key in known if key.role == "admin" and key.galleries is None and not key.revoked_at]


def leave_gallery(connection: Connection, gallery_id: str) -> None:
    """Takes a deleted gallery from the keys that name it, revokes those left with none, and deletes its doors."""
    for door in doors.every(connection):
        if door.gallery == gallery_id:
            remove_door(connection, door)
    for key in keys.every(connection):
        if key.galleries and gallery_id in key.galleries:
            keys.limit_to(connection, key.row_id, kept := [other for other in key.galleries if other != gallery_id])
            if not kept:
                end(connection, key)


def remove_door(connection: Connection, door: DoorRow, by: KeyRow | None = None) -> None:
    """Deletes a door, and revokes its keys."""
    record(connection, by, EventRow("door.deleted", door.gallery, door=door.id))
    for key in keys.every(connection):
        if key.door == door.id:
            end(connection, key)
    doors.remove(connection, door.row_id)


def _at_a_door(connection: Connection, fields: NewKey, by: KeyRow | None) -> dict[str, Any]:
    """A door key's stored values. Unless it names a door, it gets one of its own."""
    values: dict[str, Any] = {"name": fields.name, "role": "door", "door": fields.door, "galleries": []}
    if fields.door:
        if doors.find(connection, fields.door) is None:
            raise InvalidInput("invalid_field", "door: there is none with that id; create it first.")
        return values
    letters = unicodedata.normalize("NFKD", fields.name).encode("ascii", "ignore").decode().lower()
    stem = "-".join(re.findall("[a-z0-9]+", letters))[:56] or "door"
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    door_id = next(one for one in candidates if doors.find(connection, one) is None)
    home = keys.home_gallery(fields.galleries)
    own = fields.model_dump(include={"name", "allowed_groups", "rotation"})
    doors.add(connection, id=door_id, gallery=home, **own)
    record(connection, by, EventRow("door.created", home, door=door_id, detail=own))
    return values | {"door": door_id, "galleries": [] if fields.galleries == [home] else fields.galleries}


def _record(connection: Connection, kind: str, key: KeyRow, by: KeyRow | None) -> None:
    record(connection, by, EventRow(kind, door=key.door, detail={"key_id": key.id, "role": key.role}))
