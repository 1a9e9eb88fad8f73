"""Webhooks and their outbox. Events are copied to it after their commit, so a door never waits for it."""

import json
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from pydantic import TypeAdapter
from sqlalchemy import Connection, LargeBinary, Text, cast, delete, exists, func, insert, literal, select, update

from kcnrc.store import events as stored_events
from kcnrc.store.cipher import Cipher, Damaged
from kcnrc.store.tables import UtcDateTime, events, now, outbox, webhooks

# The column `last_error` also holds what the receiver asked for: "HTTP 410, stopped", or "HTTP 429 until <time>".
_STOPPED, _UNTIL = "HTTP 410, stopped", " until "
_NOT_STOPPED = webhooks.c.last_error.is_distinct_from(_STOPPED)
_FILTER: TypeAdapter[list[str] | None] = TypeAdapter(list[str] | None)
# These are parsed row by row, so that damage to one row fails no query.
_RAW = {"target": LargeBinary, "types": Text, "galleries": Text}
_SELECT = select(*(cast(one, _RAW[one.name]).label(one.name) if one.name in _RAW else one for one in webhooks.c))
_EVERY = _SELECT.order_by(webhooks.c.key)


@dataclass(frozen=True)
class WebhookRow:
    row_id: int
    id: str
    status: Literal["active", "stopped", "damaged"]
    url: str
    secret: str
    types: list[str] | None
    galleries: list[str] | None  # None is all, and an empty list is none.
    queued_through: int
    last_error: str | None
    paused_until: datetime | None
    created_at: datetime

    @property
    def lease(self) -> str:
        return f"webhook {self.id}"


def every(connection: Connection, cipher: Cipher) -> list[WebhookRow]:
    return [_decrypted(cipher, row) for row in connection.execute(_EVERY)]


def find(connection: Connection, cipher: Cipher, webhook_id: str) -> WebhookRow | None:
    row = connection.execute(_SELECT.where(webhooks.c.id == webhook_id)).one_or_none()
    return _decrypted(cipher, row) if row else None


def _decrypted(cipher: Cipher, values: Sequence[Any]) -> WebhookRow:
    row = dict(zip(webhooks.c.keys(), values, strict=True))
    fields = {name: row[name] for name in ("id", "queued_through", "created_at")} | {"row_id": row["key"]}
    try:
        fields |= json.loads(cipher.decrypt(row["target"], target_context(row["id"])))
        fields |= {name: _FILTER.validate_json(row[name] or "null") for name in ("types", "galleries")}
        error, _, until = (row["last_error"] or "").partition(_UNTIL)
        paused_until = datetime.fromisoformat(until) if until else None
    except Damaged, ValueError:
        error = "The stored webhook is damaged; delete it and create it again."
        fields |= {"url": "", "secret": "", "types": [], "galleries": []}
        return WebhookRow(**fields, status="damaged", last_error=error, paused_until=None)
    return WebhookRow(
        **fields,
        status="stopped" if error == _STOPPED else "active",
        last_error=error or None,
        paused_until=paused_until if paused_until and paused_until > now() else None,
    )


def add(connection: Connection, cipher: Cipher, url: str, secret: str, **values: Any) -> str:
    webhook_id = secrets.token_hex(8)
    target = cipher.encrypt(json.dumps({"url": url, "secret": secret}).encode(), target_context(webhook_id))
    start = stored_events.newest_sequence(connection)
    connection.execute(insert(webhooks).values(id=webhook_id, target=target, queued_through=start, **values))
    return webhook_id


def leave_gallery(connection: Connection, cipher: Cipher, gallery_id: str) -> None:
    """Queues a deleted gallery's last events, and takes it from the webhooks that name it."""
    for row in every(connection, cipher):
        if row.galleries and gallery_id in row.galleries:
            queue_new_events(connection, row)
            _change(connection, row.row_id, galleries=[other for other in row.galleries if other != gallery_id])


def remove(connection: Connection, row_id: int) -> None:
    connection.execute(delete(webhooks).where(webhooks.c.key == row_id))


def waiting(connection: Connection, webhook: int | None = None) -> int:
    statement = select(func.count()).select_from(outbox)
    return connection.execute(statement.where(outbox.c.webhook == webhook) if webhook else statement).scalar_one()


def has_work(connection: Connection, webhook: WebhookRow) -> bool:
    if webhook.status != "active":
        return False
    if stored_events.newest_sequence(connection) > webhook.queued_through:
        return True
    return not webhook.paused_until and bool(due(connection, webhook.row_id, 1))


def queue_new_events(connection: Connection, webhook: WebhookRow) -> None:
    if webhook.status != "active":
        return
    start = select(webhooks.c.queued_through).where(webhooks.c.key == webhook.row_id).scalar_subquery()
    new = select(literal(webhook.row_id), events.c.key, literal(now(), UtcDateTime), literal(0)).where(
        events.c.key > start
    )
    for column, wanted in ((events.c.type, webhook.types), (events.c.gallery, webhook.galleries)):
        new = new if wanted is None else new.where(column.in_(wanted))
    connection.execute(insert(outbox).from_select(["webhook", "event", "due", "failures"], new))
    _change(connection, webhook.row_id, queued_through=stored_events.newest_sequence(connection))


def due(connection: Connection, webhook: int, most: int) -> dict[int, int]:
    """The events to send, with their failure counts, fewest first."""
    found = select(outbox.c.event, outbox.c.failures).where(outbox.c.webhook == webhook, outbox.c.due <= now())
    return {row.event: row.failures for row in connection.execute(found.order_by("failures", "event").limit(most))}


def postpone(
    connection: Connection, webhook: int, sequences: Collection[int], wait: timedelta, *, failed: bool
) -> None:
    statement = update(outbox).where(outbox.c.webhook == webhook, outbox.c.event.in_(sequences))
    connection.execute(statement.values(due=now() + wait, failures=outbox.c.failures + int(failed)))


def mark_delivered(connection: Connection, webhook: int, sequences: Collection[int]) -> None:
    """Removes events from the outbox, and clears the last error once no failed event is left."""
    connection.execute(delete(outbox).where(outbox.c.webhook == webhook, outbox.c.event.in_(sequences)))
    if not connection.scalar(select(exists().where(outbox.c.webhook == webhook, outbox.c.failures > 0))):
        _change(connection, webhook, last_error=None)


def record_error(connection: Connection, webhook: int, error: str, paused_until: datetime | None) -> None:
    _change(connection, webhook, last_error=f"{error}{_UNTIL}{paused_until.isoformat()}" if paused_until else error)


def give_up(connection: Connection, webhook: int, before: datetime) -> int:
    """Drops events from before that time which have failed, and returns how many."""
    old = exists().where(events.c.key == outbox.c.event, events.c.time < before)
    return connection.execute(delete(outbox).where(outbox.c.webhook == webhook, outbox.c.failures > 0, old)).rowcount


def stop(connection: Connection, webhook: int) -> None:
    connection.execute(delete(outbox).where(outbox.c.webhook == webhook))
    _change(connection, webhook, last_error=_STOPPED)


def target_context(webhook_id: str) -> bytes:
    return b"webhook " + webhook_id.encode()


def _change(connection: Connection, row_id: int, **values: Any) -> None:
    """Updates a webhook unless it is stopped, which another replica's delivery in flight must not undo."""
    connection.execute(update(webhooks).where(webhooks.c.key == row_id, _NOT_STOPPED).values(values))
