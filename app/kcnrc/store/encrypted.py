"""An open database, with the cipher that its contents need."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from sqlalchemy import URL

from kcnrc.plumbing.workers import Workers
from kcnrc.store.cipher import Cipher
from kcnrc.store.database import Database


@dataclass(frozen=True)
class Store:
    database: Database
    cipher: Cipher
    workers: Workers | None = None

    def read_in_worker[T](self, work: Callable[[Store], T], seconds: float = 10) -> T:
        """For long work that only reads. It runs here if no worker has done it in that time."""
        job = partial(_on_own_connection, self.database.url, self.cipher, work)
        done = self.workers.long_job(job, seconds) if self.workers else None
        return work(self) if done is None else done


def _on_own_connection[T](url: URL, cipher: Cipher, work: Callable[[Store], T]) -> T:
    with closing(Database(url)) as database:
        return work(Store(database, cipher))
