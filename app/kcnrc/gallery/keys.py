"""Who may do what."""

import logging
import secrets
import sys

from kcnrc.errors import Forbidden, Unauthenticated
from kcnrc.gallery.service import Service
from kcnrc.gallery.startup import write_private
from kcnrc.store import events, keys
from kcnrc.store.events import EventRow
from kcnrc.store.galleries import GalleryRow
from kcnrc.store.keys import KeyRow

log = logging.getLogger(__name__)
ROLES = ("door", "enroller", "admin")  # Each may do all that those before it may.
ADMIN_KEY_FILE = "admin.key"
_SAFE_KEY_LENGTH = 20


def new_secret() -> str:
    return "kcnrc_" + secrets.token_hex(24)


def authenticate(service: Service, secret: str, gallery_id: str | None) -> tuple[KeyRow, GalleryRow | None]:
    with service.database.read() as connection:
        if found := keys.authenticate(connection, secret, gallery_id):
            return found
    raise Unauthenticated("invalid_key", "The key is unknown or revoked.")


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
                    events.add(connection, [EventRow("key.revoked", detail={"key_id": old.id})])
            if same:
                if same.revoked_at:
                    log.warning("KCNRC_ADMIN_KEY holds a revoked key, which stays revoked; choose a new one.")
                return
        elif any(key.role == "admin" for key in known):
            return
        generated = not secret
        secret = secret or new_secret()
        key = keys.add(connection, secret, name="admin", role="admin", from_environment=not generated)
        events.add(connection, [EventRow("key.created", detail={"key_id": key.id, "role": key.role})])
        if generated:  # Before the commit, so that no key can exist that nobody was told.
            _hand_over(service, secret)


def _hand_over(service: Service, secret: str) -> None:
    if sys.stderr.isatty():
        print(f"\nYour admin key, shown only this once:\n\n    {secret}\n", file=sys.stderr, flush=True)
    else:
        path = service.settings.data_dir.resolve() / ADMIN_KEY_FILE
        write_private(path, secret)
        log.info("The admin key is in %s; move it somewhere safe.", path)
