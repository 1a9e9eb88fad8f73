"""When each key was last used. Requests only note it, so that none waits for a write."""

from datetime import datetime, timedelta

from kcnrc.store import keys
from kcnrc.store.database import Database
from kcnrc.store.keys import KeyRow
from kcnrc.store.tables import now

_PRECISION = timedelta(minutes=1)


class KeyUse:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unstored: dict[int, datetime] = {}  # By key.

    def note(self, key: KeyRow) -> None:
        if key.last_used_at is None or now() - key.last_used_at > _PRECISION:
            self._unstored[key.row_id] = now()

    def store(self) -> None:
        if self._unstored:
            with self._database.write() as connection:
                while self._unstored:
                    keys.note_use(connection, *self._unstored.popitem())
