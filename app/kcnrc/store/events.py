"""The audit trail. An event holds no image and no name; it refers to a person by their internal key."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, insert

from kcnrc.store.tables import events, now

_INSERT = insert(events)


def _new_id() -> str:
    """Begins with the time, so that the index grows at its end."""
    return f"{time.time_ns() // 10**6:012x}{secrets.token_hex(8)}"


@dataclass(frozen=True)
class EventRow:
    type: str
    gallery: str | None = None
    key_id: str | None = None
    person: int | None = None
    decision: str | None = None
    reason: str | None = None
    score: float | None = None
    threshold: float | None = None
    model_version: int | None = None
    detail: dict[str, Any] | None = None
    id: str = field(default_factory=_new_id)
    time: datetime = field(default_factory=now)


def add(connection: Connection, new: Sequence[EventRow]) -> None:
    connection.execute(_INSERT, [vars(event) for event in new])
