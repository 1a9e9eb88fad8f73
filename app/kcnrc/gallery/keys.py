"""Who may do what."""

from __future__ import annotations

import logging
import secrets
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from kcnrc.errors import Conflict, Forbidden, InvalidInput, NotFound, TooOften, Unauthenticated
from kcnrc.gallery.secret import write_private
from kcnrc.schemas.keys import IssuedKey, Key, NewKey
from kcnrc.store import events, galleries, keys
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.tables import DEFAULT_GALLERY

if TYPE_CHECKING:  # The command line manages keys without loading the rest.
    from kcnrc.gallery.service import Service

log = logging.getLogger(__name__)
ROLES = ("door", "enroller", "admin")  # Each may do all that those before it may.
ADMIN_KEY_FILE = "admin.key"
_SAFE_KEY_LENGTH = 20


def new_secret() -> str:
    return "kcnrc_" + secrets.token_hex(24)


def authenticate(
    service: Service, secret: str, gallery_id: str | None, address: str
) -> tuple[KeyRow, GalleryRow | None]:
    """The key is looked up first, so that failures from the same address never lock out a good one."""
    with service.database.read() as connection:
        if found := keys.authenticate(connection, secret, gallery_id):
            return found
    if seconds := service.failed_authentications.wait_seconds(address):
        raise TooOften("too_many_failures", "Too many bad keys came from this address.", retry_after=seconds)
    service.failed_authentications.count_failure(address)
    raise _invalid_key()


def confirm(connection: Connection, key: KeyRow) -> None:
    """Checks a key again, as it may have been revoked while its request was arriving."""
    if keys.is_revoked(connection, key.key):
        raise _invalid_key()


def record(connection: Connection, by: KeyRow | None, event: EventRow) -> None:
    """Stores the event of a change. Every write does, so none completes under a revoked key."""
    if by:
        confirm(connection, by)
    events.add(connection, [replace(event, key_id=by.id if by else None)])


def _invalid_key() -> Unauthenticated:
    return Unauthenticated("invalid_key", "The key is unknown or revoked.")


def every(database: Database) -> list[Key]:
    with database.read() as connection:
        return [Key(**vars(row)) for row in keys.every(connection)]


def create(database: Database, fields: NewKey, by: KeyRow | None = None) -> IssuedKey:
    secret = new_secret()
    with database.write() as connection:
        if unknown := set(fields.galleries or []) - {row.id for row in galleries.every(connection)} - {DEFAULT_GALLERY}:
            raise InvalidInput("invalid_field", f"galleries: there is no gallery {min(unknown)}; create it first.")
        row = keys.add(connection, secret, **fields.model_dump())
        _record(connection, "key.created", row, by)
    return IssuedKey(**vars(row) | {"key": secret})


def revoke(database: Database, key_id: str, by: KeyRow | None = None) -> Key:
    with database.write() as connection:
        known = keys.every(connection)
        row = next((key for key in known if key.id == key_id), None)
        if row is None:
            raise NotFound("key_not_found", "key_id: there is no key with that id.")
        if by and _admins_of_all(known) == [row]:
            raise Conflict("last_admin_key", "This is the last admin key; create another first.")
        if not row.revoked_at:
            row = _revoke(connection, row, by)
    return Key(**vars(row))


def _record(connection: Connection, kind: str, key: KeyRow, by: KeyRow | None = None) -> None:
    record(connection, by, EventRow(kind, detail={"key_id": key.id, "role": key.role}))


def _revoke(connection: Connection, key: KeyRow, by: KeyRow | None = None) -> KeyRow:
    _record(connection, "key.revoked", key, by)
    return keys.revoke(connection, key.key)


def _admins_of_all(known: list[KeyRow]) -> list[KeyRow]:
    return [key for key in known if key.role == "admin" and key.galleries is None and not key.revoked_at]


def leave_gallery(connection: Connection, gallery_id: str) -> None:
    """Takes a deleted gallery from the keys that name it, and revokes those left with none."""
    for key in keys.every(connection):
        if key.galleries and gallery_id in key.galleries:
            kept = [other for other in key.galleries if other != gallery_id]
            keys.limit_to(connection, key.key, kept)
            if not kept and not key.revoked_at:
                _revoke(connection, key)


def require_role(key: KeyRow, role: str) -> None:
    if ROLES.index(key.role) < ROLES.index(role):
        raise Forbidden("role_required", f"This needs a key with the role `{role}`; this one has `{key.role}`.")


def require_gallery(key: KeyRow, gallery_id: str | None) -> None:
    """None stands for all galleries."""
    if key.galleries is not None and gallery_id not in key.galleries:
        raise Forbidden("gallery_forbidden", f"This key is limited to the galleries {', '.join(key.galleries)}.")


def ensure_admin_key(service: Service) -> None:
    """Takes the key from the environment, or makes one if there is none."""
    given = service.settings.admin_key
    secret = given.get_secret_value().strip() if given else ""
    if 0 < len(secret) < _SAFE_KEY_LENGTH:
        log.warning("KCNRC_ADMIN_KEY is short enough to guess; use at least %d random characters.", _SAFE_KEY_LENGTH)
    with service.database.write() as connection:
        known = keys.every(connection)
        if secret:
            same = next((key for key in known if key.digest == keys.digest_of(secret)), None)
            replaced = [key for key in known if key.from_environment and key is not same and not key.revoked_at]
            if same and same.revoked_at:
                cure = "KCNRC_ADMIN_KEY holds a revoked key, which stays revoked. Set it to a new value, or unset it."
                if replaced or not _admins_of_all(known):
                    raise InvalidInput("revoked_admin_key", cure)
                log.warning("%s", cure)
            for old in replaced:
                _revoke(connection, old)
            if same:
                return
        elif _admins_of_all(known):
            return
        generated = not secret
        secret = secret or new_secret()
        key = keys.add(connection, secret, name="admin", role="admin", from_environment=not generated)
        _record(connection, "key.created", key)
        if generated:  # Before the commit, so that no key can exist that nobody was told.
            _hand_over(service, secret)


def _hand_over(service: Service, secret: str) -> None:
    if sys.stderr.isatty():
        print(
            f"\nYour admin key, shown only this once. Sign in with it at the address below.\n\n    {secret}\n",
            file=sys.stderr,
            flush=True,
        )
    else:
        path = service.settings.data_dir.resolve() / ADMIN_KEY_FILE
        write_private(path, secret)
        log.info("The admin key is in %s; move it somewhere safe.", path)
