"""What HTTP and MQTT share: how late an unlock may be sent, its body, and how it fails."""

import asyncio
import json
import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from kcnrc.schemas import placeholders
from kcnrc.schemas.locks import Unlock
from kcnrc.store.tables import now

SEND_WITHIN_S = 2  # Of the decision. Later, someone else may be at the door.
ANSWER_WITHIN_S = 5
_PROMPT_S = 0.05  # A call that is sent this soon needs no second look at the database.


class NotUnlocked(Exception):
    """Its text is shown and logged, so it holds nothing from the lock's settings or the controller's reply."""

    def __init__(self, error: str, status: int | None = None) -> None:
        super().__init__(error)
        self.status = status


def too_late(cause: str) -> NotUnlocked:
    return NotUnlocked(f"Not sent: {cause} within {SEND_WITHIN_S} s of the decision.")


@dataclass(frozen=True)
class Deadline:
    monotonic: float
    is_withdrawn: Callable[[], bool]
    made_at: float = field(default_factory=time.monotonic)

    @classmethod
    def after(cls, decided_at: datetime, is_withdrawn: Callable[[], bool] = lambda: False) -> Self:
        age = max((now() - decided_at).total_seconds(), 0)
        return cls(time.monotonic() + SEND_WITHIN_S - age, is_withdrawn)

    async def check_still_allowed(self) -> None:
        """Call it just before sending, so that a slow controller or broker cannot carry a match past a lockdown."""
        if time.monotonic() > self.made_at + _PROMPT_S and await asyncio.to_thread(self.is_withdrawn):
            raise NotUnlocked("Not sent: the door's mode was changed or the key revoked meanwhile.")

    def seconds_left(self, cause: str) -> float:
        """Raises once there are none."""
        if (left := self.monotonic - time.monotonic()) <= 0:
            raise too_late(cause)
        return left


def limit_retransmission(connection: Any, seconds: float) -> None:
    """Otherwise TCP would deliver what was written to a dead link whenever it returns. Only Linux can be told."""
    if option := getattr(socket, "TCP_USER_TIMEOUT", None):
        connection.setsockopt(socket.IPPROTO_TCP, option, max(round(seconds * 1000), 1))


def body_of(lock: Unlock, values: placeholders.Values) -> bytes:
    if lock.body_text is None:
        return json.dumps({name: values[name] for name in ("door", "person_id", "event_id")}).encode()
    return placeholders.filled(lock.body_text, values, placeholders.escape_for(lock.content_type)).encode()
