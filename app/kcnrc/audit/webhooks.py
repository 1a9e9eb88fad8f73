"""Creating, listing and deleting webhooks."""

import base64
import secrets

from sqlalchemy import Connection

from kcnrc.auth.callers import record
from kcnrc.errors import Conflict, NotFound
from kcnrc.schemas.events import IssuedWebhook, NewWebhook, Webhook
from kcnrc.store import webhooks
from kcnrc.store.encrypted import Store
from kcnrc.store.events import EventRow
from kcnrc.store.keys import KeyRow
from kcnrc.store.webhooks import WebhookRow

MOST_WEBHOOKS = 16


def create(store: Store, key: KeyRow, fields: NewWebhook) -> IssuedWebhook:
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with store.database.write() as connection:
        if len(webhooks.every(connection, store.cipher)) >= MOST_WEBHOOKS:
            raise Conflict("too_many_webhooks", f"There may be {MOST_WEBHOOKS} webhooks at most; delete one first.")
        webhook_id = webhooks.add(
            connection, store.cipher, str(fields.url), secret, types=fields.types, galleries=fields.galleries
        )
        record(connection, key, EventRow("webhook.created", detail={"webhook_id": webhook_id}))
        return IssuedWebhook(**vars(_existing(store, connection, webhook_id)), waiting=0)


def every(store: Store) -> list[Webhook]:
    with store.database.read() as connection:
        return [_described(connection, row) for row in webhooks.every(connection, store.cipher)]


def get(store: Store, webhook_id: str) -> Webhook:
    with store.database.read() as connection:
        return _described(connection, _existing(store, connection, webhook_id))


def delete(store: Store, key: KeyRow, webhook_id: str) -> Webhook:
    with store.database.write() as connection:
        row = _existing(store, connection, webhook_id)
        deleted = _described(connection, row)
        webhooks.remove(connection, row.row_id)
        record(connection, key, EventRow("webhook.deleted", detail={"webhook_id": row.id}))
    return deleted


def _existing(store: Store, connection: Connection, webhook_id: str) -> WebhookRow:
    if row := webhooks.find(connection, store.cipher, webhook_id):
        return row
    raise NotFound("webhook_not_found", "webhook_id: there is none with that id.")


def _described(connection: Connection, row: WebhookRow) -> Webhook:
    return Webhook(**vars(row), waiting=webhooks.waiting(connection, row.row_id))
