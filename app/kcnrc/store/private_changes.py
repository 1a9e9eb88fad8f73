"""The changes in events that name a person. They are encrypted, and are erased with the person."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, insert, select

from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.tables import private_changes


def add(connection: Connection, cipher: Cipher, event_id: str, person: int, changes: dict[str, Any]) -> None:
    encrypted = cipher.encrypt(json.dumps(changes).encode(), context(event_id))
    connection.execute(insert(private_changes), {"event": event_id, "person": person, "changes": encrypted})


def of_events(connection: Connection, cipher: Cipher, event_ids: Collection[str]) -> dict[str, dict[str, Any]]:
    found = {}
    for row in connection.execute(select(private_changes).where(private_changes.c.event.in_(event_ids))):
        with suppress(Damaged):
            found[row.event] = json.loads(cipher.decrypt(row.changes, context(row.event)))
    return found


def context(event_id: str) -> bytes:
    return b"changes " + event_id.encode()
