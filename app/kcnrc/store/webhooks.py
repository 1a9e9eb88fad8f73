"""Webhooks and their outbox. Events are copied to it after their commit, so a door never waits for it."""

import json
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, delete, exists, func, insert, literal, select, update

from kcnrc.store import events as stored_events
from kcnrc.store.cipher import Cipher
from kcnrc.store.tables import UtcDateTime, events, now, outbox, webhooks


@dataclass(frozen=True)
class WebhookRow:
    key: int
    id: str
    url: str
    secret: str
    types: list[str] | None
    galleries: list[str] | None
    queued_through: int
    last_error: str | None
    created_at: datetime


def every(connection: Connection, cipher: Cipher) -> list[WebhookRow]:
    rows = [dict(row) for row in connection.execute(select(webhooks).order_by(webhooks.c.key)).mappings()]
    return [WebhookRow(**json.loads(cipher.open(row.pop("target"), target_context(row["id"]))), **row) for row in rows]


def add(connection: Connection, cipher: Cipher, url: str, secret: str, **values: Any) -> str:
    webhook_id = secrets.token_hex(8)
    target = cipher.seal(json.dumps({"url": url, "secret": secret}).encode(), target_context(webhook_id))
    start = stored_events.newest_key(connection)
    connection.execute(insert(webhooks).values(id=webhook_id, target=target, queued_through=start, **values))
    return webhook_id


def remove(connection: Connection, key: int) -> None:
    connection.execute(delete(webhooks).where(webhooks.c.key == key))


def waiting(connection: Connection, webhook: int | None = None) -> int:
    statement = select(func.count()).select_from(outbox)
    return connection.execute(statement.where(outbox.c.webhook == webhook) if webhook else statement).scalar_one()


def has_work(connection: Connection, webhook: WebhookRow) -> bool:
    due = exists().where(outbox.c.webhook == webhook.key, outbox.c.due <= now())
    return stored_events.newest_key(connection) > webhook.queued_through or bool(connection.scalar(select(due)))


def queue_new_events(connection: Connection, webhook: WebhookRow) -> None:
    start = select(webhooks.c.queued_through).where(webhooks.c.key == webhook.key).scalar_subquery()
    new = select(literal(webhook.key), events.c.key, literal(now(), UtcDateTime), literal(0)).where(
        events.c.key > start
    )
    for column, wanted in ((events.c.type, webhook.types), (events.c.gallery, webhook.galleries)):
        new = new.where(column.in_(wanted)) if wanted else new
    connection.execute(insert(outbox).from_select(["webhook", "event", "due", "failures"], new))
    _change(connection, webhook.key, queued_through=stored_events.newest_key(connection))


def claim(connection: Connection, webhook: int, most: int, lease: timedelta) -> dict[int, int]:
    """Due events with their failures so far. If this process dies they fall due again when the lease ends."""
    due = select(outbox.c.event, outbox.c.failures).where(outbox.c.webhook == webhook, outbox.c.due <= now())
    claimed = {
        row.event: row.failures for row in connection.execute(due.order_by(outbox.c.due, outbox.c.event).limit(most))
    }
    postpone(connection, webhook, claimed, lease, failed=False)
    return claimed


def postpone(
    connection: Connection, webhook: int, event_keys: Collection[int], wait: timedelta, *, failed: bool
) -> None:
    statement = update(outbox).where(outbox.c.webhook == webhook, outbox.c.event.in_(event_keys))
    connection.execute(statement.values(due=now() + wait, failures=outbox.c.failures + int(failed)))


def settle(connection: Connection, webhook: int, event_keys: Collection[int], error: str | None) -> None:
    connection.execute(delete(outbox).where(outbox.c.webhook == webhook, outbox.c.event.in_(event_keys)))
    _change(connection, webhook, last_error=error)


def target_context(webhook_id: str) -> bytes:
    return b"webhook " + webhook_id.encode()


def _change(connection: Connection, key: int, **values: Any) -> None:
    connection.execute(update(webhooks).where(webhooks.c.key == key).values(values))
