"""Makes sure at start-up that there is an admin key."""

import logging
import sys
from pathlib import Path

from kcnrc.auth import keys
from kcnrc.errors import InvalidInput
from kcnrc.settings import Settings
from kcnrc.store import keys as stored_keys
from kcnrc.store.database import Database
from kcnrc.store.secret import write_private

log = logging.getLogger(__name__)
_SAFE_KEY_LENGTH = 20


def ensure_admin_key(database: Database, settings: Settings) -> None:
    """Takes the key from the environment, or makes one if there is none."""
    given = settings.admin_key.get_secret_value().strip() if settings.admin_key else ""
    if 0 < len(given) < _SAFE_KEY_LENGTH:
        log.warning("KCNRC_ADMIN_KEY is short enough to guess; use at least %d random characters.", _SAFE_KEY_LENGTH)
    with database.write() as connection:
        known = stored_keys.every(connection)
        if not given:
            if not keys.admins_of_all(known):
                keys.add(connection, secret := keys.new_secret(), name="admin", role="admin")
                _hand_over(secret, settings.data_dir)  # Before the commit, so that nobody is left without it.
            return
        same = next((key for key in known if key.digest == stored_keys.digest_of(given)), None)
        replaced = [key for key in known if key.from_environment and key is not same and not key.revoked_at]
        if same and same.revoked_at:
            cure = "KCNRC_ADMIN_KEY holds a revoked key, which stays revoked. Set it to a new value, or unset it."
            if replaced or not keys.admins_of_all(known):
                raise InvalidInput("revoked_admin_key", cure)
            log.warning("%s", cure)
        for old in replaced:
            keys.end(connection, old)
        if same is None:
            keys.add(connection, given, name="admin", role="admin", from_environment=True)


def _hand_over(secret: str, data_dir: Path) -> None:
    if sys.stderr.isatty():
        shown = f"\nYour admin key, shown only this once. Sign in with it at the address below.\n\n    {secret}\n"
        print(shown, file=sys.stderr, flush=True)
    else:
        write_private(path := data_dir.resolve() / "admin.key", secret)
        log.info("The admin key is in %s; move it somewhere safe.", path)
