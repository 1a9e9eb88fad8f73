"""Leases give a piece of work to one replica: watching a camera, sending a webhook, or fitting a gallery."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, bindparam, delete, func, insert, select

from kcnrc.store.database import Database
from kcnrc.store.tables import leases

THIS_REPLICA = secrets.token_hex(8)
# It also runs out if the clock is set back, as after a power cut.
_IS_RUNNING = func.abs(bindparam("now") - leases.c.taken_at) < leases.c.seconds
_HOLDERS = select(*leases.c["name", "holder"]).where(_IS_RUNNING)


def holders(connection: Connection) -> dict[str, str]:
    """The replica that holds each running lease."""
    return {row.name: row.holder for row in connection.execute(_HOLDERS, {"now": time.time()})}


def take(connection: Connection, name: str, seconds: float) -> bool:
    """Takes or renews a lease, unless another replica holds it. Needs a write."""
    if holders(connection).get(name, THIS_REPLICA) != THIS_REPLICA:
        return False
    connection.execute(delete(leases).where((leases.c.name == name) | ~_IS_RUNNING), {"now": time.time()})
    connection.execute(insert(leases).values(name=name, holder=THIS_REPLICA, taken_at=time.time(), seconds=seconds))
    return True


def end(connection: Connection, name: str) -> None:
    connection.execute(delete(leases).filter_by(name=name, holder=THIS_REPLICA))


@contextmanager
def held(database: Database, name: str, seconds: float) -> Iterator[bool]:
    """Yields whether to do some work that is harmless to do twice. SQLite seldom has replicas, so it needs no lease."""
    if database.file:
        yield True
        return
    with database.write() as connection:
        granted = take(connection, name, seconds)
    try:
        yield granted
    finally:
        if granted:
            with database.write() as connection:
                end(connection, name)
