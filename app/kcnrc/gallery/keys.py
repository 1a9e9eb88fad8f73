"""Who may do what."""

from __future__ import annotations

import logging
import secrets
import sys
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from kcnrc.errors import Conflict, Forbidden, InvalidInput, NotFound, TooOften, Unauthenticated
from kcnrc.gallery.secret import write_private
from kcnrc.schemas.keys import IssuedKey, Key, NewKey
from kcnrc.store import events, galleries, keys
from kcnrc.store.database import Database
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import DEFAULT_GALLERY, KeyRow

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
    raise Unauthenticated("invalid_key", "The key is unknown or revoked.")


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
        if by and [key for key in known if key.role == "admin" and not key.galleries and not key.revoked_at] == [row]:
            raise Conflict("last_admin_key", "This is the last admin key; create another first.")
        if not row.revoked_at:
            row = keys.revoke(connection, row.key)
            _record(connection, "key.revoked", row, by)
    return Key(**vars(row))


def _record(connection: Connection, kind: str, key: KeyRow, by: KeyRow | None = None) -> None:
    events.add(connection, [EventRow(kind, key_id=by.id if by else None, detail={"key_id": key.id, "role": key.role})])


def require_role(key: KeyRow, role: str) -> None:
    if ROLES.index(key.role) < ROLES.index(role):
        raise Forbidden("role_required", f"This needs a key with the role `{role}`; this one has `{key.role}`.")


def require_gallery(key: KeyRow, gallery_id: str | None) -> None:
    """None stands for all galleries."""
    if key.galleries is not None and gallery_id not in key.galleries:
        raise Forbidden("gallery_forbidden", f"This key is limited to the galleries {', '.join(key.galleries)}.")


def ensure_admin_key(service: Service) -> None:
    """Takes the key from the environment, or makes one on the first start."""
    given = service.settings.admin_key
    secret = given.get_secret_value().strip() if given else ""
    if 0 < len(secret) < _SAFE_KEY_LENGTH:
        log.warning("KCNRC_ADMIN_KEY is short enough to guess; use at least %d random characters.", _SAFE_KEY_LENGTH)
    with service.database.write() as connection:
        known = keys.every(connection)
        if secret:
            same = next((key for key in known if key.digest == keys.digest_of(secret)), None)
            for old in known:
                if old.from_environment and old is not same and not old.revoked_at:
                    keys.revoke(connection, old.key)
                    _record(connection, "key.revoked", old)
            if same:
                if same.revoked_at:
                    log.warning("KCNRC_ADMIN_KEY holds a revoked key, which stays revoked; choose a new one.")
                return
        elif any(key.role == "admin" for key in known):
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
