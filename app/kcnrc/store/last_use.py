"""When each key or door was last used. Requests only note it, so that none waits for a write."""

import threading
from datetime import datetime

from sqlalchemy import Column, update

from kcnrc.store.database import Database


class LastUse:
    def __init__(self, database: Database, column: Column[datetime]) -> None:
        self._database, self._column = database, column
        self._unstored: dict[int, datetime] = {}  # By row id.
        self._storing = threading.Lock()

    def note(self, row_id: int, moment: datetime) -> None:
        self._unstored[row_id] = moment

    def store(self) -> None:
        """Returns once all that was noted is committed, also if another thread is storing it."""
        with self._storing:
            if not self._unstored:
                return
            with self._database.write() as connection:
                while self._unstored:
                    (row_id, moment), column = self._unstored.popitem(), self._column
                    is_newer = column.is_(None) | (column < moment)  # Another replica may have stored a later one.
                    row = column.table.c.key == row_id
                    connection.execute(update(column.table).where(row, is_newer).values({column: moment}))
